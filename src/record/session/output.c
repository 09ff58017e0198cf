#include "record/session/output.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "os/signals.h"
#include "os/thread.h"
#include "profile/packed_changes.h"
#include "record/session/rescue.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { INTERRUPT_POLL_NS = 100000000, POLLS_BEFORE_OFFER = 4 };

static bool is_same_file(int descriptor, const struct stat *file)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* Lets the other end of a pipe see the program close it. Returns whether the output is an ordinary
 * file, which can be written more than once. */
static bool leave_streams_to_program(const char *output)
{
    struct stat file;
    bool exists = stat(output, &file) == 0, is_stream = exists && !S_ISREG(file.st_mode);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    number_list descriptors = procfs_descriptors();
    VEC_EACH (descriptor, descriptors) {
        bool is_inherited = fcntl(*descriptor, F_GETFD) == 0; /* the recorder's close on exec */
        if (exists && is_same_file(*descriptor, &file))
            is_stream = true;
        else if (is_inherited && null >= 0 && *descriptor != STDERR_FILENO)
            dup2(null, *descriptor);
    }
    VEC_FREE(descriptors);
    close(null);
    return !is_stream;
}

void output_open(struct output *output, const struct record_options *options,
                 struct recording *recording)
{
    *output = (struct output){
        options, recording,
        .path = options->output ? xstrdup(options->output)
                                : profile_path_unused(recording->name, recording->pid, "")};
    output->is_ordinary_file = leave_streams_to_program(output->path);
}

static void save_checkpoint(void *context)
{
    struct output *output = context;
    struct profile profile;
    recording_snapshot_for_file(output->recording, &profile);
    notes_add(&profile.notes, NOTE_CHECKPOINT,
              "This is a checkpoint from %.1f s into the run. The recording was still going on, or "
              "was killed before it could save the rest.",
              (double)profile.duration_ns / 1e9);
    struct error error;
    if (!profile_write(&profile, output->path, &error))
        recording_report_failed_save(output->recording, &error);
    recording_release_snapshot(&profile);
}

void output_start_checkpoints(struct output *output)
{
    ticker_start(&output->checkpoints, "cairn-saver",
                 output->is_ordinary_file ? output->options->checkpoint_ns : 0, save_checkpoint,
                 output);
}

static void *describe(void *argument)
{
    struct output *output = argument;
    if (!output->options->describe)
        return NULL;
    profile_expand_changes(output->saved, PROFILE_TOTALS);
    output->description = output->options->describe(output->saved, output->path);
    return NULL;
}

static bool is_large(const struct profile *profile)
{
    const struct packed_changes *packed = profile->packed_changes;
    return (packed ? packed->count : profile->changes.count) >= MANY_CHANGES;
}

static bool write_and_describe(struct output *output, struct profile *profile, struct error *error)
{
    output->saved = profile;
    struct job describing = {describe, .argument = output};
    /* Otherwise the file comes first. */
    if (!headroom_is_short && !is_large(profile) && output->options->describe)
        describing = job_start("cairn-summary", describe, output);
    bool is_written = profile_write(profile, output->path, error);
    char *elsewhere = is_written ? NULL : rescue_profile(profile, error);
    output->is_saved = is_written || elsewhere;
    if (!describing.has_thread && output->options->describe)
        profile_unpack_changes(profile, PROFILE_TOTALS);
    job_wait(describing);
    if (elsewhere) {
        free(output->path);
        free(output->description);
        output->path = elsewhere;
        describe(output);
    }
    return is_written;
}

static bool take_interrupt(struct output *output)
{
    bool has_come = signal_take(SIGINT, 0);
    output->was_interrupted |= has_come;
    return has_come;
}

bool output_save(struct output *output, struct snapshot *snapshot, struct error *error)
{
    const struct record_options *options = output->options;
    options->on_finishing("reading symbols (Ctrl-C skips the rest)");
    struct symbolizer *symbolizer = collector_symbolizer(output->recording->collector);
    take_interrupt(output); /* one from before now was meant for the program */
    /* Once the user has had time to read the offer, Ctrl-C only takes it up. */
    for (int polls = 0; !symbolizer_wait(symbolizer, snapshot->location_count, INTERRUPT_POLL_NS);
         polls++)
        if (polls < POLLS_BEFORE_OFFER ? take_interrupt(output) : signal_take(SIGINT, 0))
            break;
    snapshot->stays_packed = !collector_last_interval(output->recording->collector);
    recording_complete(output->recording, snapshot, 0);

    options->on_finishing("writing the profile");
    if (!output->is_ordinary_file) { /* a FIFO may never get a reader */
        sigset_t endings = SIGNAL_SET(SIGINT, SIGTERM);
        while (take_interrupt(output) || signal_take(SIGTERM, 0))
            ;
        pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
    }
    if (!is_large(&snapshot->profile))
        bulk_memory_keep();
    /* First, so that the whole profile is the newest file, which commands read by default. */
    options->extension.finish(options->extension.context, &snapshot->profile);
    return write_and_describe(output, &snapshot->profile, error);
}
