/* The way from a sample to its stack. */
#pragma once

#include "record/perf/records.h"
#include "record/remote/address_space.h"

struct walked {
    uint32_t node;    /* of the user stack; 0 if there is none */
    bool is_overhead; /* the agent was running, and the node is its caller's */
    bool is_late;     /* the outer frames come from the live process */
};

/* `frames` is room for UNWIND_MAX_DEPTH. */
struct walked sample_walk(struct address_space *space, const struct perf_record *record,
                          struct stack_tree *tree, uint64_t *frames);
