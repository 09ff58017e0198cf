#include "gperftools/recorder/cpu_run.h"

#include "base/memory.h"
#include "gperftools/recorder/files.h"
#include "gperftools/recorder/trim.h"
#include "os/output_file.h"
#include "record/session/rescue.h"

#include <sys/stat.h>

#define FIRST_INTERVAL_NS 1000000000u
#define LONGEST_INTERVAL_NS 30000000000u

bool cpu_run_start(struct cpu_run *run, struct capture *perf, struct capture *agent,
                   const struct mail_request *request, struct error *error)
{
    if (!output_file_check(request->path, error))
        return false;
    struct error refusal = {0};
    bool uses_perf = capture_open(perf, PROFILE_CPU_PERF, request->hz, &refusal);
    bool is_shared = !uses_perf && capture_collector(agent);
    if (!uses_perf && !is_shared && !capture_open(agent, PROFILE_CPU_TIMER, request->hz, error))
        return false;
    *run = (struct cpu_run){uses_perf ? perf : agent, xstrdup(request->path), is_shared,
                            .interval_ns = FIRST_INTERVAL_NS};
    if (is_shared) {
        struct snapshot snapshot;
        collector_snapshot(capture_collector(agent), &snapshot);
        run->earlier = snapshot.profile;
    }
    run->start_cpu_ns = target_cpu_ns(agent->target);
    if (!files_is_stream(run->path))
        cpu_run_checkpoint(run);
    return true;
}

static struct profile take_profile(const struct cpu_run *run, uint64_t patience_ns)
{
    const struct target *target = run->capture->target;
    uint64_t cpu_ns = target_cpu_ns(target);
    struct snapshot snapshot;
    collector_snapshot(capture_collector(run->capture), &snapshot);
    recording_complete(&run->capture->session.recording, &snapshot, patience_ns);
    struct profile profile = snapshot.profile;
    trim_to_cpu(&profile);
    if (run->has_earlier)
        trim_earlier(&profile, &run->earlier);
    profile.cpu_ns =
        cpu_ns > run->start_cpu_ns
            ? cpu_ns - run->start_cpu_ns
            : 1000 * (column_sum(&profile, METRIC_CPU) + column_sum(&profile, METRIC_OVERHEAD));
    if (profile.cpu_source == PROFILE_CPU_TIMER)
        trim_to_kernel_count(&profile);
    files_add_notes(&profile, FILE_OF_CPU, target->mailbox->notes);
    return profile;
}

bool cpu_run_save(struct cpu_run *run, enum profile_ending ending, struct mail_answer *answer,
                  struct error *error)
{
    struct profile profile = take_profile(run, CAPTURE_PATIENCE_NS);
    profile.ending = ending;
    VEC_EACH (process, profile.processes)
        process->ending = ending;
    bool is_written = files_write(&profile, FILE_OF_CPU, run->path, error);
    if (!is_written)
        free(rescue_profile(&profile, error));
    struct stat file;
    answer->count = column_sum(&profile, METRIC_SAMPLES);
    answer->bytes = stat(run->path, &file) == 0 ? (uint64_t)file.st_size : 0;
    profile_free(&profile);
    return is_written && capture_is_whole(run->capture, error);
}

/* The readers of a program that has ended are kept waiting, for the last files. */
static void lease_new_files(struct cpu_run *run)
{
    if (!target_has_ended(run->capture->target))
        leases_release(&run->leases);
    char *beside = files_name_beside(run->path);
    leases_take(&run->leases, run->path);
    leases_take(&run->leases, beside);
    free(beside);
}

bool cpu_run_flush(struct cpu_run *run, struct mail_answer *answer, struct error *error)
{
    if (!run->checkpoint_ns)
        return true;
    bool is_saved = cpu_run_save(run, PROFILE_ENDING_RUNNING, answer, error);
    lease_new_files(run);
    run->checkpoint_ns = monotonic_ns() + run->interval_ns;
    return is_saved;
}

uint64_t cpu_run_catch_up(struct cpu_run *run)
{
    if (run->checkpoint_ns && monotonic_ns() >= run->checkpoint_ns)
        cpu_run_checkpoint(run);
    if (!target_has_ended(run->capture->target))
        leases_let_readers_in(&run->leases);
    leases_renew(&run->leases);
    uint64_t retry_ns = run->leases.retry_ns;
    return retry_ns && retry_ns < run->checkpoint_ns ? retry_ns : run->checkpoint_ns;
}

/* A failure is not told: the final write will meet it too. */
void cpu_run_checkpoint(struct cpu_run *run)
{
    struct profile profile = take_profile(run, 0);
    profile.ending = PROFILE_ENDING_RUNNING;
    notes_add(&profile.notes, NOTE_CHECKPOINT,
              "This is a checkpoint from %.1f s into the profile. It was still going on, or its "
              "recorder was killed before it could save the rest.",
              (double)profile.duration_ns / 1e9);
    struct error ignored = {0};
    files_write(&profile, FILE_OF_CPU, run->path, &ignored);
    lease_new_files(run);
    profile_free(&profile);
    run->checkpoint_ns = monotonic_ns() + run->interval_ns;
    run->interval_ns =
        2 * run->interval_ns < LONGEST_INTERVAL_NS ? 2 * run->interval_ns : LONGEST_INTERVAL_NS;
}

uint64_t cpu_run_count_samples(const struct cpu_run *run)
{
    struct snapshot snapshot;
    collector_snapshot(capture_collector(run->capture), &snapshot);
    uint64_t count = column_sum(&snapshot.profile, METRIC_SAMPLES) -
                     (run->has_earlier ? column_sum(&run->earlier, METRIC_SAMPLES) : 0);
    profile_free(&snapshot.profile);
    return count;
}

void cpu_run_end(struct cpu_run *run)
{
    if (target_has_ended(run->capture->target))
        leases_bring_up_to_date(&run->leases);
    leases_release(&run->leases);
    run->capture->target->mailbox->notes &=
        ~(1u << MAIL_NOTE_FILTER | 1u << MAIL_NOTE_BLOCKED_THREADS);
    if (run->has_earlier)
        profile_free(&run->earlier);
    free(run->path);
    *run = (struct cpu_run){0};
}
