/* Gives the costs that perf events measured to the processes of a snapshot. */
#pragma once

#include "record/costs.h"
#include "record/perf/tasks.h"

/* `stacks` is as in struct part. An image that the agent did not report gets a row of its own.
 * Returns the row of the first process's last image, or PROFILE_NONE. */
uint32_t join_tasks(const struct tasks *tasks, const uint32_t *stacks, const struct ledger *ledger,
                    struct profile *profile, part_list *parts);
