/* Usage: cairn_manual TEMPLATES OUTPUT
 * Run by the build: fills in the templates of packaging/, and writes a man page for each command.
 */
#include "base/memory.h"
#include "manual/manual.h"
#include "os/output_file.h"

#include <string.h>

/* The line of a template that holds this gives way to what is generated. */
#define PLACEHOLDER "@COMMANDS@"

struct form {
    const char *source, *output;
    void (*write)(FILE *stream);
};

static const struct form templates[] = {
    {"cairn.1.in", "man1/cairn.1", man_write_overview},
    {"completion.bash", "bash/cairn", bash_write_tables},
    {"completion.zsh", "zsh/_cairn", zsh_write_tables},
};

static bool fill_in(const struct form *form, const char *from, const char *to, struct error *error)
{
    char *source = xasprintf("%s/%s", from, form->source);
    char *path = xasprintf("%s/%s", to, form->output);
    FILE *input = fopen(source, "re");
    struct output_file file;
    bool ok = (input || FAIL(error, "cannot read %s: %m", source)) &&
              output_file_open(&file, path, error);
    if (ok) {
        char *line = NULL;
        for (size_t size = 0; getline(&line, &size, input) > 0;) {
            if (strstr(line, PLACEHOLDER))
                form->write(file.stream);
            else
                fputs(line, file.stream);
        }
        free(line);
        ok = output_file_commit(&file, error);
    }
    if (input)
        fclose(input);
    free(path);
    free(source);
    return ok;
}

static bool write_page(const struct command *command, const char *to, struct error *error)
{
    char *path = xasprintf("%s/man1/cairn-%s.1", to, command->name);
    struct output_file file;
    bool ok = output_file_open(&file, path, error);
    if (ok) {
        man_write_page(file.stream, command);
        ok = output_file_commit(&file, error);
    }
    free(path);
    return ok;
}

int main(int argc, char **argv)
{

    struct error error = {0};
    bool ok = argc == 3 || FAIL(&error, "usage: cairn_manual TEMPLATES OUTPUT");
    for (size_t i = 0; ok && i < COUNT_OF(templates); i++)
        ok = fill_in(&templates[i], argv[1], argv[2], &error);
    for (size_t i = 0; ok && commands[i]; i++)
        ok = write_page(commands[i], argv[2], &error);
    if (!ok)
        error_print("cairn_manual", error.message);
    return ok ? STATUS_OK : STATUS_FAILURE;
}
