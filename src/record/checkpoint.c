#include "record/checkpoint.h"

#include "base/thread.h"
#include "profile/file.h"

/* A failure is not told: the final write will meet it too, and nobody is watching before then. */
static void save(struct checkpoints *checkpoints)
{
    struct profile profile;
    ongoing_profile(checkpoints->ongoing, &profile);
    profile_warn(
        &profile,
        "This is a checkpoint from %.1f s into the run. The recording was still going on, or "
        "was killed before it could save the rest.",
        (double)profile.duration_ns / 1e9);
    struct error ignored;
    profile_write(&profile, checkpoints->path, &ignored);
    profile_free(&profile);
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
