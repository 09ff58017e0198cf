#include "record/patch/plan_server.h"

#include "base/memory.h"
#include "patch/allocators/allocator_plan.h"
#include "record/code/mapped_file.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/file_guard.h"

#include <unistd.h>

static struct elf_image *open_build(const char *path, const char *build_id)
{
    struct error ignored = {0};
    struct elf_image *image = elf_image_open(path, ELF_MAP, &ignored);
    if (image && strcmp(image->build_id, build_id) == 0)
        return image;
    elf_image_close(image);
    return NULL;
}

/* Without a build id, nothing shows that the path means the same file here as it does there. */
static struct elf_image *open_module(const struct wire_module *module, const char *build_id,
                                     uint32_t pid)
{
    struct elf_image *image = *build_id || !pid ? open_build(module->path, build_id) : NULL;
    int file = image || !pid ? -1 : mapped_file_open((pid_t)pid, module->start);
    if (file < 0)
        return image;
    char *path = xasprintf("/proc/self/fd/%d", file);
    image = open_build(path, build_id);
    free(path);
    close(file);
    return image;
}

static struct module_plan *make_plan(struct plan_order order, const struct wire_module *module,
                                     const char *build_id, uint32_t pid)
{
    file_guard_enter();
    order.image = open_module(module, build_id, pid);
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

void plan_server_answer(struct plan_server *server, struct plan_shelf *shelf,
                        const struct named_functions *named, const struct wire_module *module,
                        const char *build_id, uint32_t pid)
{
    if (plan_shelf_find(shelf, module->plan_key) != PLAN_UNKNOWN)
        return;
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
