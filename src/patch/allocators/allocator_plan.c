#include "patch/allocators/allocator_plan.h"

#include "base/memory.h"
#include "patch/allocators/client_requests.h"
#include "patch/allocators/debug_check.h"
#include "patch/decoder.h"
#include "patch/planner.h"
#include "wire/event.h"
#include "wire/patch/client_request.h"

#include <stdio.h>

typedef VEC(struct found_function) function_list;

struct planner {
    const struct plan_order *order;
    struct module_code code;
    struct allocator_symbols symbols;
    struct own_code own;
    function_list chosen; /* one for each address */
    struct module_plan *plan;
};

static struct found_function *chosen_at(const struct planner *planner, uint64_t start)
{
    VEC_EACH (function, planner->chosen)
        if (function->extent.start == start)
            return function;
    return NULL;
}

static void choose(struct planner *planner, struct found_function function)
{
    if (!chosen_at(planner, function.extent.start))
        VEC_PUSH(planner->chosen, function);
}

static void tell(const struct planner *planner, const struct found_function *function,
                 enum named_outcome outcome, enum wire_unseen unseen)
{
    const struct named_function *named = function->named;
    if (named)
        planner->order->outcomes[named - planner->order->named->items] |= outcome;
    if (!named || !named->is_pool)
        planner->plan->unseen |= 1u << unseen;
}

/* Overloads take different arguments. */
static bool is_ambiguous(const struct planner *planner, const struct found_function *function)
{
    VEC_EACH (other, planner->symbols.functions)
        if (other->named == function->named && other->extent.start != function->extent.start &&
            !is_same_stem(other->symbol, function->symbol))
            return true;
    return false;
}

static void choose_certain(struct planner *planner)
{
    VEC_EACH (function, planner->symbols.functions) {
        if (!function->is_clone && function->rank != RANK_INNER)
            own_code_mark(&planner->own, function->extent.start, CODE_ENTRY);
        if (!function->is_clone && function->rank == RANK_PRIMARY)
            choose(planner, *function);
    }
    VEC_EACH (function, planner->symbols.functions) {
        if (!function->named)
            continue;
        planner->order->outcomes[function->named - planner->order->named->items] |= NAMED_FOUND;
        if (is_ambiguous(planner, function))
            tell(planner, function, NAMED_AMBIGUOUS, WIRE_UNSEEN_UNPATCHED);
        else if (!function->is_clone)
            choose(planner, *function);
    }
}

static void find_own_code(struct planner *planner)
{
    struct own_code *own = &planner->own;
    VEC_EACH (function, planner->symbols.outsiders)
        own_code_mark(own, function->start, CODE_OUTSIDER);
    VEC_EACH (function, planner->symbols.functions)
        if (function->rank == RANK_INNER)
            own_code_add_tree(own, function->extent, true);
    VEC_EACH (function, planner->symbols.insides)
        own_code_add_tree(own, *function, true);
    VEC_EACH (function, planner->chosen)
        if (!function->named)
            own_code_add_tree(own, function->extent, function->family != FAMILY_OWN);
}

static bool is_doubtful(const struct found_function *function)
{
    return !function->is_clone &&
           (function->rank == RANK_SECONDARY || function->rank == RANK_OPERATOR);
}

static void choose_doubtful(struct planner *planner)
{
    bool has_operators = false;
    VEC_EACH (function, planner->symbols.functions) {
        if (!is_doubtful(function) || function->rank != RANK_OPERATOR)
            continue;
        unsigned reach = own_code_find_reach(&planner->own, function->extent, false);
        bool is_apart = !reach && planner->symbols.has_malloc && function->kind == ALLOCATE_A;
        has_operators |=
            chosen_at(planner, function->extent.start) || reach & CODE_INSIDE || is_apart;
    }
    VEC_EACH (function, planner->symbols.functions) {
        if (!is_doubtful(function) || chosen_at(planner, function->extent.start))
            continue;
        if (function->rank == RANK_OPERATOR
                ? has_operators
                : own_code_find_reach(&planner->own, function->extent, false) & CODE_INSIDE) {
            own_code_find_reach(&planner->own, function->extent, true);
            choose(planner, *function);
        }
    }
}

/* GCC splits a function after its first test, and moves that into the callers. */
static bool is_rest_of(const struct planner *planner, const struct found_function *clone,
                       const struct found_function *whole)
{
    return whole->kind == FREE_A &&
           function_forwards_to(&planner->code, whole->extent) == clone->extent.start;
}

/* A clone's arguments are unknown. Those of a known family end in its slow path, which is watched.
 */
static void choose_clones(struct planner *planner)
{
    VEC_EACH (clone, planner->symbols.functions) {
        if (!clone->is_clone)
            continue;
        bool is_same = false;
        VEC_EACH (whole, planner->chosen)
            is_same |=
                is_same_stem(whole->symbol, clone->symbol) && is_rest_of(planner, clone, whole);
        if (is_same) {
            choose(planner, *clone);
            own_code_find_reach(&planner->own, clone->extent, true);
        } else if (clone->named || (clone->family == FAMILY_OWN && clone->rank == RANK_PRIMARY &&
                                    !own_code_holds(&planner->own, clone->extent.start))) {
            tell(planner, clone, NAMED_INLINED, WIRE_UNSEEN_INLINED);
        }
    }
}

/* Refuses the functions whose arguments cannot be trusted. */
static void check_unknown_families(struct planner *planner, function_list *refused)
{
    function_list unknown = {0};
    VEC_EACH (function, planner->chosen)
        if (function->family == FAMILY_OWN && !function->is_clone)
            VEC_PUSH(unknown, *function);
    uint8_t *alterations = xcalloc(unknown.count + 1, 1);
    const struct plan_order *order = planner->order;
    debug_check(order->debug ? order->debug : order->image, &planner->own, unknown.items,
                unknown.count, alterations);
    for (size_t i = 0; i < unknown.count; i++) {
        const struct found_function *function = &unknown.items[i];
        if (alterations[i] & ALTERATION_INLINED)
            tell(planner, function, NAMED_INLINED, WIRE_UNSEEN_INLINED);
        if (alterations[i] & ALTERATION_ARGUMENTS) {
            tell(planner, function, NAMED_ALTERED, WIRE_UNSEEN_UNPATCHED);
            VEC_PUSH(*refused, *function);
        }
    }
    free(alterations);
    VEC_FREE(unknown);
}

static bool needs_guard(const struct planner *planner, const struct found_function *function)
{
    if (function->named)
        return true;
    /* All others of a known family reach libc. */
    return (function->family == FAMILY_OWN || function->kind == MOVE_A_TO_B_IN_PLACE) &&
           !function_calls_unknown_code(&planner->code, function->extent);
}

static void plan_hook(const struct planner *planner, const struct found_function *function,
                      struct planned_hook *hook)
{
    const struct named_function *named = function->named;
    hook->kind = (uint8_t)function->kind;
    hook->role = function->rank == RANK_INNER ? ROLE_INNER : ROLE_HEAP;
    hook->is_guarded = needs_guard(planner, function);
    if (!named)
        return;
    hook->role = named->is_pool ? ROLE_POOL : ROLE_NAMED_HEAP;
    hook->may_use_stack = true;
    hook->signature = named->signature;
    memcpy(hook->pool, named->pool, sizeof hook->pool);
}

static bool is_same_allocator(const struct found_function *a, const struct found_function *b)
{
    if (!a->named || !b->named)
        return !a->named && !b->named && a->family == b->family;
    return strcmp(a->named->pool, b->named->pool) == 0;
}

/* Without its frees, all of an allocator's blocks would seem to leak. */
static bool is_left_out(const struct found_function *function, const function_list *refused)
{
    VEC_EACH (other, *refused)
        if (other->extent.start == function->extent.start ||
            (other->kind >= FREE_A && is_same_allocator(function, other)))
            return true;
    return false;
}

/* A function that only passes its calls on to one that is hooked alike needs no hook. */
static bool is_covered(const struct planner *planner, const struct found_function *function)
{
    const struct found_function *next =
        chosen_at(planner, function_forwards_to(&planner->code, function->extent));
    return next && next->kind == function->kind && next->rank != RANK_INNER &&
           next->named == function->named && !function_forwards_to(&planner->code, next->extent);
}

static void plan_hooks(struct planner *planner)
{
    function_list refused = {0};
    check_unknown_families(planner, &refused);
    struct patch *patches = xcalloc(planner->chosen.count + 1, sizeof *patches);
    size_t count = 0;
    for (size_t i = 0; i < planner->chosen.count; i++) {
        const struct found_function *function = &planner->chosen.items[i];
        if (is_covered(planner, function))
            continue;
        if (count < MAX_PLANNED_HOOKS &&
            patch_plan(&planner->code, function->extent, &patches[i]) == PATCH_SAFE) {
            count++;
            continue;
        }
        patches[i].size = 0;
        if (function->rank != RANK_INNER) {
            tell(planner, function, NAMED_UNPATCHED, WIRE_UNSEEN_UNPATCHED);
            VEC_PUSH(refused, *function);
        }
    }
    struct module_plan *plan = planner->plan;
    for (size_t i = 0; i < planner->chosen.count; i++) {
        if (!patches[i].size || is_left_out(&planner->chosen.items[i], &refused))
            continue;
        plan->has_entry_points |= planner->chosen.items[i].rank == RANK_PRIMARY &&
                                  planner->chosen.items[i].kind <= STORE_C_IN_A;
        plan->hooks[plan->hook_count].patch = patches[i];
        plan_hook(planner, &planner->chosen.items[i], &plan->hooks[plan->hook_count++]);
    }
    free(patches);
    VEC_FREE(refused);
}

/* An allocator of the program's own goes by the name of its file, as a shared one does. */
static void name_allocator(const struct planner *planner)
{
    const char *names[FAMILIES] = {basename(planner->order->image->path), "jemalloc", "tcmalloc",
                                   "mimalloc"};
    struct module_plan *plan = planner->plan;
    size_t length = 0;
    for (enum family family = 0; family < FAMILIES && length < sizeof plan->allocator; family++) {
        bool is_there = false;
        VEC_EACH (function, planner->chosen)
            is_there |=
                function->family == family && !(function->named && function->named->is_pool);
        if (is_there)
            length += (size_t)snprintf(plan->allocator + length, sizeof plan->allocator - length,
                                       "%s%s", length ? "+" : "", names[family]);
    }
}

static void plan_allocators(struct planner *planner)
{
    choose_certain(planner);
    find_own_code(planner);
    choose_doubtful(planner);
    VEC_EACH (function, planner->chosen)
        if (function->named)
            own_code_add_tree(&planner->own, function->extent, false);
    choose_clones(planner);
    VEC_EACH (function, planner->symbols.functions)
        if (function->rank == RANK_INNER)
            choose(planner, *function);
    plan_hooks(planner);
    /* The mappings of an allocator that is not hooked must show, as the evidence of its use. */
    bool is_hooked = planner->plan->has_entry_points;
    for (size_t i = 0; i < planner->plan->hook_count; i++)
        is_hooked |= planner->plan->hooks[i].role == ROLE_NAMED_HEAP;
    VEC_EACH (function, planner->own.functions)
        function->is_dedicated &= is_hooked;
    name_allocator(planner);
    planner->plan->has_malloc = planner->symbols.has_malloc && planner->plan->has_entry_points;
    memcpy(planner->plan->helpers, planner->symbols.helpers, sizeof planner->plan->helpers);
}

static void give_up(struct planner *planner, enum wire_unseen reason)
{
    VEC_EACH (function, planner->symbols.functions) {
        /* CPython has mimalloc, and seldom uses it. Its mappings will show if it does. */
        if (function->family != FAMILY_MIMALLOC || planner->symbols.has_malloc)
            tell(planner, function, NAMED_FOUND | NAMED_UNPATCHED, reason);
    }
}

/* A stripped library is the system's, and its requests are about its own insides. */
static void plan_client_requests(struct planner *planner)
{
    const struct plan_order *order = planner->order;
    if (!order->is_program && (order->only_named || !order->image->sections[SECTION_SYMTAB]))
        return;
    struct module_plan *plan = planner->plan;
    struct patch patches[MAX_PLANNED_HOOKS];
    size_t room = MAX_PLANNED_HOOKS - plan->hook_count;
    size_t count = client_requests_find(&planner->code, patches, room);
    if (count > room)
        plan->unseen |= 1u << WIRE_UNSEEN_CLIENT_REQUESTS;
    for (size_t i = 0; count <= room && i < count; i++) {
        plan->hooks[plan->hook_count].patch = patches[i];
        strcpy(plan->hooks[plan->hook_count].pool, CLIENT_POOL_NAME);
        plan->hooks[plan->hook_count++].role = ROLE_CLIENT_CALL;
    }
}

struct module_plan *allocator_plan_make(const struct plan_order *order)
{
    struct planner planner = {order, .code = module_code_read(order->image, order->debug),
                              .plan = xcalloc(1, plan_size(MAX_PLANNED_HOOKS, MAX_PLANNED_PARTS))};
    struct module_plan *plan = planner.plan;
    planner.own.code = &planner.code;
    planner.symbols = allocator_symbols_find(&planner.code, order->named, order->only_named);
    if (order->image->machine != EM_X86_64)
        give_up(&planner, WIRE_UNSEEN_NO_PATCHER);
    else if (planner.symbols.functions.count && !decoder_load())
        give_up(&planner, WIRE_UNSEEN_NO_DECODER);
    else if (planner.symbols.functions.count)
        plan_allocators(&planner);
    if (order->image->machine == EM_X86_64)
        plan_client_requests(&planner);
    if (plan->hook_count)
        plan->part_count =
            (uint32_t)own_code_list(&planner.own, (struct code_part *)plan_parts(plan));

    VEC_FREE(planner.chosen);
    own_code_free(&planner.own);
    allocator_symbols_free(&planner.symbols);
    module_code_free(&planner.code);
    if (plan->hook_count || plan->unseen)
        return plan;
    free(plan);
    return NULL;
}
