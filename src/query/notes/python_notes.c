#include "query/notes/notes.h"

#include "base/memory.h"
#include "query/code/origin.h"
#include "query/select/selection.h"

#include <sys/param.h>

/* Of the metric. So a build that runs a small script gets no advice. */
#define NOTABLE_SHARE 0.25

enum {
    FIRST_WITH_PERF = 12, /* the version's second number */
    /* Less is what the interpreter takes to start: two arenas, and the stack of frames. */
    NOTABLE_ARENA_BYTES = 3 << 20,
};

/* What the selected rows of one image show. */
struct python_use {
    bool is_python, has_scripts;
    int64_t arena_bytes;
};

/* By module, python_minor_version. NULL if none is Python. */
static int *find_versions(const struct profile *profile)
{
    int *versions = xcalloc(profile->modules.count, sizeof *versions);
    bool any = false;
    for (size_t i = 0; i < profile->modules.count; i++) {
        versions[i] = python_minor_version(profile_text(profile, profile->modules.items[i].path));
        any |= versions[i] >= 0;
    }
    if (any)
        return versions;
    free(versions);
    return NULL;
}

static int version_at(const int *versions, const struct profile_location *location)
{
    return location->module == PROFILE_NONE ? -1 : versions[location->module];
}

/* By stack, whether it passes through the interpreter, or else through a script. */
static bool *find_stacks(const struct profile *profile, const int *versions, bool of_scripts)
{
    bool *frames = xcalloc(profile->frames.count, sizeof *frames);
    VEC_EACH (location, profile->locations) {
        uint32_t function = profile->frames.items[location->first_frame].function;
        frames[location->first_frame] =
            of_scripts ? python_script_of(
                             profile_text(profile, profile->functions.items[function].name)) != NULL
                       : version_at(versions, location) >= 0;
    }
    bool *stacks = stacks_through_frames(profile, frames);
    free(frames);
    return stacks;
}

/* By image. Small objects are in arenas that the interpreter maps for itself. */
static struct python_use *find_uses(const struct query *query, const int *versions)
{
    const struct profile *profile = query->profile;
    struct python_use *uses = xcalloc(profile->processes.count, sizeof *uses);
    bool *interpreted = find_stacks(profile, versions, false);
    bool *named = find_stacks(profile, versions, true);
    const struct profile_column *mapped = metric_find_per_process(profile, NULL, METRIC_MAPPED);
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = profile->rows.items[row].stack;
        struct python_use *use = &uses[row_process(profile, row)];
        use->is_python |= interpreted[stack];
        use->has_scripts |= named[stack];
        if (stack && version_at(versions, stack_location(profile, stack)) >= 0)
            use->arena_bytes += column_value(mapped, row);
    }
    free(named);
    free(interpreted);
    return uses;
}

static void note_functions(struct notes *notes, const struct profile *profile, const int *versions)
{
    int newest = 0;
    for (size_t i = 0; i < profile->modules.count; i++)
        newest = MAX(newest, versions[i]);
    if (newest && newest < FIRST_WITH_PERF)
        notes_add(notes, NOTE_NAMES_MISSING,
                  "Python functions have no names, and Python 3.%d cannot give them. Run 3.%d or "
                  "later with `-X perf`; --mine then shows your scripts alone.",
                  newest, FIRST_WITH_PERF);
    else
        notes_add(notes, NOTE_NAMES_MISSING,
                  "Python functions have no names. Run python with `-X perf`, or set "
                  "PYTHONPERFSUPPORT=1; --mine then shows your scripts alone.");
}

void note_python(struct notes *notes, const struct query *query)
{
    const struct profile *profile = query->profile;
    int *versions = profile->imported || query->options.pool ? NULL : find_versions(profile);
    if (!versions)
        return;
    struct python_use *uses = find_uses(query, versions);
    int64_t *costs = rows_sum_by_process(profile, query->metric.values);
    int64_t cost = 0, nameless = 0, arena_bytes = 0;
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (!uses[i].is_python || !query->process_selected[i])
            continue;
        cost += costs[i];
        nameless += uses[i].has_scripts ? 0 : costs[i];
        arena_bytes = MAX(arena_bytes, uses[i].arena_bytes);
    }
    if (share_of(nameless, query->metric.total) >= NOTABLE_SHARE)
        note_functions(notes, profile, versions);
    if (share_of(cost, query->metric.total) >= NOTABLE_SHARE &&
        arena_bytes >= NOTABLE_ARENA_BYTES && column_gap(query->metric.name) == GAP_HEAP)
        notes_add(notes, NOTE_UNSEEN_OBJECTS,
                  "Python keeps objects of up to 512 bytes outside the heap, here in %.0f MiB of "
                  "its own mmaps. Set PYTHONMALLOC=malloc to see each of them.",
                  (double)arena_bytes / (1 << 20));
    free(costs);
    free(uses);
    free(versions);
}
