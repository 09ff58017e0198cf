#include "record/patch/plan_server.h"

#include "base/memory.h"
#include "patch/allocators/allocator_plan.h"
#include "record/patch/module_file.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/file_guard.h"

#include <fnmatch.h>

static struct module_plan *make_plan(struct plan_order order, const struct wire_module *module,
                                     const char *build_id, uint32_t pid)
{
    file_guard_enter();
    order.image = module_file_open(module, build_id, pid);
    if (order.image && !order.image->sections[SECTION_SYMTAB])
        order.debug = debug_search_locally(build_id, order.image);
    struct module_plan *plan = order.image ? allocator_plan_make(&order) : NULL;
    elf_image_close(order.debug);
    elf_image_close(order.image);
    if (!file_guard_leave())
        return plan;
    free(plan);
    return NULL;
}

static void shelve(struct plan_server *server, struct plan_shelf *shelf, uint64_t key,
                   struct module_plan *plan)
{
    size_t size = plan ? plan_size(plan->hook_count, plan->part_count) : 0;
    size_t words = (size + sizeof *shelf->words - 1) / sizeof *shelf->words;
    if (server->entry_count == PLAN_SHELF_ENTRIES ||
        server->word_count + words > PLAN_SHELF_WORDS) {
        while (server->entry_count)
            shelf->entries[--server->entry_count] = 0;
        server->word_count = 0;
    }
    if (plan) {
        plan->key = key;
        plan->checksum = plan_checksum(plan, size);
        memcpy(shelf->words + server->word_count, plan, size);
    }
    uint64_t place = plan ? server->word_count : PLAN_EMPTY;
    shelf->entries[server->entry_count++] = key >> PLAN_PLACE_BITS << PLAN_PLACE_BITS | place;
    server->word_count += words;
}

/* Forked workers have the same modules at the same addresses. */
static struct early_plan *find_early(const struct plan_server *server, uint64_t start,
                                     const char *build_id, uint32_t pid)
{
    VEC_EACH (early, server->early)
        if (early->start == start && strcmp(early->build_id, build_id) == 0 &&
            (*build_id || early->pid == pid))
            return early;
    return NULL;
}

struct preparation {
    struct plan_server *server;
    const struct named_functions *named;
};

static void prepare_module(void *context, const struct wire_module *module, const char *build_id,
                           uint32_t pid)
{
    /* No agent will want a whole plan for these. */
    static const char *const others[] = {"libc.so*", "ld-linux*", "lib*malloc*.so*",
                                         "*libcairn.so*"};
    const struct preparation *preparation = context;
    struct plan_server *server = preparation->server;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (fnmatch(others[i], basename(module->path), 0) == 0)
            return;
    if (find_early(server, module->start, build_id, pid))
        return;
    struct plan_order order = {.named = preparation->named,
                               .is_program = module->is_program,
                               .outcomes = server->outcomes};
    VEC_PUSH(server->early,
             (struct early_plan){pid, module->start, xstrdup(build_id), order.is_program,
                                 make_plan(order, module, build_id, pid)});
}

void plan_server_prepare(struct plan_server *server, const struct named_functions *named,
                         uint32_t pid)
{
    module_files_visit(pid, prepare_module, &(struct preparation){server, named});
}

void plan_server_free(struct plan_server *server)
{
    VEC_EACH (early, server->early) {
        free(early->build_id);
        free(early->plan);
    }
    VEC_FREE(server->early);
}

void plan_server_answer(struct plan_server *server, struct plan_shelf *shelf,
                        const struct named_functions *named, const struct wire_module *module,
                        const char *build_id, uint32_t pid)
{
    if (plan_shelf_find(shelf, module->plan_key) != PLAN_UNKNOWN)
        return;
    const struct early_plan *early = find_early(server, module->start, build_id, pid);
    if (early && early->is_program == module->is_program && !module->only_named) {
        shelve(server, shelf, module->plan_key, early->plan);
        return;
    }
    struct plan_order order = {.named = named,
                               .is_program = module->is_program,
                               .only_named = module->only_named,
                               .outcomes = server->outcomes};
    struct module_plan *plan =
        !order.only_named || named->count ? make_plan(order, module, build_id, pid) : NULL;
    shelve(server, shelf, module->plan_key, plan);
    free(plan);
}

void plan_server_add_notes(const struct plan_server *server, const struct named_functions *named,
                           struct pending_notes *notes)
{
    static const struct {
        enum named_outcome outcome;
        enum note_reason reason;
    } reasons[] = {{NAMED_UNPATCHED, REASON_NAMED_UNPATCHED},
                   {NAMED_INLINED, REASON_NAMED_INLINED},
                   {NAMED_ALTERED, REASON_NAMED_ALTERED},
                   {NAMED_AMBIGUOUS, REASON_NAMED_AMBIGUOUS}};
    for (size_t i = 0; i < named->count; i++) {
        const char *name = named->items[i].name;
        pending_notes_add(notes, REASON_NAMED_MISSING, name, !server->outcomes[i]);
        for (size_t j = 0; j < COUNT_OF(reasons); j++)
            pending_notes_add(notes, reasons[j].reason, name,
                              server->outcomes[i] & reasons[j].outcome);
    }
}
