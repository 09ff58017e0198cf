#include "record/ongoing.h"

#include "base/memory.h"

#include <string.h>

#define NAMING_PATIENCE_NS 2000000000u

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

/* A finished profile's "live" includes what processes left as they ended. Nobody holds that now. */
static void keep_only_held(struct profile *profile)
{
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

void ongoing_profile(const struct ongoing *ongoing, struct profile *profile)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* namer_fill takes one at a time */
    struct snapshot snapshot;
    pthread_mutex_lock(&lock);
    collector_snapshot(ongoing->collector, &snapshot);
    namer_wait(collector_namer(ongoing->collector), snapshot.location_count, NAMING_PATIENCE_NS);
    ongoing_complete(ongoing, &snapshot);
    pthread_mutex_unlock(&lock);
    *profile = snapshot.profile;
    profile->ending = PROFILE_ENDING_RUNNING;
    keep_only_held(profile);
}
