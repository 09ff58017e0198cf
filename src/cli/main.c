#include "cli/common/arguments.h"
#include "gperftools/recorder/serve.h"
#include "os/output_file.h"
#include "os/signals.h"
#include "wire/mailbox.h"

#include <string.h>

static int run_command(int argc, char **argv, struct error *error)
{
    bool wants_help = strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0;
    const struct command *command = command_find(wants_help ? "help" : argv[0], error);
    if (!command)
        return STATUS_USAGE;

    struct arguments arguments;
    int status = STATUS_OK;
    if (!arguments_parse(&arguments, command, argc, argv, error))
        status = STATUS_USAGE;
    else if (arguments_has(&arguments, &option_help))
        help_print_command(command);
    else
        status = command->run(&arguments, error);
    arguments_free(&arguments);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr);
        return STATUS_USAGE;
    }

    struct error error = {0};
    int status = STATUS_OK;
    if (strcmp(argv[1], "--version") == 0)
        puts("cairn " CAIRN_VERSION);
    else if (strcmp(argv[1], MAILBOX_ARGUMENT) == 0)
        status = dropin_serve();
    else
        status = run_command(argc - 1, argv + 1, &error);
    if (status == STATUS_OK && !output_flush_stdout(&error))
        status = STATUS_FAILURE;

    if (*error.message)
        error_print("cairn", error.message);
    if (status >= 0)
        return status;
    int signal = -status;
    fflush(NULL);
    signal_die_of(signal);
    return 128 + signal;
}
