/* Copies modules, functions, locations and stacks into another profile, each only once. */
#pragma once

#include "profile/profile.h"

/* What the target has, by content. A zeroed one goes with a profile fresh from profile_init. */
struct code_index {
    struct map modules, functions, frame_lists, addresses, locations, stacks;
};

/* Returns, by stack of `source`, its index in `target`. The caller frees the result. */
uint32_t *merge_code(struct profile *target, struct code_index *index,
                     const struct profile *source);
void code_index_free(struct code_index *index);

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
    process->allocator = copy_text(target, source, process->allocator);
}

static inline void copy_warning(struct profile *target, const struct profile *source, string_id id)
{
    profile_warn_of_gaps(target, profile_gaps_of(source, id), "%s", profile_text(source, id));
}
