/* A profile's stacks as the processor made the calls, which is how they were counted: what was
 * inlined is a part of its function, and a function that left by a tail call is there again. */
#pragma once

#include "query/select/query.h"

/* It borrows all else from the original. `query` refers to `profile`, so it must not be moved. */
struct real_calls {
    struct profile profile;
    struct query query;
};

void real_calls_init(struct real_calls *real, const struct query *query);
void real_calls_free(struct real_calls *real);
