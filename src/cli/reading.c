#include "cli/reading.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "profile/file.h"
#include "query/pattern.h"
#include "view/terminal.h"

#include <glob.h>
#include <sys/stat.h>

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* NULL if there is none. */
static char *find_newest_profile(void)
{
    glob_t found;
    if (glob("*.cairn", 0, NULL, &found) != 0)
        return NULL;
    const char *newest = NULL;
    struct timespec newest_time = {0};
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (stat(found.gl_pathv[i], &status) == 0 && S_ISREG(status.st_mode) &&
            (!newest || !is_later(newest_time, status.st_mtim))) {
            newest = found.gl_pathv[i];
            newest_time = status.st_mtim;
        }
    }
    char *path = newest ? xstrdup(newest) : NULL;
    globfree(&found);
    return path;
}

static bool read_profile(struct profile *profile, const struct arguments *arguments,
                         struct error *error)
{
    if (arguments->operand_count)
        return profile_read(profile, arguments->operands[0], error);
    char *path = find_newest_profile();
    if (!path)
        return FAIL(error, "no *.cairn file in the current folder; name a profile, or make one "
                           "with 'cairn record PROGRAM'");
    bool ok = profile_read(profile, path, error);
    if (ok) {
        struct terminal terminal = terminal_open(stderr);
        terminal_print(&terminal, STYLE_FAINT, "Reading %s", path);
        terminal_end_line(&terminal);
    }
    free(path);
    return ok;
}

static bool check_patterns(const struct arguments *arguments, struct error *error)
{
    static const enum option_id options[] = {OPTION_FOCUS, OPTION_IGNORE, OPTION_ALLOC_FN};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        VEC_EACH (pattern, arguments->values[options[i]]) {
            if (!pattern_check(*pattern, error)) {
                error_add_context(error, "--%s", option_specs[options[i]].name);
                return false;
            }
        }
    }
    return true;
}

int reading_open(struct reading *reading, const struct arguments *arguments, bool keep_wrappers,
                 struct error *error)
{
    if (!check_patterns(arguments, error))
        return STATUS_USAGE;
    bulk_memory_begin();
    if (!read_profile(&reading->profile, arguments, error))
        return STATUS_FAILURE;
    struct query_options options = {
        .metric = arguments_text(arguments, OPTION_METRIC),
        .process = arguments_text(arguments, OPTION_PROCESS),
        .thread = arguments_text(arguments, OPTION_THREAD),
        .focus = arguments_text(arguments, OPTION_FOCUS),
        .ignore = arguments_text(arguments, OPTION_IGNORE),
        .alloc_fns = arguments->values[OPTION_ALLOC_FN].items,
        .alloc_fn_count = arguments->values[OPTION_ALLOC_FN].count,
        .keep_wrappers = keep_wrappers || arguments_has(arguments, OPTION_KEEP_WRAPPERS),
    };
    if (query_init(&reading->query, &reading->profile, &options, error))
        return STATUS_OK;
    profile_free(&reading->profile);
    return STATUS_FAILURE;
}

void reading_close(struct reading *reading)
{
    query_free(&reading->query);
    profile_free(&reading->profile);
}
