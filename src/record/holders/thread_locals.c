/* Finds each thread's copy of each module's thread-local variables, through the table that glibc
 * keeps for a thread: its DTV, which has an entry of two words for each module's number. */
#include "record/holders/roots.h"

#include "base/text.h"

#include <link.h>

enum { DTV_ENTRY_BYTES = 16, MAX_LOADED_MODULES = 1 << 16 };

struct numbered_module {
    const struct loaded_module *module;
    uint64_t number;
};

typedef VEC(struct numbered_module) numbered_list;

static uint64_t read_word(struct program *program, uint64_t address)
{
    uint64_t word;
    search_read(program->search, address, &word, sizeof word);
    return word;
}

/* Where a variable is that one of glibc's libraries exports, or 0. */
static uint64_t find_exported(const struct program *program, const char *library, const char *name,
                              const struct loaded_module **owner)
{
    VEC_EACH (module, program->modules.list) {
        uint64_t address =
            text_starts_with(module->name, library) ? data_file_exported(module->data, name) : 0;
        *owner = module;
        if (address)
            return module->bias + address;
    }
    return 0;
}

/* Since version 2.34 glibc tells debuggers where a link_map has the number. Before that, only
 * the program's own is certain: it is the first. */
static numbered_list number_modules(struct program *program)
{
    const struct loaded_module *module;
    uint32_t field[3] = {0}; /* its bits, its count and its offset */
    uint64_t address =
        find_exported(program, "libc.so", "_thread_db_link_map_l_tls_modid", &module);
    if (address)
        data_file_read_constant(module->data, address - module->bias, field, sizeof field);

    numbered_list numbered = {0};
    address = find_exported(program, "ld-", "_r_debug", &module);
    uint64_t map = address ? read_word(program, address + offsetof(struct r_debug, r_map)) : 0;
    for (int i = 0; map && i < MAX_LOADED_MODULES; i++) {
        module = modules_find(&program->modules,
                              read_word(program, map + offsetof(struct link_map, l_ld)));
        uint64_t number = field[2] ? read_word(program, map + field[2]) : i == 0;
        if (module && data_file_tls_size(module->data))
            VEC_PUSH(numbered, (struct numbered_module){module, number});
        map = read_word(program, map + offsetof(struct link_map, l_next));
    }
    return numbered;
}

static void add_block(struct program *program, const struct loaded_module *module, uint64_t start)
{
    struct machine_state state = {module->bias, .tls_block = start};
    struct variable variable = {0};
    uint64_t end = start + data_file_tls_size(module->data), offset;
    for (uint64_t address = start + -start % SCAN_WORD; address + SCAN_WORD <= end;
         address += SCAN_WORD)
        if (!variable_find_offset(&variable, address, &offset) &&
            search_leads_to_heap(program->search, read_word(program, address)) &&
            data_file_variable(module->data, &state, address, &variable)) {
            search_add_variable(program->search, USE_THREAD_LOCAL, &variable);
            search_follow_old_heap(program->search, HOLDER_THREAD_LOCAL, &variable);
        }
}

void thread_locals_add(struct program *program)
{
    numbered_list numbered = number_modules(program);
    for (uint32_t i = 0; i < program->graph->thread_count; i++) {
        uint64_t pointer = program->graph->threads[i].thread_pointer;
        uint64_t table = pointer ? read_word(program, pointer + UNWIND_DTV_OFFSET) : 0;
        uint64_t length = table ? read_word(program, table - DTV_ENTRY_BYTES) : 0;
        VEC_EACH (entry, numbered) {
            uint64_t start = entry->number && entry->number <= length
                                 ? read_word(program, table + entry->number * DTV_ENTRY_BYTES)
                                 : 0;
            if (start && start != UINT64_MAX) /* which stands for one that is not yet allocated */
                add_block(program, entry->module, start);
        }
    }
    VEC_FREE(numbered);
}
