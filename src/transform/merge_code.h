/* Copies parts of one profile into another. */
#pragma once

#include "profile/profile.h"

/* What the target has, by content. A zeroed one goes with a profile fresh from profile_init. */
struct code_index {
    struct map modules, functions, frame_lists, addresses, locations, stacks;
    struct map wait_parts, waits;
};

/* Copies modules, functions, locations and stacks, each only once. Unless `wanted` is NULL, it
 * takes only the stacks where that is not 0, which must include their parents. Returns, by stack of
 * `source`, its index in `target`. The caller frees the result. */
uint32_t *merge_code(struct profile *target, struct code_index *index, const struct profile *source,
                     const uint32_t *wanted);
void code_index_free(struct code_index *index);

/* Copies a row's wait, and gives its number in `target`. `stacks` is from merge_code. Deadlocks are
 * numbered from `first_deadlock` on, so that those of separate runs stay apart. */
uint32_t merge_wait(struct profile *target, struct code_index *index, const struct profile *source,
                    uint32_t number, const uint32_t *stacks, uint32_t first_deadlock);

static inline string_id copy_text(struct profile *target, const struct profile *source,
                                  string_id id)
{
    return id ? string_table_add(&target->strings, profile_text(source, id)) : 0;
}

/* For a process of `source` that is about to join `target`. */
static inline void copy_process_texts(struct profile *target, const struct profile *source,
                                      struct profile_process *process)
{
    process->name = copy_text(target, source, process->name);
    process->command = copy_text(target, source, process->command);
    process->title = copy_text(target, source, process->title);
    process->alias = copy_text(target, source, process->alias);
    process->allocator = copy_text(target, source, process->allocator);
    process->unseen_allocator = copy_text(target, source, process->unseen_allocator);
}

/* A copy without the timeline, the accounts, the rows that are all 0, the processes that ended at
 * time 0, and whatever only they refer to. The source's histogram cells may be in any order. Of its
 * scans it has those from a time on, which then count from that time. */
struct profile extract_used(const struct profile *source, uint64_t scans_from_ns);

void histogram_sort_cells(struct profile_histogram *histogram);
