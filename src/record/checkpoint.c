#include "record/checkpoint.h"

#include "profile/file.h"

static void save(void *context)
{
    struct checkpoints *checkpoints = context;
    struct profile profile;
    ongoing_profile(checkpoints->ongoing, &profile);
    profile_warn(
        &profile,
        "This is a checkpoint from %.1f s into the run. The recording was still going on, or "
        "was killed before it could save the rest.",
        (double)profile.duration_ns / 1e9);
    struct error error;
    if (!profile_write(&profile, checkpoints->path, &error))
        ongoing_tell_of_failed_save(checkpoints->ongoing, &error);
    ongoing_release(&profile);
}

void checkpoints_start(struct checkpoints *checkpoints, uint64_t interval_ns)
{
    ticker_start(&checkpoints->ticker, "cairn-saver", interval_ns, save, checkpoints);
}
