#include "record/record.h"
#include "cli/arguments.h"
#include "view/figures.h"
#include "view/progress.h"
#include "view/summary_text.h"
#include "view/terminal.h"

#include <sys/stat.h>

#define CHECKPOINT_NS 30000000000u

/* A prime rate does not keep step with the program's own rhythms. */
enum { DEFAULT_HZ = 997, MAX_HZ = 50000 };

static void tell_of_waiting(void)
{
    fputs("cairn: the program has ended; waiting for the processes that it left running. "
          "Ctrl-C stops waiting and saves the profile.\n",
          stderr);
}

static void print_outcome(const struct recording *recording)
{
    struct terminal terminal = terminal_open(stderr);
    setvbuf(stderr, NULL, _IOFBF, 0);
    terminal_end_line(&terminal);
    print_profile_summary(stderr, &recording->profile);
    terminal_end_line(&terminal);
    terminal_print(&terminal, STYLE_PLAIN, "Saved ");
    terminal_print(&terminal, STYLE_STRONG, "%s", recording->path);
    struct stat file;
    if (stat(recording->path, &file) == 0 && S_ISREG(file.st_mode))
        terminal_print(&terminal, STYLE_PLAIN, " (%s)", figure_bytes((uint64_t)file.st_size).text);
    terminal_print(&terminal, STYLE_PLAIN, ". Next: cairn top, or cairn tree --callers");
    terminal_end_line(&terminal);
}

static bool read_settings(const struct arguments *arguments, struct record_options *options,
                          struct error *error)
{
    /* In the order of the option's choices. */
    static const enum profile_cpu_source sources[] = {PROFILE_CPU_PERF, PROFILE_CPU_PERF,
                                                      PROFILE_CPU_TIMER, PROFILE_CPU_OFF};
    size_t hz = DEFAULT_HZ, cpu = arguments_choice(arguments, OPTION_CPU);
    if (!arguments_count(arguments, OPTION_HZ, &hz, error))
        return false;
    if (hz < 1 || hz > MAX_HZ)
        return FAIL(error, "--hz takes a rate from 1 to %d, not %zu", MAX_HZ, hz);
    options->may_use_timers = cpu == 0;
    options->settings = (struct record_settings){
        .heap = arguments_choice(arguments, OPTION_HEAP) == 0,
        .cpu = sources[cpu],
        .hz = (uint32_t)hz,
        .follows_children = !arguments_has(arguments, OPTION_NO_CHILDREN),
    };
    return options->settings.heap || options->settings.cpu != PROFILE_CPU_OFF ||
           FAIL(error, "--heap off and --cpu off together leave nothing to record");
}

int run_record(const struct arguments *arguments, struct error *error)
{
    struct record_options options = {
        .command = arguments->operands,
        .output = arguments_text(arguments, OPTION_RECORD_OUTPUT),
        .checkpoint_ns = CHECKPOINT_NS,
        .on_waiting = tell_of_waiting,
        .on_finishing = progress_show,
    };
    if (!read_settings(arguments, &options, error) ||
        !arguments_duration(arguments, OPTION_CHECKPOINT, &options.checkpoint_ns, error))
        return STATUS_USAGE;

    struct recording recording;
    bool succeeded = record_run(&options, &recording, error);
    progress_end();
    if (succeeded) {
        if (!arguments_has(arguments, OPTION_QUIET))
            print_outcome(&recording);
        profile_free(&recording.profile);
        free(recording.path);
    }
    return recording.status;
}
