/* Blocks that the C, C++ and Rust runtimes allocate for themselves and never free. The program has
 * no pointer to them, so they are not its leaks. docs/check.md lists them. */
#pragma once

#include "query/select/query.h"

/* Start with the profile set, and the rest zeroed. */
struct runtime_judge {
    const struct profile *profile;
    struct function_verdict *functions; /* by function */
    uint8_t *homes;                     /* by module */
};

/* What a stack's blocks are, such as "stdio buffer"; or NULL if they are the program's. */
const char *runtime_block_kind(struct runtime_judge *judge, uint32_t stack);
void runtime_judge_free(struct runtime_judge *judge);

/* By row, the runtime's part of "leaked" or "reachable", for labelling the rows of a table. Of
 * the heap's other metrics in bytes, only what the C++ runtime keeps, such as its start-up pool.
 * NULL for any other metric. The caller frees the result. */
int64_t *runtime_part_of(const struct query *query, const struct metric *metric);
