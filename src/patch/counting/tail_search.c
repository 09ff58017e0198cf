/* Finds out from the code which function made a tail call that no jump has counted. */
#include "patch/counting/steps.h"

enum { MAX_VISITED = 32 };

struct search {
    const struct count_plan *plan;
    struct callee callee;
    struct extent visited[MAX_VISITED];
    size_t visited_count;
    struct extent found; /* the function that has a jump which may be the one */
    uint64_t jump;
    bool is_unsure;
};

static bool is_callee(const struct search *search, uint64_t address)
{
    return search->plan == search->callee.plan &&
           count_plan_enters(search->plan, address, search->callee.function);
}

static void visit(struct search *search, uint64_t address)
{
    for (size_t i = 0; i < search->visited_count; i++)
        if (extent_holds(search->visited[i], address))
            return;
    struct extent function = module_code_any_function(&search->plan->code, address);
    if (function.size && search->visited_count < MAX_VISITED)
        search->visited[search->visited_count++] = function;
    else
        search->is_unsure = true;
}

static void suspect(struct search *search, struct extent function, uint64_t jump)
{
    search->is_unsure |= search->found.size && search->found.start != function.start;
    if (!search->found.size)
        search->jump = jump;
    search->found = function;
}

static void follow(struct search *search, struct extent function, uint64_t address,
                   const struct instruction *jump)
{
    const struct count_plan *plan = search->plan;
    bool has_target = jump->is_direct || jump->is_rip_relative;
    const char *import = has_target ? map_get_pointer(&plan->imports, jump->target) : NULL;
    bool is_to_callee =
        import ? count_plan_has_alias(search->callee.plan, search->callee.function, import)
               : jump->is_direct && is_callee(search, jump->target);
    if (is_to_callee) {
        if (!count_plan_point(plan, jump_point(address)))
            suspect(search, function, address);
    } else if (import || (!jump->is_direct && count_plan_point(plan, jump_point(address)))) {
        search->is_unsure = true; /* the function that it led to may have jumped on */
    } else if (jump->is_direct) {
        visit(search, jump->target);
    } else if (is_frameless(&plan->code, address)) {
        suspect(search, function, address);
    }
}

enum tail_search count_plan_find_tail_call(const struct count_plan *plan, uint64_t called,
                                           struct callee callee, uint64_t *jump)
{
    struct search search = {plan, callee, .is_unsure = false};
    if (is_callee(&search, called) || map_get(&plan->imports, called))
        return TAIL_NONE;
    visit(&search, called);
    /* Otherwise the bytes before the return address only looked like a direct call. */
    if (!search.visited_count || search.visited[0].start != called)
        return TAIL_NONE;
    for (size_t i = 0; i < search.visited_count && !search.is_unsure; i++) {
        struct extent function = search.visited[i];
        struct instruction instruction;
        for (uint64_t at = function.start; extent_holds(function, at); at += instruction.length) {
            if (!module_code_decode(&plan->code, at, &instruction))
                return TAIL_UNKNOWN;
            if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
                follow(&search, function, at, &instruction);
        }
    }
    *jump = search.jump;
    return search.found.size && !search.is_unsure ? TAIL_FOUND : TAIL_UNKNOWN;
}
