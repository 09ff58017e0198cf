#include "profile/profile.h"

#include "base/memory.h"

#include <string.h>

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    string_table_add(&profile->strings, "");
    VEC_PUSH(profile->stacks, (struct profile_stack){PROFILE_NONE, PROFILE_NONE});
}

void profile_free(struct profile *profile)
{
    VEC_EACH (column, profile->columns) {
        free(column->values);
        free(column->changes);
    }
    VEC_EACH (histogram, profile->histograms) {
        VEC_FREE(histogram->limits);
        VEC_FREE(histogram->cells);
    }
    string_table_free(&profile->strings);
    VEC_FREE(profile->command);
    VEC_FREE(profile->warnings);
    map_free(&profile->warning_gaps);
    VEC_FREE(profile->modules);
    VEC_FREE(profile->functions);
    VEC_FREE(profile->frames);
    VEC_FREE(profile->locations);
    VEC_FREE(profile->stacks);
    VEC_FREE(profile->processes);
    VEC_FREE(profile->threads);
    VEC_FREE(profile->rows);
    VEC_FREE(profile->columns);
    VEC_FREE(profile->histograms);
    VEC_FREE(profile->points);
    VEC_FREE(profile->changes);
    VEC_FREE(profile->sightings);
    VEC_FREE(profile->marks);
    VEC_FREE(profile->readings);
}

int64_t *profile_add_column(struct profile *profile, const char *name, enum profile_unit unit)
{
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    VEC_PUSH(profile->columns, (struct profile_column){string_table_add(&profile->strings, name),
                                                       unit, .values = values});
    return values;
}

int64_t *profile_add_history(struct profile *profile, const char *name,
                             enum profile_history history)
{
    struct profile_column *column = (struct profile_column *)profile_find_column(profile, name);
    column->history = history;
    return column->changes = xcalloc(profile->changes.count, sizeof *column->changes);
}

const struct profile_column *profile_find_column(const struct profile *profile, const char *name)
{
    VEC_EACH (column, profile->columns)
        if (strcmp(profile_text(profile, column->name), name) == 0)
            return column;
    return NULL;
}

void profile_warn_of_gaps(struct profile *profile, uint32_t gaps, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    string_id warning = string_table_add(&profile->strings, text);
    VEC_PUSH(profile->warnings, warning);
    profile_set_gaps(profile, warning, gaps);
    free(text);
}
