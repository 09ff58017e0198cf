#include "agent/modules.h"

#include "agent/connection.h"
#include "agent/introduction.h"
#include "agent/late.h"
#include "agent/loaded.h"
#include "agent/next.h"
#include "agent/sampled_heap.h"
#include "agent/send.h"
#include "agent/stack_reader.h"
#include "agent/text.h"
#include "wire/jitdump_mark.h"

#include <fcntl.h>
#include <sys/mman.h>

struct range loader_code;

void modules_start(void)
{
    loader_code = loaded_extent(loaded_module_at(_r_debug.r_brk));
}

/* The entry that holds `module`, or NULL. */
static _Atomic(const struct link_map *) *find_known(const struct link_map *module)
{
    struct image *image = process.image;
    for (uint32_t i = 0, count = image->module_count; i < count && i < MAX_MODULES; i++)
        if (image->modules[i] == module)
            return &image->modules[i];
    return NULL;
}

static void add_known(const struct link_map *module)
{
    if (sampled_heap.blocks) /* so that its free takes the full way, and shows the unload */
        sampled_blocks_watch(sampled_heap.blocks, (uintptr_t)module);
    const struct link_map *none = NULL;
    _Atomic(const struct link_map *) *entry;
    while ((entry = find_known(NULL)) && !atomic_compare_exchange_strong(entry, &none, module))
        none = NULL;
    uint32_t index;
    if (!entry && (index = process.image->module_count++) < MAX_MODULES &&
        !atomic_compare_exchange_strong(&process.image->modules[index], &none, module))
        add_known(module);
}

/* Two threads may both do this; the recorder takes the second for the first. */
static void introduce_module(struct thread *thread, const struct link_map *module)
{
    struct wire_module *note = &thread->note.module;
    struct range extent = loaded_extent(module);
    note->start = extent.start;
    note->end = extent.start + extent.size;
    note->bias = module->l_addr;
    note->build_id_size = (uint8_t)loaded_build_id(module, note->build_id, sizeof note->build_id);
    const char *path = module == _r_debug.r_map ? introduction_executable() : module->l_name;
    if (JOINS_LATE && module == agent_module)
        path = ""; /* as it is for a recorder that did not preload it */
    char *out = note->path, *end = out + sizeof note->path;
    long length;
    if (path[0] != '/' && text_file_name(path) != path &&
        (length = SYSTEM_CALL(SYS_getcwd, out, sizeof note->path)) > 0)
        out = text_append(out + length - 1, end, "/");
    send_note(thread, WIRE_MODULE, text_append(out, end, path));
    add_known(module);
}

static const struct link_map *find_module(uint64_t return_address, struct unwind_tables *tables)
{
    struct dl_find_object found;
    if (!loaded_find(return_address - 1, &found))
        return NULL;
    struct range extent = loaded_extent(found.dlfo_link_map);
    *tables = (struct unwind_tables){(const uint8_t *)extent.start, extent.size, extent.start,
                                     (uintptr_t)found.dlfo_eh_frame};
    return found.dlfo_link_map;
}

bool modules_find_tables(void *unused, uint64_t return_address, struct unwind_tables *tables)
{
    (void)unused;
    return find_module(return_address, tables);
}

static unwind_rule find_rule(void *context, uint64_t return_address)
{
    struct thread *thread = context;
    struct unwind_tables tables;
    const struct link_map *module = find_module(return_address, &tables);
    bool is_signal_return = stack_reader_finds_signal_return(return_address);
    if (!module)
        return is_signal_return ? RULE_SIGNAL_RETURN : RULE_FRAME_POINTER; /* generated code */
    if (!find_known(module))
        introduce_module(thread, module);
    /* A handler forked during this walk: the child now takes the module for known, but the note
     * went nowhere. */
    struct thread *successor = thread->writer.abandoned ? thread_enter(CALLER()) : NULL;
    if (successor) {
        introduce_module(successor, module);
        thread_leave(successor);
    }

    unwind_rule rule =
        is_signal_return ? RULE_SIGNAL_RETURN : rule_from_tables(&tables, return_address);
    if (rule != RULE_UNKNOWN || !(loaded_protection(module, return_address - 1) & PROT_EXEC))
        return rule;
    if (range_holds(loader_code, return_address))
        return RULE_ROOT;                         /* its entry point, which runs the constructors */
    if (return_address != thread->interrupted_at) /* every module has such start-up code */
        send_event(thread, WIRE_NO_TABLES, return_address);
    return RULE_FRAME_POINTER;
}

struct rule_source modules_rule_source(struct thread *thread)
{
    return (struct rule_source){&process.image->rules, find_rule, modules_find_tables, thread};
}

void modules_notice_code_file(struct caller caller, int file)
{
    struct thread *thread = thread_enter(caller);
    if (!thread)
        return;
    char link[40], *path = thread->note.jitdump.path;
    text_append_number(TEXT_COPY(link, "/proc/thread-self/fd/"), link + sizeof link,
                       (unsigned)file);
    long length = SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, link, path, WIRE_MAX_TEXT - 1);
    path[length > 0 ? length : 0] = '\0';
    if (is_jitdump_name(text_file_name(path)))
        send_note(thread, WIRE_JITDUMP, path + length);
    thread_leave(thread);
}

void modules_look_for_namespaces(void)
{
    /* The loader raises the version when it makes a second one. */
    if (_r_debug.r_version > 1 && process.image->is_recording && connection.control->records_heap)
        connection_note_gap(WIRE_GAP_NAMESPACE);
}

/* The loader holds its lock, so nothing can be loaded at the module's address meanwhile. */
void modules_notice_free(struct caller caller, uintptr_t block)
{
    modules_look_for_namespaces();
    const struct link_map *module = (const struct link_map *)block;
    _Atomic(const struct link_map *) *entry = find_known(module);
    if (!entry)
        return;
    for (; entry; entry = find_known(module))
        *entry = NULL;
    rule_cache_clear(&process.image->rules);
    process_advance_generation();
    struct thread *thread = thread_enter(caller);
    if (thread) {
        send_event(thread, WIRE_UNLOAD, (uintptr_t)module->l_ld);
        thread_leave(thread);
    }
}
