#include "record/patch/plan_server.h"

#include "base/memory.h"
#include "patch/allocators/allocator_plan.h"
#include "record/code/mapped_file.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/file_guard.h"

#include <fnmatch.h>
#include <limits.h>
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

/* The caller frees it. NULL if the file cannot be read. */
static char *read_build_id(uint32_t pid, uint64_t start)
{
    int file = mapped_file_open((pid_t)pid, start);
    if (file < 0)
        return NULL;
    char *path = xasprintf("/proc/self/fd/%d", file);
    file_guard_enter();
    struct elf_image *image = elf_image_open(path, ELF_MAP, &(struct error){0});
    char *build_id = image ? xstrdup(image->build_id) : NULL;
    elf_image_close(image);
    file_guard_leave();
    free(path);
    close(file);
    return build_id;
}

/* Whether the area begins a module that an agent will want a whole plan for. */
static bool needs_plan(const area_list *areas, const struct area *area)
{
    static const char *const others[] = {"libc.so*", "ld-linux*", "lib*malloc*.so*",
                                         "*libcairn.so*"};
    bool has_code = false;
    for (const struct area *part = area;
         part < areas->items + areas->count && part->inode == area->inode; part++)
        has_code |= part->is_executable;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        has_code &= fnmatch(others[i], basename(area->name), 0) != 0;
    return has_code && area->inode && !area->offset && !area->is_shared;
}

void plan_server_prepare(struct plan_server *server, const struct named_functions *named,
                         uint32_t pid)
{
    char link[32], program[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", procfs_living_thread((pid_t)pid));
    if (readlink(link, program, sizeof program - 1) < 0)
        return;
    area_list areas = procfs_areas((pid_t)pid, false);
    VEC_EACH (area, areas) {
        char *build_id = needs_plan(&areas, area) ? read_build_id(pid, area->start) : NULL;
        if (!build_id || find_early(server, area->start, build_id, pid)) {
            free(build_id);
            continue;
        }
        struct plan_order order = {.named = named,
                                   .is_program = strcmp(area->name, program) == 0,
                                   .outcomes = server->outcomes};
        struct wire_module module = {.start = area->start};
        VEC_PUSH(server->early, (struct early_plan){pid, area->start, build_id, order.is_program,
                                                    make_plan(order, &module, build_id, pid)});
    }
    areas_free(&areas);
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
