/* Divides a process's memory into the roots of a scan and the rest: the allocator's own memory,
 * Cairn's, and the parts of stacks that are not in use. What nobody can account for is a root,
 * since a root too many only hides a lost block, and one too few would call a used block lost. */
#pragma once

#include "record/scan/threads.h"

struct process_roots {
    VEC(struct scan_root) list; /* by address, and then the threads' registers */
    VEC(struct address_range) allocator_libraries;
};

struct process_roots process_roots_find(const struct image *image, struct process_memory *memory,
                                        const area_list *areas,
                                        const struct still_threads *threads);
void process_roots_free(struct process_roots *roots);
