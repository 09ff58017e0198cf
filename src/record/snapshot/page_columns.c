/* Turns the counts of pages into a profile's columns. */
#include "record/snapshot/parts.h"

#include <sys/param.h>

enum { RESIDENT, PINNED, PINNED_ALONE, PAGE_COLUMNS };

/* Adds a column at its first use. */
static int64_t *column_values(struct profile *profile, const char *name)
{
    const struct profile_column *column = profile_find_column(profile, name);
    return column ? column->values : profile_add_column(profile, name, PROFILE_UNIT_BYTES);
}

static void add_shares(int64_t *values, const page_shares *shares, size_t first_row, int column)
{
    VEC_EACH (share, *shares) {
        uint64_t figures[PAGE_COLUMNS] = {share->resident, share->pinned, share->pinned_alone};
        values[first_row + share->site] += (int64_t)figures[column];
    }
}

static void add_account(struct profile *profile, const struct profile_account *account,
                        const page_shares *shares, size_t first_row)
{
    const char *const names[PAGE_COLUMNS] = {METRIC_RESIDENT, METRIC_PINNED, COLUMN_PINNED_ALONE};
    for (int column = 0; column < (account->breakdown.is_split ? PAGE_COLUMNS : PINNED); column++) {
        char *name = moment_column_name(account->moment, names[column]);
        add_shares(column_values(profile, name), shares, first_row, column);
        free(name);
        if (column != PINNED_ALONE &&
            profile_main_account(profile, account->process, metric_named(names[column])->id) ==
                account)
            add_shares(column_values(profile, names[column]), shares, first_row, column);
    }
}

/* Of the tallies in one row, that which the row's accounts are of. */
static bool has_rows_pages(const struct profile *profile, const struct part *part)
{
    return part->source == SOURCE_AGENT &&
           (profile->processes.items[part->process].count == 1 || part->tally->pages_max_rss);
}

void page_columns_add(const part_list *parts, struct profile *profile)
{
    size_t first_row = 0;
    VEC_EACH (part, *parts) {
        for (enum page_moment moment = 0; has_rows_pages(profile, part) && moment < PAGE_MOMENTS;
             moment++) {
            const struct profile_account *account =
                profile_find_account(profile, part->process, moment);
            if (account)
                add_account(profile, account, &part->tally->pages[moment], first_row);
        }
        first_row += part->tally->sites.count + part->tally->time_sites.count;
    }
}
