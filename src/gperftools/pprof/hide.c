/* pprof's --hide. */
#include "gperftools/pprof/report.h"

#include "base/memory.h"

/* Whether any frame is left. A location that loses all keeps them, and no stack has it any more. */
static bool hide_frames(struct profile *profile, struct profile_location *location,
                        const bool *hidden)
{
    struct profile_frame *frames = &profile->frames.items[location->first_frame];
    uint32_t kept = 0;
    for (uint32_t i = 0; i < location->frame_count; i++)
        if (!hidden[frames[i].function])
            frames[kept++] = frames[i];
    if (kept)
        location->frame_count = kept;
    return kept;
}

void sum_hide(struct sum *sum, const bool *hidden, const bool *row_selected)
{
    struct profile *profile = &sum->profile;
    bool *is_shown = xcalloc(profile->locations.count, sizeof *is_shown);
    for (size_t i = 0; i < profile->locations.count; i++)
        is_shown[i] = hide_frames(profile, &profile->locations.items[i], hidden);

    uint32_t *shown_as = xcalloc(profile->stacks.count, sizeof *shown_as);
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        struct profile_stack *stack = &profile->stacks.items[i];
        stack->parent = shown_as[stack->parent];
        shown_as[i] = is_shown[stack->location] ? i : stack->parent;
    }

    size_t kept = 0;
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = shown_as[profile->rows.items[row].stack];
        if (!stack || !row_selected[row])
            continue;
        VEC_EACH (column, profile->columns)
            column->values[kept] = column->values[row];
        profile->rows.items[kept++].stack = stack;
    }
    profile->rows.count = kept;
    free(shown_as);
    free(is_shown);
}
