/* Applies --mine: see struct my_code. */
#include "query/select/selection.h"

#include "base/memory.h"
#include "query/code/my_code.h"

/* By string; NULL without patterns. */
static bool *match_claims(const struct query *query, const char *filter, bool *ok,
                          struct error *error)
{
    if (!filter)
        return NULL;
    const struct profile *profile = query->profile;
    bool *matched = xcalloc(profile->strings.texts.count + 1, sizeof *matched);
    pattern_list patterns = patterns_split(filter);
    VEC_EACH (pattern, patterns)
        if (!pattern_match_code(profile, *pattern, matched) && *ok &&
            !query->options.mine.may_match_nothing)
            *ok = FAIL(error,
                       "no source file, module or function matches '%s'; 'cairn top --by file "
                       "--cum' and '--by module' list them",
                       *pattern);
    patterns_free(&patterns);
    return matched;
}

/* A count of calls belongs to the function that was called. Such rows have short stacks of their
 * own, so this affects no other. */
static void keep_counts_in_place(struct query *query)
{
    const struct profile *profile = query->profile;
    const struct profile_column *counts =
        profile->imported ? NULL : profile_find_column(profile, METRIC_CALLS);
    for (size_t row = 0; counts && row < profile->rows.count; row++) {
        uint32_t stack = profile->rows.items[row].stack;
        if (counts->values[row] && stack)
            query->mine.calls[profile->stacks.items[stack].parent] = (struct call){0};
    }
}

bool select_my_code(struct query *query, struct error *error)
{
    if (!query->options.mine.only)
        return true;
    const struct profile *profile = query->profile;
    bool ok = true;
    bool *mine = match_claims(query, query->options.mine.in, &ok, error);
    bool *not_mine = match_claims(query, query->options.mine.except, &ok, error);
    if (ok)
        query->mine.frames = find_my_frames(profile, query->plumbing, query->standard,
                                            (struct claims){mine, not_mine});
    free(not_mine);
    free(mine);
    if (!query->mine.frames)
        return ok;
    struct call *calls = query->mine.calls = xcalloc(profile->stacks.count, sizeof *calls);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++)
        calls[stack] = find_my_call(query, innermost_call(profile, stack));
    keep_counts_in_place(query);
    return true;
}

struct call find_my_call(const struct query *query, struct call call)
{
    uint32_t stack = call.stack;
    while (stack && call.stack == stack) {
        if (query->mine.frames[call.frame])
            return call;
        call = caller_of(query->profile, call);
    }
    return query->mine.calls[call.stack];
}

int64_t *foreign_part_of(const struct query *query, const struct metric *metric)
{
    if (!query->mine.frames)
        return NULL;
    int64_t *values = xcalloc(query->profile->rows.count, sizeof *values);
    for (size_t row = 0; row < query->profile->rows.count; row++) {
        struct call site = row_site(query, row);
        if (!site.stack || !query->mine.frames[site.frame])
            values[row] = metric->values[row];
    }
    return values;
}
