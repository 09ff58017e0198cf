#include "cli/commands/gdb.h"

#include "base/memory.h"
#include "os/output_file.h"
#include "record/target/launch.h"

#include <stdio.h>
#include <unistd.h>

/* The name by which gdb looks for the agent's script. */
#define SCRIPT_SUFFIX "-gdb.py"

static void put_for_shell(FILE *stream, const char *text)
{
    fputc('\'', stream);
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stream);
        else
            fputc(*text, stream);
    }
    fputc('\'', stream);
}

static char *wrapper_setting(const char *cairn, const struct arguments *arguments,
                             const struct option_spec *own)
{
    char *setting;
    size_t size;
    FILE *stream = check_allocation(open_memstream(&setting, &size));
    fputs("set exec-wrapper ", stream);
    put_for_shell(stream, cairn);
    fputs(" record --in-place", stream);
    VEC_EACH (use, arguments->uses) {
        if (use->option == own)
            continue;
        fprintf(stream, " --%s", use->option->name);
        if (use->option->value) {
            fputc('=', stream);
            put_for_shell(stream, use->value);
        }
    }
    fputs(" --", stream);
    fclose(stream);
    return check_allocation(setting);
}

static void run_gdb(const char *script, const char *wrapper, char *const *command)
{
    const char *const start[] = {"gdb",  "--quiet", "-ix",
                                 script, "-ex",     "set startup-with-shell on",
                                 "-ex",  wrapper,   "--args"};
    text_list words = {0};
    for (size_t i = 0; i < COUNT_OF(start); i++)
        VEC_PUSH(words, start[i]);
    do
        VEC_PUSH(words, *command);
    while (*command++);
    execvp(words.items[0], (char *const *)words.items);
    VEC_FREE(words);
}

int gdb_become(const struct arguments *arguments, const struct option_spec *own, const char *output,
               struct error *error)
{
    /* Each run checks these too, but by then the user has set breakpoints. */
    int status = STATUS_RECORDER_FAILURE;
    if (!launch_check(arguments->operands[0], &status, error) ||
        !(output ? output_file_check(output, error) : output_file_check_folder(".", error)))
        return status;
    char *agent = launch_locate_agent(error), *cairn = realpath("/proc/self/exe", NULL);
    if (agent && cairn) {
        char *script = xasprintf("%s" SCRIPT_SUFFIX, agent);
        char *wrapper = wrapper_setting(cairn, arguments, own);
        run_gdb(script, wrapper, arguments->operands);
        error_format(error, "cannot run gdb: %m; install it, or put it on the PATH");
        free(wrapper);
        free(script);
    } else if (agent) {
        error_format(error, "cannot find Cairn's own file in /proc/self/exe: %m");
    }
    free(cairn);
    free(agent);
    return status;
}
