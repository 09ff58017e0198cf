#include "record/checkpoint.h"

#include "base/thread.h"
#include "profile/file.h"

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

/* A failure is not told: the final write will meet it too, and nobody is watching before then. */
static void save(struct checkpoints *checkpoints)
{
    struct snapshot snapshot;
    struct namer *namer = collector_namer(checkpoints->collector);
    collector_snapshot(checkpoints->collector, &snapshot);
    namer_wait(namer, snapshot.location_count, NAMING_PATIENCE_NS);
    snapshot_complete(&snapshot, namer, checkpoints->command);
    snapshot.profile.ending = PROFILE_ENDING_RUNNING;
    profile_warn(
        &snapshot.profile,
        "This is a checkpoint from %.1f s into the run. The recording was still going on, or "
        "was killed before it could save the rest.",
        (double)snapshot.profile.duration_ns / 1e9);
    struct error ignored;
    profile_write(&snapshot.profile, checkpoints->path, &ignored);
    profile_free(&snapshot.profile);
}

static void *run(void *argument)
{
    struct checkpoints *checkpoints = argument;
    for (uint64_t due = monotonic_ns() + checkpoints->interval_ns; !checkpoints->is_stopping;) {
        uint64_t now = monotonic_ns();
        if (now < due) {
            futex_wait(&checkpoints->is_stopping, false, due - now);
        } else {
            due = now + checkpoints->interval_ns;
            save(checkpoints);
        }
    }
    return NULL;
}

void checkpoints_start(struct checkpoints *checkpoints)
{
    if (checkpoints->interval_ns)
        checkpoints->thread = start_thread("cairn-saver", run, checkpoints);
}

void checkpoints_stop(struct checkpoints *checkpoints)
{
    if (!checkpoints->interval_ns)
        return;
    checkpoints->is_stopping = true;
    futex_wake(&checkpoints->is_stopping);
    pthread_join(checkpoints->thread, NULL);
}
