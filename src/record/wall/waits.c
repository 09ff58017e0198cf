/* The table of what threads wait for. Costs refer to an entry through a node of the tracker's tree,
 * which hangs below the stack. */
#include "record/wall/tracker.h"

#include "base/memory.h"

uint32_t waits_number(struct wall_tracker *tracker, enum wait_kind kind, string_id lock,
                      uint32_t waiter_stack)
{
    uint64_t key = map_pair(lock * WAIT_KINDS + kind, waiter_stack);
    uint64_t number = map_get(&tracker->wait_numbers, key);
    if (!number) {
        number = 1 + VEC_PUSH(tracker->waits,
                              (struct profile_wait){kind, lock, .waiter_stack = waiter_stack});
        map_put(&tracker->wait_numbers, key, number);
    }
    return (uint32_t)number;
}

uint32_t waits_node(struct wall_tracker *tracker, uint32_t stack, uint32_t wait)
{
    return wait ? stack_tree_node(&tracker->tree, stack, WALL_WAIT | wait) : stack;
}

uint32_t *waits_add(const struct wall_tracker *tracker, const uint32_t *stacks,
                    struct profile *profile)
{
    VEC_EACH (item, tracker->waits) {
        struct profile_wait wait = *item;
        if (wait.lock)
            wait.lock = string_table_add(&profile->strings,
                                         string_table_get(&tracker->symbols.names, wait.lock));
        wait.waiter_stack = stacks[wait.waiter_stack];
        VEC_PUSH(profile->waits, wait);
    }
    uint32_t *waits = xcalloc(tracker->tree.nodes.count, sizeof *waits);
    for (size_t i = 1; i < tracker->tree.nodes.count; i++) {
        uint32_t location = tracker->tree.nodes.items[i].location;
        waits[i] = (location & WALL_TAGS) == WALL_WAIT ? location & ~WALL_TAGS : 0;
    }
    return waits;
}
