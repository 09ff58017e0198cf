/* What makes two profiles hard to compare. */
#include "query/diff/diff.h"

#include "base/listing.h"
#include "query/select/interval.h"

#include <string.h>

static void note_missing_metrics(struct notes *notes, const struct query queries[SIDES])
{
    EACH_SIDE (side) {
        const struct profile *own = queries[side].profile;
        struct listing names = {0};
        VEC_EACH (column, own->columns) {
            const char *name = profile_text(own, column->name);
            if (!strchr(name, ':') && metric_named(name)->family != FAMILY_SCAN &&
                metric_named(name)->family != FAMILY_PAGES &&
                !profile_find_column(queries[!side].profile, name))
                listing_add(&names, name);
        }
        if (names.length)
            notes_add(notes, NOTE_COMPARISON,
                      "They were recorded differently: only the %s profile has %s.",
                      side_name(side), listing_finish(&names));
    }
}

static const char *source_name(const struct profile *profile)
{
    return profile->cpu_source == PROFILE_CPU_PERF ? "perf events" : "timers";
}

static void note_sampling(struct notes *notes, const struct profile *old, const struct profile *new)
{
    if (!old->cpu_source || !new->cpu_source)
        return;
    if (old->cpu_source != new->cpu_source)
        notes_add(notes, NOTE_COMPARISON,
                  "The old profile was sampled by %s and the new one by %s, "
                  "which place time in the kernel differently.",
                  source_name(old), source_name(new));
    if (old->cpu_hz != new->cpu_hz)
        notes_add(notes, NOTE_COMPARISON,
                  "The old profile was sampled at %u Hz and the new one at "
                  "%u Hz. Times compare; counts of samples do not.",
                  old->cpu_hz, new->cpu_hz);
}

static void note_allocators(struct notes *notes, const struct query queries[SIDES])
{
    struct listing names[SIDES] = {0};
    EACH_SIDE (side)
        VEC_EACH (process, queries[side].profile->processes) {
            const char *name = profile_text(queries[side].profile, process->allocator);
            if (strcmp(name, "unknown") != 0) /* as in a foreign profile */
                listing_add(&names[side], name);
        }
    const char *old = listing_finish(&names[SIDE_OLD]), *new = listing_finish(&names[SIDE_NEW]);
    if (names[SIDE_OLD].length && names[SIDE_NEW].length && strcmp(old, new) != 0)
        notes_add(notes, NOTE_COMPARISON, "The old run allocated with %s and the new one with %s.",
                  old, new);
}

static void note_endings(struct notes *notes, const struct query queries[SIDES])
{
    const struct profile *old = queries[SIDE_OLD].profile, *new = queries[SIDE_NEW].profile;
    if (are_intervals_of_one_run(old, new)) {
        if (old->start_unix_ns > new->start_unix_ns)
            notes_add(notes, NOTE_COMPARISON,
                      "These are intervals of one run, and the one given as "
                      "old is the later.");
        return;
    }
    if (is_one_run(old, new)) {
        if (old->duration_ns > new->duration_ns)
            notes_add(notes, NOTE_COMPARISON,
                      "These are snapshots of one run, and the one given as "
                      "old is the later.");
        if (queries[SIDE_NEW].metric.at_instant && old->duration_ns != new->duration_ns)
            notes_add(notes, NOTE_COMPARISON,
                      "These are snapshots of one run: --metric live shows "
                      "what it gained between them.");
        return;
    }
    EACH_SIDE (side) {
        const struct profile *own = queries[side].profile, *other = queries[!side].profile;
        if (own->ending == other->ending && own->status == other->status)
            continue;
        const char *how = own->ending == PROFILE_ENDING_RUNNING  ? "had not ended"
                          : own->ending == PROFILE_ENDING_SIGNAL ? "was killed by a signal"
                          : own->status                          ? "exited with a failure"
                                                                 : NULL;
        if (how)
            notes_add(notes, NOTE_COMPARISON, "The %s run %s, so it may have done less work.",
                      side_name(side), how);
    }
}

static bool selects_any_row(const struct query *query)
{
    return memchr(query->row_selected, true, query->profile->rows.count);
}

/* A quotation is about the text that it quotes, and about that note's own subjects. */
static void quote(struct notes *notes, const char *prefix, const struct note *note)
{
    note_add_subject(notes_add_copy(notes, note, prefix), note->text)->kind = NOTE_QUOTATION;
}

static void add_own_notes(struct notes *notes, const struct query queries[SIDES])
{
    struct notes own[SIDES] = {0};
    EACH_SIDE (side) {
        if (query_is_filtered(&queries[side]) && !selects_any_row(&queries[side]))
            notes_add(notes, NOTE_COMPARISON, "The filters match nothing in the %s profile.",
                      side_name(side));
        else
            own[side] = notes_collect(&queries[side]);
    }
    EACH_SIDE (side) {
        VEC_EACH (note, own[side]) {
            const struct note *like = notes_find_like(&own[!side], note);
            if (!like || (note->kind == NOTE_INTERVAL && !note->is_from_merge))
                quote(notes,
                      side == SIDE_OLD ? "In the old profile: " : "In the new profile: ", note);
            else if (side == SIDE_NEW)
                quote(notes,
                      strcmp(like->text, note->text) ? "In both, with the new one's figures: " : "",
                      note);
        }
    }
    EACH_SIDE (side)
        notes_free(&own[side]);
}

struct notes diff_notes_collect(const struct query queries[SIDES])
{
    struct notes notes = {0};
    note_missing_metrics(&notes, queries);
    if (metric_is_sampled(queries[SIDE_NEW].metric.name))
        note_sampling(&notes, queries[SIDE_OLD].profile, queries[SIDE_NEW].profile);
    bool has_dropped = false;
    EACH_SIDE (side)
        has_dropped |= queries[side].metric.id == METRIC_ID_CALLS &&
                       queries[side].metric.total != query_total(&queries[side], METRIC_CALLS);
    if (has_dropped)
        notes_add(&notes, NOTE_COMPARISON,
                  "A function that one profile could not count is left out of the other too.");
    note_allocators(&notes, queries);
    note_endings(&notes, queries);
    add_own_notes(&notes, queries);
    return notes;
}
