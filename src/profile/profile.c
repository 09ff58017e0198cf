#include "profile/profile.h"

#include "base/memory.h"
#include "profile/packed_changes.h"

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
    packed_changes_free(profile->packed_changes);
    string_table_free(&profile->strings);
    VEC_FREE(profile->command);
    notes_free(&profile->notes);
    VEC_FREE(profile->columns);
    VEC_FREE(profile->histograms);
#define FREE_TABLE(name) VEC_FREE(profile->name);
    PROFILE_EACH_TABLE(FREE_TABLE)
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

const struct profile_column *profile_find_sibling(const struct profile *profile, const char *name,
                                                  const char *metric)
{
    char *wanted = xasprintf("%.*s%s", (int)(column_base_name(name) - name), name, metric);
    const struct profile_column *column = profile_find_column(profile, wanted);
    free(wanted);
    return column;
}

bool profile_is_attached(const struct profile *profile)
{
    VEC_EACH (process, profile->processes)
        if (process->attachment.first_rss_bytes)
            return true;
    return false;
}
