#include "record/wall/blocked_stack.h"

#include "unwind/walk.h"

#include <errno.h>

static bool walk_from_start(struct blocked_walk *result)
{
    result->end = walk_interrupted(&result->walk, &result->first, &result->last);
    return result->end == WALK_ROOT;
}

/* No frame inside the one that needs it has changed it, so it holds from the start. */
static bool walk_with_frame_pointer(void *context, uint64_t fp)
{
    struct blocked_walk *result = context;
    result->first.value[UNWIND_FP] = fp;
    result->first.known |= UNWIND_BIT(UNWIND_FP);
    return walk_from_start(result);
}

/* The kernel does not give the link register, where a function without a frame returns to. */
static void walk_with_links(struct address_space *space, struct blocked_walk *result)
{
#if UNWIND_HAS_LINK_REGISTER
    uint64_t pc = result->first.value[UNWIND_PC], link;
    for (size_t i = 0; result->end != WALK_ROOT && (link = address_space_guess_link(space, pc, i));
         i++) {
        result->first.value[UNWIND_LINK] = link;
        result->first.known |= UNWIND_BIT(UNWIND_LINK);
        walk_from_start(result);
    }
#else
    (void)space;
    (void)result;
#endif
}

bool blocked_stack_walk(struct address_space *space, pid_t tid,
                        const struct unwind_registers *registers, struct blocked_walk *result)
{
    struct remote_words stack = {.tid = tid};
    uint64_t top;
    errno = 0;
    if (!remote_read_word(&stack, registers->value[UNWIND_SP], &top) &&
        (errno == EPERM || errno == ENOSYS))
        return false;

    struct rule_source rules = address_space_rules(space);
    struct walk *walk = &result->walk;
    walk->rules = &rules;
    walk->memory = (struct unwind_memory){remote_read_word, &stack};
    result->first = *registers;
    walk_from_start(result);
    walk_with_links(space, result);

    uint64_t stuck_at = walk->count ? walk->frames[walk->count - 1] : 0;
    enum rule_kind kind = rule_kind(rule_get(&rules, stuck_at));
    if (FRAME_SEARCH_KNOWS_PROCESSOR && result->end == WALK_BROKEN &&
        !unwind_knows(&result->last, UNWIND_FP) &&
        (kind == RULE_FROM_FP || kind == RULE_REALIGNED)) {
        uint64_t fp = frame_search_run(&(struct frame_search){space, &rules, &stack, stuck_at,
                                                              result->last.value[UNWIND_SP],
                                                              walk_with_frame_pointer, result});
        walk_with_frame_pointer(result, fp);
    }
    walk->rules = NULL;
    walk->memory.context = NULL;
    return true;
}
