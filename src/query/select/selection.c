#include "query/select/selection.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/suggestion.h"
#include "profile/aliases/aliases.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The search for processes or threads by id or name. */
struct search {
    const char *wanted; /* NULL: all */
    struct suggestion suggestion;
    bool found;
    struct listing names, ids;
};

static bool consider(struct search *search, uint32_t id, const char *name)
{
    if (!search->wanted)
        return true;
    char number[16];
    snprintf(number, sizeof number, "%u", id);
    search->suggestion.typed = search->wanted;
    suggestion_consider(&search->suggestion, name);
    listing_add(&search->names, name);
    listing_add(&search->ids, number);
    bool matches = strcmp(search->wanted, number) == 0 || strcmp(search->wanted, name) == 0;
    search->found |= matches;
    return matches;
}

static bool conclude(const struct search *search, const char *kind, struct error *error)
{
    return !search->wanted || search->found ||
           FAIL(error, "no %s '%s'%s names: %s; ids: %s", kind, search->wanted,
                hint_of(search->suggestion.best).text, listing_finish(&search->names),
                listing_finish(&search->ids));
}

/* The list is like "3,5-9". */
static bool select_images(struct query *query, const char *list, struct error *error)
{
    size_t count = query->profile->processes.count;
    for (char *end = NULL; !end || *end; list = end + 1) {
        unsigned long first = strtoul(list, &end, 10), last = first;
        if (*end == '-')
            last = strtoul(end + 1, &end, 10);
        if (!isdigit((unsigned char)*list) || (*end && *end != ',') || first > last ||
            last >= count)
            return FAIL(error,
                        "no process '%s'; give numbers of images below %zu, as in "
                        "image:0,2-5; 'cairn report --json' has them",
                        query->options.process, count);
        while (first <= last)
            query->process_selected[first++] = true;
    }
    return true;
}

static bool select_processes(struct query *query, struct error *error)
{
    const struct profile *profile = query->profile;
    if (query_lists_images(query))
        return select_images(query, query->options.process + strlen(IMAGES_PREFIX), error);
    struct search search = {.wanted = query->options.process};
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        query->process_selected[i] =
            consider(&search, process->pid, profile_text(profile, process->name));
        const char *label = process_label(profile, process);
        if (search.wanted)
            suggestion_consider(&search.suggestion, label);
        if (search.wanted && strcmp(search.wanted, label) == 0)
            search.found = query->process_selected[i] = true;
    }
    return conclude(&search, "process", error);
}

static bool select_threads(struct query *query, struct error *error)
{
    const struct profile *profile = query->profile;
    struct search search = {.wanted = query->options.thread};
    bool *selected = query->thread_selected = xcalloc(profile->threads.count, sizeof *selected);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        selected[i] = query->process_selected[thread->process] &&
                      consider(&search, thread->tid, profile_text(profile, thread->name));
    }
    for (size_t row = 0; row < profile->rows.count; row++)
        query->row_selected[row] = selected[profile->rows.items[row].thread];
    return conclude(&search, "thread", error);
}

/* Keeps the rows whose stacks do, or do not, pass through a frame that matches. */
static bool select_stacks(struct query *query, const char *pattern, bool keep_matches,
                          struct error *error)
{
    const struct profile *profile = query->profile;
    bool *frames = xcalloc(profile->frames.count, sizeof *frames);
    bool ok = pattern_match_frames(profile, pattern, frames, error);
    bool *stacks = stacks_through_frames(profile, frames);
    for (size_t row = 0; row < profile->rows.count; row++)
        query->row_selected[row] &= stacks[profile->rows.items[row].stack] == keep_matches;
    for (size_t i = 0; i < profile->holdings.count; i++)
        query->holding_selected[i] &= stacks[profile->holdings.items[i].stack] == keep_matches;
    free(stacks);
    free(frames);
    return ok;
}

static bool apply_filter(struct query *query, const char *filter, bool keep_matches,
                         struct error *error)
{
    pattern_list patterns = patterns_split(filter);
    bool ok = true;
    VEC_EACH (pattern, patterns)
        ok = ok && select_stacks(query, *pattern, keep_matches, error);
    patterns_free(&patterns);
    return ok;
}

static void find_row_runs(struct query *query)
{
    const struct profile *profile = query->profile;
    const bool *selected = query->row_selected;
    for (size_t first = 0, end; first < profile->rows.count; first = end) {
        end = first + 1;
        if (!selected[first])
            continue;
        uint32_t process = row_process(profile, first);
        while (end < profile->rows.count && selected[end] && row_process(profile, end) == process)
            end++;
        VEC_PUSH(query->row_runs, (struct row_run){first, end - first, process});
    }
}

bool select_rows(struct query *query, struct error *error)
{
    query->process_selected = xcalloc(query->profile->processes.count, sizeof(bool));
    query->row_selected = xcalloc(query->profile->rows.count, sizeof(bool));
    query->holding_selected = xcalloc(query->profile->holdings.count, sizeof(bool));
    memset(query->holding_selected, true, query->profile->holdings.count * sizeof(bool));
    bool ok = select_processes(query, error) && select_threads(query, error) &&
              apply_filter(query, query->options.focus, true, error) &&
              apply_filter(query, query->options.ignore, false, error);
    find_row_runs(query);
    return ok;
}

void select_nothing(struct query *query)
{
    const struct profile *profile = query->profile;
    memset(query->process_selected, 0, profile->processes.count * sizeof(bool));
    memset(query->holding_selected, 0, profile->holdings.count * sizeof(bool));
    query->selects_nothing = true;
    memset(query->thread_selected, 0, profile->threads.count * sizeof(bool));
    memset(query->row_selected, 0, profile->rows.count * sizeof(bool));
    query->row_runs.count = 0;
}
