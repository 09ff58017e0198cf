/* The input is a profile's message. If that is valid, a command reads it: queries check nothing
 * again. The last byte chooses the command. */
#include "fuzz.h"

#include "base/memory.h"
#include "cli/common/arguments.h"
#include "profile/file.h"
#include "sample_holders.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

/* "@" is the profile. */
static const char *const command_lines[] = {
    "report @",
    "report --full --histograms @",
    "report --json --histograms @",
    "report --from 10ms --to 200ms @",
    "top --by line @",
    "top --at peak @",
    "tree --mine @",
    "report --mine --ignore a @",
    "top --metric cpu --json @",
    "top --metric spacetime --from 20ms @",
    "tree @",
    "tree --metric allocs --lines --json @",
    "holders @",
    "holders --at end --by type --threshold 0 @",
    "holders --at warm --focus a --json @",
    "holders --base @ @",
    "timeline @",
    "timeline --json --time-unit bytes @",
    "graph @",
    "list . @",
    "diff @ @",
    "check --max leaked=0 @",
    "merge -o /dev/stdout @ @",
    "html -o /dev/stdout @",
    "export --format folded @",
    "export --format pprof @",
    "export --format callgrind @",
    "export --format massif @",
    "export --format gperftools-heap @",
    "export --format gperftools-cpu @",
    "export --format svg @",
};

static void run_command(const char *line, char *path)
{
    char *words = xstrdup(line), *rest = words, *argv[16] = {0};
    int argc = 0;
    for (char *word; (word = strsep(&rest, " "));)
        argv[argc++] = *word == '@' ? path : word;
    struct error error = {0};
    struct arguments arguments;
    optind = 0; /* getopt starts afresh */
    const struct command *command = command_find(argv[0], &error);
    fuzz_require(arguments_parse(&arguments, command, argc, argv, &error), error.message);
    fuzz_require(command->run(&arguments, &error) != STATUS_USAGE, error.message);
    arguments_free(&arguments);
    free(words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size--)
        return 0;
    struct profile profile;
    struct error error = {0};
    profile_init(&profile);
    if (profile_decode(&profile, data, size, PROFILE_WHOLE, &error) &&
        profile_validate(&profile, &error)) {
        int file = fuzz_file("", 0);
        char *path = xasprintf("/proc/self/fd/%d", file);
        fuzz_require(profile_write(&profile, path, &error), error.message);
        run_command(command_lines[data[size] % COUNT_OF(command_lines)], path);
        free(path);
        close(file);
    }
    profile_free(&profile);
    return 0;
}

static void add_seeds(const struct profile *profile)
{
    size_t size;
    uint8_t *bytes = profile_encode(profile, &size);
    bytes = xreallocarray(bytes, size + 1, 1);
    for (size_t line = 0; line < COUNT_OF(command_lines); line++) {
        bytes[size] = (uint8_t)line;
        fuzz_seed(bytes, size + 1);
    }
    free(bytes);
}

/* The message as its release wrote it, whose notes have no kinds. */
static void add_old_seed(const char *path)
{
    enum { ROOM = 1 << 20 };
    static uint8_t packed[ROOM], message[ROOM];
    FILE *file = fopen(path, "rbe");
    fuzz_require(file != NULL, path);
    size_t size = ZSTD_decompress(message, ROOM - 1, packed, fread(packed, 1, ROOM, file));
    fuzz_require(!ZSTD_isError(size), path);
    message[size] = 0;
    fuzz_seed(message, size + 1);
    fclose(file);
}

void fuzz_make_seeds(void)
{
    static const char *const fixtures[] = {"version-1", "version-1-timeline", "notes/recorded",
                                           "notes/merged", "notes/interval-2"};
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct profile profile;
        struct error error = {0};
        char *path = xasprintf(FIXTURES "/profiles/%s.cairn", fixtures[i]);
        fuzz_require(profile_read(&profile, path, &error), error.message);
        add_seeds(&profile);
        add_old_seed(path);
        profile_free(&profile);
        free(path);
    }
    struct profile scanned;
    sample_random(&scanned, 1);
    sample_random_holders(&scanned, 1);
    add_seeds(&scanned);
    profile_free(&scanned);
}
