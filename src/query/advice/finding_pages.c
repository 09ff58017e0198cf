/* Free memory that is still resident, and what would return it. */
#include "base/memory.h"
#include "base/text.h"
#include "query/advice/finding_rules.h"

#include <sys/param.h>

#define MIN_BYTES (16 * MIB)
#define MIN_SHARE_OF_RSS 0.25
#define MIN_SHARE_OF_RUN \
    0.04 /* a level is counted again each time that it has lasted twice as long */
#define MIN_SHARE_ALONE 0.9

/* NULL for an allocator that has none, or that Cairn does not know. */
static const char *find_release_call(const char *allocator)
{
    static const char *const calls[][2] = {
        {"glibc", "malloc_trim(0)"},
        {"jemalloc", "mallctl(\"arena.4096.purge\", 0, 0, 0, 0)"},
        {"tcmalloc", "MallocExtension_ReleaseFreeMemory()"},
        /* Older versions of mi_collect leave the free pages of segments that are in use. */
        {"mimalloc", "MIMALLOC_PURGE_DELAY=0 (before 2.1, MIMALLOC_DECOMMIT_DELAY=0)"},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (text_starts_with(allocator, calls[i][0]))
            return calls[i][1];
    return NULL;
}

/* tcmalloc's call leaves the blocks in a thread's cache, which holds up to 4 MiB. */
static int64_t less_caches(const struct finding_search *search, const struct finding *finding,
                           int64_t gain)
{
    const char *allocator = profile_text(search->query->profile, finding->process->allocator);
    return text_starts_with(allocator, "tcmalloc") ? gain - MIN(2 * MIB, gain / 8) : gain;
}

static bool is_large(uint64_t bytes, const struct profile_breakdown *breakdown)
{
    return bytes >= MIN_BYTES &&
           share_of((int64_t)bytes, (int64_t)breakdown->rss) >= MIN_SHARE_OF_RSS;
}

static uint64_t free_bytes(const struct profile_account *account)
{
    return account ? account->breakdown.pinned + account->breakdown.returnable : 0;
}

static const struct profile_account *find_split(const struct profile *profile, uint32_t process,
                                                enum page_moment moment)
{
    const struct profile_account *account = profile_find_account(profile, process, moment);
    return account && account->breakdown.is_split ? account : NULL;
}

/* What a process keeps as it exits, or just for a moment, is worth no change. */
static const struct profile_account *choose_account(const struct profile *profile, uint32_t index)
{
    const struct profile_process *process = &profile->processes.items[index];
    const struct profile_account *now = find_split(profile, index, PAGES_AT_END);
    if (now && process->ending == PROFILE_ENDING_RUNNING)
        return now;
    const struct profile_account *fall = find_split(profile, index, PAGES_AFTER_FALL);
    const struct profile_account *peak = find_split(profile, index, PAGES_AT_PEAK);
    double life_ns = (double)(process->end_ns - process->start_ns);
    if (fall && (double)fall->level_ns >= MIN_SHARE_OF_RUN * life_ns &&
        free_bytes(fall) >= free_bytes(peak))
        return fall;
    return peak && is_large(free_bytes(peak), &peak->breakdown) ? peak : NULL;
}

/* By row; 0 outside the account's process. The caller frees it. */
static int64_t *values_of(const struct profile *profile, const struct profile_account *account,
                          const char *metric)
{
    char *name = moment_column_name(account->moment, metric);
    const struct profile_column *column = profile_find_column(profile, name);
    free(name);
    int64_t *values = xcalloc(profile->rows.count, sizeof *values);
    for (size_t row = 0; column && row < profile->rows.count; row++)
        if (column->values[row] && row_process(profile, row) == account->process)
            values[row] = column->values[row];
    return values;
}

static line_sums sum_by_line(struct finding_search *search, const struct profile_account *account,
                             const char *metric)
{
    int64_t *values = values_of(search->query->profile, account, metric);
    line_sums sums = finding_sum(search, values, values);
    free(values);
    return sums;
}

static bool report_pinned(struct finding_search *search, struct finding finding)
{
    const struct profile_breakdown *breakdown = &finding.account->breakdown;
    line_sums pinned = sum_by_line(search, finding.account, METRIC_PINNED);
    line_sums alone = sum_by_line(search, finding.account, COLUMN_PINNED_ALONE);
    line_sums resident = sum_by_line(search, finding.account, METRIC_RESIDENT);
    size_t line = 0;
    for (size_t i = 0; i < pinned.count; i++)
        line = pinned.items[i] > pinned.items[line] ? i : line;
    finding.kind = FINDING_PINNED;
    finding.bytes = sum_at(&pinned, line);
    finding.count = (int64_t)breakdown->pinned;
    finding.heap = sum_at(&resident, line);
    /* Moving one line frees no page on which another has blocks too. */
    bool is_alone = share_of(sum_at(&alone, line), finding.bytes) >= MIN_SHARE_ALONE &&
                    finding.bytes >= finding.count / 2;
    finding.remedy = is_alone ? REMEDY_MOVE_LINE : REMEDY_MOVE_ALL;
    finding.gain = (is_alone ? MIN(sum_at(&alone, line), finding.count) : finding.count) +
                   (int64_t)(breakdown->returnable - breakdown->arena_tops);
    finding.gain = less_caches(search, &finding, finding.gain);
    if (finding.bytes > 0)
        finding_report(search, line, finding);
    VEC_FREE(resident);
    VEC_FREE(alone);
    VEC_FREE(pinned);
    return finding.bytes > 0;
}

static bool report_returnable(struct finding_search *search, struct finding finding)
{
    const struct profile *profile = search->query->profile;
    const struct profile_breakdown *breakdown = &finding.account->breakdown;
    const struct profile_column *peak = metric_find_per_process(profile, NULL, METRIC_PEAK);
    int64_t *freed = values_of(profile, finding.account, METRIC_RESIDENT);
    for (size_t row = 0; row < profile->rows.count; row++)
        freed[row] = row_process(profile, row) == finding.account->process
                         ? MAX(0, column_value(peak, row) - freed[row])
                         : 0;
    finding.kind = FINDING_RETAINED;
    finding.bytes = (int64_t)breakdown->allocator;
    finding.heap = (int64_t)breakdown->heap_asked;
    bool needs_one_arena = breakdown->arena_tops > breakdown->returnable / 4;
    finding.remedy = !finding.release_call ? REMEDY_NONE
                     : needs_one_arena     ? REMEDY_ONE_ARENA
                                           : REMEDY_RELEASE;
    finding.gain = (int64_t)(breakdown->returnable - (needs_one_arena ? 0 : breakdown->arena_tops));
    finding.gain = less_caches(search, &finding, finding.gain);
    bool is_found = report_largest(search, freed, &finding, &finding.count);
    free(freed);
    return is_found;
}

bool find_free_pages(struct finding_search *search, const struct profile_process *process,
                     int64_t most_rss, bool *is_reported)
{
    const struct profile *profile = search->query->profile;
    const struct profile_account *account =
        choose_account(profile, (uint32_t)(process - profile->processes.items));
    /* The rows of a merged profile are sums, and its accounts are not. */
    if (!account || (process->count > 1 && !profile->points.count))
        return false;
    const struct profile_breakdown *breakdown = &account->breakdown;
    struct finding finding = {.process = process,
                              .whole = (int64_t)breakdown->rss,
                              .ns = breakdown->time_ns,
                              .release_call =
                                  find_release_call(profile_text(profile, process->allocator)),
                              .account = account};
    finding.weight = share_of((int64_t)breakdown->pinned, most_rss);
    if (is_large(breakdown->pinned, breakdown))
        *is_reported |= report_pinned(search, finding);
    finding.weight = share_of((int64_t)breakdown->returnable, most_rss);
    if (is_large(breakdown->returnable, breakdown))
        *is_reported |= report_returnable(search, finding);
    return true;
}
