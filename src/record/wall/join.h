/* Gives what the census found to the processes of a snapshot. */
#pragma once

#include "record/costs.h"
#include "record/wall/census.h"

struct census_join {
    const struct census *census;
    uint32_t *stacks;         /* each of the census's, in the ledger's tree */
    uint32_t running_stack;   /* likewise */
    uint32_t **threads;       /* by entry, as in struct part */
    uint32_t command_process; /* the row of the first process's last image, or PROFILE_NONE */
};

/* Adds parts, and a row for each image that has none. `sampled_stacks` is as in struct part, for
 * the tree of the CPU samples. The census may be NULL. */
struct census_join census_join_begin(const struct census *census, const uint32_t *sampled_stacks,
                                     struct ledger *ledger, struct profile *profile,
                                     part_list *parts);

/* Once the profile has its threads and points. Adds the sightings and frees the join. */
void census_join_end(struct census_join *join, struct profile *profile);
