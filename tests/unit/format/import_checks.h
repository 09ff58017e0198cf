/* For the tests of importers. */
#pragma once

#include "format/import_samples.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static inline struct profile must_import(struct sample_file file)
{
    struct profile profile;
    struct error error;
    if (!import_file(&profile, file, &error))
        fail_msg("%s", error.message);
    return profile;
}

static inline void print_stack(const struct profile *profile, uint32_t index, FILE *stream)
{
    if (!index)
        return;
    const struct profile_stack *stack = &profile->stacks.items[index];
    const struct profile_location *location = &profile->locations.items[stack->location];
    print_stack(profile, stack->parent, stream);
    for (uint32_t i = location->frame_count; i--;) {
        const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
        fputs(profile_text(profile, profile->functions.items[frame->function].name), stream);
        fprintf(stream, frame->line ? ":%u " : " ", frame->line);
    }
}

static inline void assert_stacks(const struct profile *profile, const char *metric,
                                 const char *expected)
{
    const struct profile_column *column = profile_find_column(profile, metric);
    assert_non_null(column);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (column->values[row]) {
            print_stack(profile, profile->rows.items[row].stack, stream);
            fprintf(stream, "%" PRId64 "\n", column->values[row]);
        }
    }
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
}

static inline struct profile must_import_text(const char *text)
{
    return must_import((struct sample_file){text, strlen(text)});
}
