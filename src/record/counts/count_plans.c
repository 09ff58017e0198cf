#include "record/counts/count_plans.h"

#include "base/memory.h"
#include "base/text.h"
#include "patch/counting/inlined.h"
#include "record/patch/module_file.h"
#include "symbol/elf/debug_search.h"
#include "symbol/elf/file_guard.h"

#include <sys/param.h>

struct count_plans *count_plans_new(const count_patterns *patterns)
{
    struct count_plans *plans = xcalloc(1, sizeof *plans);
    plans->patterns = *patterns;
    return plans;
}

static void *search_inlined(void *argument)
{
    struct counted_module *module = argument;
    file_guard_enter();
    module->knows_inlined = inlined_find(module->searched, module->patterns, &module->inlined);
    elf_image_close(module->searched);
    module->knows_inlined &= !file_guard_leave();
    return NULL;
}

/* An image is for one thread, so the search gets one of its own. A system's library has its debug
 * information apart, and that is not unpacked unless one of its symbols has matched. */
static void start_search(struct counted_module *module, const struct wire_module *file,
                         const char *build_id, uint32_t pid)
{
    if (file->is_unpatchable)
        return;
    if (module->image->sections[SECTION_INFO])
        module->searched = module_file_open(file, build_id, pid);
    else if (file->is_program || module->plan->names.count)
        module->searched = debug_search_locally(build_id, module->image);
    if (module->searched)
        module->search = job_start("cairn-inlined", search_inlined, module);
}

static struct counted_module *add_module(struct count_plans *plans, const struct wire_module *file,
                                         const char *build_id, uint32_t pid)
{
    struct counted_module *module = xcalloc(1, sizeof *module);
    module->name = xstrdup(basename(file->path));
    module->patterns = &plans->patterns;
    VEC_PUSH(plans->all, module);
    file_guard_enter();
    module->image = module_file_open(file, build_id, pid);
    if (module->image && !module->image->sections[SECTION_SYMTAB])
        module->debug = debug_search_locally(build_id, module->image);
    if (module->image) {
        module->plan = count_plan_make(module->image, module->debug, &plans->patterns);
        module->has_failed = xcalloc(module->plan->functions.count, sizeof(bool));
        module->was_called = xcalloc(module->plan->functions.count, sizeof(bool));
        start_search(module, file, build_id, pid);
    }
    module->is_refused = file_guard_leave();
    return module;
}

/* A stripped copy has the same build id as its original, but seldom the same name. */
static struct counted_module *get_module(struct count_plans *plans, const struct wire_module *file,
                                         const char *build_id, uint32_t pid)
{
    char *path = realpath(file->path, NULL);
    char *key = xasprintf("%s %s", build_id, path ? path : file->path);
    string_id id = string_table_add(&plans->build_ids, key);
    free(key);
    free(path);
    struct counted_module *module = *build_id ? map_get_pointer(&plans->by_build_id, id) : NULL;
    if (!module)
        module = add_module(plans, file, build_id, pid);
    map_put(&plans->by_build_id, id, (uintptr_t)module);
    return module;
}

static void prepare_module(void *plans, const struct wire_module *file, const char *build_id,
                           uint32_t pid)
{
    if (*build_id && !text_starts_with(basename(file->path), "libcairn.so"))
        get_module(plans, file, build_id, pid);
}

void count_plans_prepare(struct count_plans *plans, uint32_t pid)
{
    module_files_visit(pid, prepare_module, plans);
}

void count_plans_answer(struct count_plans *plans, uint32_t number, const struct wire_module *file,
                        const char *build_id, uint32_t pid, struct count_page *page)
{
    struct counted_module *module = map_get_pointer(&plans->by_module, number);
    if (!module) {
        module = get_module(plans, file, build_id, pid);
        map_put(&plans->by_module, number, (uintptr_t)module);
    }
    module->is_used = true;
    module->is_refused |= file->is_unpatchable;
    const struct count_plan *plan = module->is_refused ? NULL : module->plan;
    size_t count = plan ? plan->patches.count : 0, first = (size_t)file->page * PAGE_PATCHES;
    page->patch_count = (uint32_t)count;
    page->trampoline_count = plan ? plan->trampoline_count : 0;
    if (first < count)
        memcpy(page->patches, plan->patches.items + first,
               MIN(count - first, PAGE_PATCHES) * sizeof *page->patches);
}

struct counted_module *count_plans_find(const struct count_plans *plans, uint32_t number)
{
    struct counted_module *module = map_get_pointer(&plans->by_module, number);
    return module && module->plan ? module : NULL;
}

void count_plans_free(struct count_plans *plans)
{
    if (!plans)
        return;
    VEC_EACH (item, plans->all) {
        struct counted_module *module = *item;
        if (module->search.run)
            job_wait(module->search);
        file_guard_enter();
        count_plan_free(module->plan);
        elf_image_close(module->debug);
        elf_image_close(module->image);
        file_guard_leave();
        string_table_free(&module->inlined);
        free(module->has_failed);
        free(module->was_called);
        free(module->name);
        free(module);
    }
    VEC_FREE(plans->all);
    string_table_free(&plans->build_ids);
    map_free(&plans->by_build_id);
    map_free(&plans->by_module);
    free(plans);
}
