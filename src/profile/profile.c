#include "profile/profile.h"

#include "base/map.h"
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

const struct profile_account *profile_find_account(const struct profile *profile, uint32_t process,
                                                   enum page_moment moment)
{
    uint64_t wanted = map_pair(process, moment);
    for (size_t low = 0, high = profile->accounts.count; low < high;) {
        const struct profile_account *middle = &profile->accounts.items[(low + high) / 2];
        uint64_t key = map_pair(middle->process, middle->moment);
        if (key == wanted)
            return middle;
        if (key < wanted)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return NULL;
}

const struct profile_account *profile_main_account(const struct profile *profile, uint32_t process,
                                                   enum metric_id metric)
{
    bool is_running = profile->processes.items[process].ending == PROFILE_ENDING_RUNNING;
    const struct profile_account *best = NULL;
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++) {
        const struct profile_account *account = profile_find_account(profile, process, moment);
        if (!account || (metric == METRIC_ID_PINNED && !account->breakdown.is_split))
            continue;
        if (!best || (is_running && moment == PAGES_AT_END) ||
            (metric == METRIC_ID_PINNED &&
             account->breakdown.pinned > best->breakdown.pinned + best->breakdown.pinned / 8))
            best = account;
    }
    return best;
}

char *moment_column_name(enum page_moment moment, const char *metric)
{
    static const char *const names[PAGE_MOMENTS] = {"peak", "fall", "end"};
    return xasprintf(MOMENT_PREFIX "%s:%s", names[moment], metric);
}
