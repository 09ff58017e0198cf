#include "record/collector/recording.h"

#include "base/memory.h"
#include "naming/callees.h"
#include "profile/aliases/aliases.h"
#include "profile/packed_changes.h"

#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#define NAMING_PATIENCE_NS 2000000000u

enum { REST_PER_COST = 3, LONGEST_REST_NS = 1000000000 };

void snapshot_complete(struct snapshot *snapshot, struct symbolizer *symbolizer,
                       char *const *command)
{
    struct profile *profile = &snapshot->profile;
    for (; *command; command++)
        VEC_PUSH(profile->command, string_table_add(&profile->strings, *command));
    if (!symbolizer_wait(symbolizer, snapshot->location_count, 0))
        notes_add(&profile->notes, NOTE_NAMES_PENDING,
                  "Some functions have no names: their symbols were still being read. 'cairn "
                  "symbolize FILE' adds them.");
    symbolizer_fill(symbolizer, snapshot->location_count, profile);
    callees_add(profile);
    if (!snapshot->stays_packed)
        profile_unpack_changes(profile, PROFILE_WHOLE);
    profile_find_aliases(profile);
}

void recording_complete(const struct recording *recording, struct snapshot *snapshot,
                        uint64_t patience_ns)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for symbolizer_fill */
    struct symbolizer *symbolizer = collector_symbolizer(recording->collector);
    symbolizer_wait(symbolizer, snapshot->location_count, patience_ns);
    pthread_mutex_lock(&lock);
    snapshot_complete(snapshot, symbolizer, recording->command);
    pthread_mutex_unlock(&lock);
    if (recording->held_ns)
        notes_add(&snapshot->profile.notes, NOTE_PROGRAM_STOPPED,
                  "A debugger kept the program stopped for about %.1f s. That counts in "
                  "durations, lifetimes, spacetime and wall time, but not in CPU time.",
                  (double)recording->held_ns / 1e9);
}

void recording_report_failed_save(struct recording *recording, const struct error *error)
{
    if (atomic_exchange(&recording->has_failed_to_save, true))
        return;
    char *message = xasprintf("%s. The program runs on, and Cairn keeps trying without further "
                              "messages; the next file that it saves has what this one lacks.",
                              error->message);
    recording->on_trouble(message);
    free(message);
}

void profile_set_running(struct profile *profile)
{
    profile->ending = PROFILE_ENDING_RUNNING;
    VEC_EACH (leaked, profile->columns) {
        const char *name = profile_text(profile, leaked->name);
        if (column_metric(name)->id != METRIC_ID_LEAKED)
            continue;
        const struct profile_column *live = profile_find_sibling(profile, name, METRIC_LIVE);
        for (size_t row = 0; live && row < profile->rows.count; row++)
            live->values[row] -= leaked->values[row];
    }
}

typedef void snapshot_taker(struct collector *collector, struct snapshot *snapshot);

/* The rings fill while the draining thread copies. However many ask, it then gets time to empty
 * them. */
static void take_paced(struct collector *collector, struct snapshot *snapshot, snapshot_taker *take,
                       struct error *scan_error)
{
    static uint64_t rested_ns;
    if (rested_ns)
        poll(NULL, 0, milliseconds_until(rested_ns));
    if (scan_error)
        collector_snapshot_with_holders(collector, snapshot, scan_error);
    else
        take(collector, snapshot);
    rested_ns = monotonic_ns() + MIN(REST_PER_COST * snapshot->copying_ns, LONGEST_REST_NS);
}

static void take_profile(const struct recording *recording, struct profile *profile,
                         snapshot_taker *take, struct error *scan_error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* one copy is made at a time */
    struct snapshot snapshot;
    pthread_mutex_lock(&lock);
    take_paced(recording->collector, &snapshot, take, scan_error);
    snapshot.stays_packed = true;
    recording_complete(recording, &snapshot, NAMING_PATIENCE_NS);
    pthread_mutex_unlock(&lock);
    *profile = snapshot.profile;
    profile_set_running(profile);
}

void recording_snapshot_for_file(const struct recording *recording, struct profile *profile)
{
    take_profile(recording, profile, collector_snapshot, NULL);
}

void recording_snapshot(const struct recording *recording, struct profile *profile)
{
    take_profile(recording, profile, collector_snapshot, NULL);
    profile_unpack_changes(profile, PROFILE_WHOLE);
}

bool recording_snapshot_with_holders(const struct recording *recording, struct profile *profile,
                                     struct error *error)
{
    take_profile(recording, profile, collector_snapshot_with_pages, error);
    return !*error->message;
}

void recording_snapshot_to_keep(const struct recording *recording, struct profile *profile)
{
    struct error noted_anyway;
    take_profile(recording, profile, collector_snapshot_with_pages,
                 collector_finds_holders(recording->collector) ? &noted_anyway : NULL);
}

void recording_end_interval(const struct recording *recording, struct profile *profile)
{
    take_profile(recording, profile, collector_end_interval, NULL);
}

void recording_release_snapshot(struct profile *profile)
{
    profile_free(profile);
    malloc_trim(0);
}
