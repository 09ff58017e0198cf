/* Keeps the allocator's own state from making a block look reachable, or lost. */
#pragma once

#include "record/code/stacks.h"
#include "record/scan/roots.h"

struct allocator_view {
    struct stacks *stacks;
    const struct image *image;
    const struct process_roots *roots;
};

/* As struct scan_options wants it, with a struct allocator_view for its context. */
bool allocator_owns_word(void *context, const struct scan_root *root,
                         const struct scan_block *block, uint64_t value);

/* Makes roots of the blocks that an allocator's library has allocated as it started. tcmalloc drops
 * one, which is no leak of the program's. */
void allocator_keep_own_blocks(const struct allocator_view *view, const struct heap_graph *graph,
                               struct still_threads *threads);

typedef uint64_t slack_rule(uint64_t size);

/* As struct scan_options wants it. NULL unless the program may keep pointers in the slack. */
slack_rule *allocator_slack_rule(const struct image *image);
