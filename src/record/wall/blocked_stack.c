#include "record/wall/blocked_stack.h"

#include "record/wall/frame_search.h"
#include "unwind/walk.h"

#include <errno.h>

struct walker {
    struct blocked_walk *result;
    struct unwind_registers first, last;
};

static bool walk_from_start(struct walker *walker)
{
    walker->result->end = walk_interrupted(&walker->result->walk, &walker->first, &walker->last);
    return walker->result->end == WALK_ROOT;
}

/* No frame inside the one that needs it has changed it, so it holds from the start. */
static bool walk_with_frame_pointer(void *context, uint64_t fp)
{
    struct walker *walker = context;
    walker->first.value[UNWIND_FP] = fp;
    walker->first.known |= UNWIND_BIT(UNWIND_FP);
    return walk_from_start(walker);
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
    struct walker walker = {result, .first = *registers};
    walk_from_start(&walker);

    uint64_t stuck_at = walk->count ? walk->frames[walk->count - 1] : 0;
    enum rule_kind kind = rule_kind(rule_get(&rules, stuck_at));
    if (FRAME_SEARCH_KNOWS_PROCESSOR && result->end == WALK_BROKEN &&
        !unwind_knows(&walker.last, UNWIND_FP) &&
        (kind == RULE_FROM_FP || kind == RULE_REALIGNED)) {
        uint64_t fp = frame_search_run(&(struct frame_search){space, &rules, &stack, stuck_at,
                                                              walker.last.value[UNWIND_SP],
                                                              walk_with_frame_pointer, &walker});
        walk_with_frame_pointer(&walker, fp);
    }
    walk->rules = NULL;
    walk->memory.context = NULL;
    return true;
}
