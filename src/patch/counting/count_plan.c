#include "patch/counting/steps.h"

#include "base/memory.h"
#include "base/order.h"
#include "patch/planner.h"
#include "unwind/rule.h"

bool is_frameless(const struct module_code *code, uint64_t address)
{
    if (!module_code_function(code, address).size)
        return true;
    /* gcc does not say when a saved register has been restored. */
    unwind_rule rule = rule_from_tables(&code->tables, address + 1);
    return rule_kind(rule) == RULE_FROM_SP && rule_offset(rule) == sizeof(uint64_t);
}

bool patch_spares_labels(const struct count_plan *plan, const struct patch *patch)
{
    for (uint64_t at = 1; at < patch->size; at++)
        if (map_get(&plan->labels, patch->site + at))
            return false;
    return map_get(&plan->labels, patch->site) != LABEL_OF_CODE;
}

void count_plan_add_point(struct count_plan *plan, uint64_t address, struct count_point point)
{
    map_put(&plan->points_by_address, address, VEC_PUSH(plan->points, point) + 1);
}

/* Among functions that have unwind tables, one without is written by hand or by a code generator,
 * as V8's built-ins are. The program may copy such code, or look where in it a fault happened. Go
 * has rules of its own for stacks and threads. */
static bool needs_tables(const struct module_code *code)
{
    size_t with = 0, without = 0;
    Elf64_Sym symbol;
    for (size_t at = 0; module_code_next_function(code, &at, &symbol);) {
        const char *name = bytes_string(code->names, symbol.st_name);
        if (name && strcmp(name, "runtime.main") == 0)
            return true;
        if (symbol.st_size)
            ++*(module_code_function(code, symbol.st_value).size ? &with : &without);
    }
    /* The C runtime's start-up code has tables in any case. */
    enum { START_UP_FUNCTIONS = 2 };
    return with > without && with > START_UP_FUNCTIONS;
}

/* Assembly may share all but its first instruction with a neighbour, as memcpy does with mempcpy.
 * The neighbour's jump then counts as a tail call. */
static enum patch_verdict plan_after_first(const struct module_code *code, struct extent function,
                                           struct patch *patch)
{
    struct instruction first;
    if (!module_code_decode(code, patch->site, &first) || first.flow != FLOW_ON ||
        !is_frameless(code, patch->site + first.length))
        return PATCH_ENTERED;
    uint64_t start = patch->site + first.length;
    return extent_holds(function, start)
               ? patch_plan(code, (struct extent){start, function.start + function.size - start},
                            patch)
               : PATCH_ENTERED;
}

static bool plan_entry(const struct count_plan *plan, struct counted_function *function)
{
    const struct module_code *code = &plan->code;
    struct extent extent = function->extent;
    struct patch *patch = &function->entry.patch;
    if (!extent.size || !is_frameless(code, extent.start) ||
        (plan->needs_tables && !module_code_function(code, extent.start).size))
        return false;
    enum patch_verdict verdict = patch_plan(code, extent, patch);
    if (verdict == PATCH_ENTERED) /* perhaps only by loops, whose turns are then counted too */
        verdict = patch_plan_within(code, extent, (struct extent){patch->site, 1}, patch);
    if (verdict == PATCH_ENTERED)
        verdict = plan_after_first(code, extent, patch);
    return verdict == PATCH_SAFE && patch_spares_labels(plan, patch) &&
           map_get(&plan->labels, extent.start) != LABEL_OF_CODE;
}

static int compare_patches(const void *left, const void *right)
{
    const struct count_patch *a = left, *b = right;
    return ORDER(a->patch.site, b->patch.site);
}

/* Functions in assembly may lie inside each other. */
static void drop_overlaps(struct count_plan *plan)
{
    size_t kept = 0;
    VEC_EACH (patch, plan->patches) {
        const struct count_patch *last = kept ? &plan->patches.items[kept - 1] : NULL;
        uint64_t number = map_get(&plan->functions_by_start, patch->patch.site);
        if (!last || patch->patch.site >= last->patch.site + last->patch.size)
            plan->patches.items[kept++] = *patch;
        else if (patch->counts_entry)
            plan->functions.items[number - 1].is_planned = false;
    }
    plan->patches.count = kept;
}

static void add_patches(struct count_plan *plan, const count_patterns *patterns)
{
    struct map imports = matches_find_imports(plan, patterns);
    if (!plan->functions.count && !imports.count)
        return;
    module_code_index_symbols(&plan->code);
    plan->needs_tables = needs_tables(&plan->code);
    for (uint32_t i = 0; i < plan->functions.count; i++) {
        struct counted_function *function = &plan->functions.items[i];
        function->is_planned = function->entry.counts_entry = plan_entry(plan, function);
        if (function->is_planned)
            map_put(&plan->functions_by_start, function->entry.patch.site, i + 1);
    }
    tail_calls_plan(plan, &imports);
    map_free(&imports);
    for (uint32_t i = 0; i < plan->functions.count; i++) {
        const struct counted_function *function = &plan->functions.items[i];
        if (function->entry.counts_entry || function->entry.counted_jumps)
            VEC_PUSH(plan->patches, function->entry);
        if (function->is_planned)
            count_plan_add_point(plan, entry_point(function->entry.patch.site),
                                 (struct count_point){POINT_ENTRY, i, NULL});
    }
    VEC_SORT(plan->patches, compare_patches);
    drop_overlaps(plan);
    VEC_EACH (patch, plan->patches)
        plan->trampoline_count += 1 + (uint32_t)__builtin_popcount(patch->counted_jumps);
}

struct count_plan *count_plan_make(const struct elf_image *image, const struct elf_image *debug,
                                   const count_patterns *patterns)
{
    struct count_plan *plan = xcalloc(1, sizeof *plan);
    plan->code = module_code_read(image, debug);
    matches_find(plan, debug, patterns);
    if (image->machine == EM_X86_64 && decoder_load())
        add_patches(plan, patterns);
    map_free(&plan->labels);
    map_free(&plan->called);
    return plan;
}

void count_plan_free(struct count_plan *plan)
{
    if (!plan)
        return;
    module_code_free(&plan->code);
    string_table_free(&plan->strings);
    VEC_FREE(plan->names);
    VEC_FREE(plan->functions);
    VEC_FREE(plan->points);
    VEC_FREE(plan->patches);
    map_free(&plan->functions_by_start);
    map_free(&plan->aliases);
    map_free(&plan->imports);
    map_free(&plan->points_by_address);
    free(plan);
}

const struct count_point *count_plan_point(const struct count_plan *plan, uint64_t point)
{
    uint64_t number = map_get(&plan->points_by_address, point);
    return number ? &plan->points.items[number - 1] : NULL;
}

bool count_plan_has_alias(const struct count_plan *plan, uint32_t function, const char *symbol)
{
    string_id id = string_table_find(&plan->strings, symbol);
    return id && map_get(&plan->aliases, map_pair(id, function));
}
