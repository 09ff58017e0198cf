#include "record/ongoing.h"

#include "base/memory.h"

#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#define NAMING_PATIENCE_NS 2000000000u

enum { REST_PER_COST = 3, LONGEST_REST_NS = 1000000000 };

void snapshot_complete(struct snapshot *snapshot, struct namer *namer, char *const *command)
{
    struct profile *profile = &snapshot->profile;
    for (; *command; command++)
        VEC_PUSH(profile->command, string_table_add(&profile->strings, *command));
    if (!namer_wait(namer, snapshot->location_count, 0))
        profile_warn(profile, "Some functions have no names: their symbols were still being read.");
    namer_fill(namer, snapshot->location_count, profile);
}

void ongoing_complete(const struct ongoing *ongoing, struct snapshot *snapshot)
{
    snapshot_complete(snapshot, collector_namer(ongoing->collector), ongoing->command);
    if (ongoing->held_ns)
        profile_warn(&snapshot->profile,
                     "A debugger kept the program stopped for about %.1f s. That counts in "
                     "durations, lifetimes, spacetime and wall time, but not in CPU time.",
                     (double)ongoing->held_ns / 1e9);
}

void ongoing_tell_of_failed_save(struct ongoing *ongoing, const struct error *error)
{
    if (atomic_exchange(&ongoing->has_failed_to_save, true))
        return;
    char *message = xasprintf("%s. The program runs on, and Cairn keeps trying without further "
                              "messages; the next file that it saves has what this one lacks.",
                              error->message);
    ongoing->on_trouble(message);
    free(message);
}

void profile_set_running(struct profile *profile)
{
    profile->ending = PROFILE_ENDING_RUNNING;
    VEC_EACH (leaked, profile->columns) {
        const char *name = profile_text(profile, leaked->name), *colon = strrchr(name, ':');
        int prefix = colon ? (int)(colon + 1 - name) : 0; /* a pool's */
        if (strcmp(name + prefix, METRIC_LEAKED) != 0)
            continue;
        char *live_name = xasprintf("%.*s" METRIC_LIVE, prefix, name);
        const struct profile_column *live = profile_find_column(profile, live_name);
        for (size_t row = 0; live && row < profile->rows.count; row++)
            live->values[row] -= leaked->values[row];
        free(live_name);
    }
}

/* The rings fill while the draining thread copies. However many ask, it then gets time to empty
 * them. */
static void take_paced(struct collector *collector, struct snapshot *snapshot)
{
    static uint64_t rested_ns;
    if (rested_ns)
        poll(NULL, 0, milliseconds_until(rested_ns));
    uint64_t start_ns = monotonic_ns();
    collector_snapshot(collector, snapshot);
    uint64_t end_ns = monotonic_ns();
    rested_ns = end_ns + MIN(REST_PER_COST * (end_ns - start_ns), LONGEST_REST_NS);
}

void ongoing_profile(const struct ongoing *ongoing, struct profile *profile)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* namer_fill takes one at a time */
    struct snapshot snapshot;
    pthread_mutex_lock(&lock);
    take_paced(ongoing->collector, &snapshot);
    namer_wait(collector_namer(ongoing->collector), snapshot.location_count, NAMING_PATIENCE_NS);
    ongoing_complete(ongoing, &snapshot);
    pthread_mutex_unlock(&lock);
    *profile = snapshot.profile;
    profile_set_running(profile);
}

void ongoing_release(struct profile *profile)
{
    profile_free(profile);
    malloc_trim(0);
}
