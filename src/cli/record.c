#include "record/record.h"
#include "cli/arguments.h"
#include "view/figures.h"
#include "view/progress.h"
#include "view/summary_text.h"
#include "view/terminal.h"

#include <sys/stat.h>

#define CHECKPOINT_NS 30000000000u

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

int run_record(const struct arguments *arguments, struct error *error)
{
    struct record_options options = {
        .command = arguments->operands,
        .output = arguments_text(arguments, OPTION_RECORD_OUTPUT),
        .follows_children = !arguments_has(arguments, OPTION_NO_CHILDREN),
        .checkpoint_ns = CHECKPOINT_NS,
        .on_waiting = tell_of_waiting,
        .on_finishing = progress_show,
    };
    if (!arguments_duration(arguments, OPTION_CHECKPOINT, &options.checkpoint_ns, error))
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
