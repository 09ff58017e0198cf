#include "cli/common/reading.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "base/text.h"
#include "format/import/import.h"
#include "profile/aliases/aliases.h"
#include "profile/file.h"
#include "query/select/selection.h"
#include "transform/rss_metric.h"
#include "view/common/terminal.h"

#include <glob.h>
#include <sys/stat.h>

static const char *list_metrics(void)
{
    static char text[1024];
    int length = 0;
    for (const char *const *name = metric_names; *name; name++) {
        const char *help = metric_named(*name)->help, *separator = name[1] ? ", " : " or ";
        length += snprintf(text + length, sizeof text - (size_t)length, "%s%s%s",
                           length ? separator : "", *name, help ? help : "");
    }
    return text;
}

const struct option_spec option_metric = {
    .name = "metric", .value = "NAME", .make_help = list_metrics};
const struct option_spec option_process = {
    .name = "process",
    .value = "PID|NAME",
    .help = "only this process, with its own peak; its label, as in 'cc1 lvm.c', will do too"};
const struct option_spec option_thread = {
    .name = "thread", .value = "TID|NAME", .help = "only this thread"};
const struct option_spec option_focus = {
    .name = "focus",
    .value = "REGEX",
    .help = "only stacks with a function that matches, or through FILE:LINE",
    .repeats = true,
    .joins = true};
const struct option_spec option_ignore = {
    .name = "ignore",
    .value = "REGEX",
    .help = "leave out stacks with a function that matches, or through FILE:LINE; the peak is then "
            "that of the rest",
    .repeats = true,
    .joins = true};
const struct option_spec option_alloc_fn = {
    .name = "alloc-fn",
    .value = "REGEX",
    .help = "treat matching functions as allocator wrappers, and charge their callers",
    .repeats = true};
const struct option_spec option_keep_wrappers = {
    .name = "keep-wrappers",
    .help = "show operator new, standard containers, xmalloc and the "
            "like instead of their callers"};
const struct option_spec option_keep_plumbing = {
    .name = "keep-plumbing",
    .help = "show the callers that only start the program or a thread, as JSON does"};
const struct option_spec option_mine = {
    .name = "mine", .help = "my code only: charge what libraries cost to my code that calls them"};
const struct option_spec option_mine_in = {
    .name = "mine-in",
    .value = "REGEX",
    .help = "the same, and my code is in the source files, modules or functions that match",
    .repeats = true,
    .joins = true};
const struct option_spec option_not_mine = {.name = "not-mine",
                                            .value = "REGEX",
                                            .help = "the same, and what matches is not my code",
                                            .repeats = true,
                                            .joins = true};
const struct option_spec option_binary = {
    .name = "binary",
    .value = "PROGRAM",
    .help = "where to find the names for a gperftools or pprof file that has only addresses"};
const struct option_spec option_pool = {.name = "pool",
                                        .value = "NAME",
                                        .help =
                                            "one of the program's own pools, in place of the heap"};
const struct option_spec option_at = {
    .name = "at",
    .value = "WHEN",
    .help = "an instant: a time such as 1.5s, peak, end or a mark; the metric is then live"};
const struct option_spec option_from = {
    .name = "from", .value = "WHEN", .help = "only the part of the run after this instant"};
const struct option_spec option_to = {
    .name = "to", .value = "WHEN", .help = "only the part of the run up to this instant"};
const struct option_spec option_time_unit = {
    .name = "time-unit",
    .value = "UNIT",
    .help = "what WHEN and the axis count (bytes allocated plus freed repeat from run to run)",
    .choices = TEXTS("time", "bytes")};

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

/* NULL if there is none. */
static char *find_newest_profile(void)
{
    glob_t found;
    if (glob("*" PROFILE_SUFFIX, 0, NULL, &found) != 0)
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

static bool read_newest(struct profile *profile, const char *path,
                        const struct import_options *import, struct error *error)
{
    if (!path)
        return FAIL(error, "no *.cairn file in the current folder; name a profile, or make one "
                           "with 'cairn record PROGRAM'");
    bool ok = profile_load(profile, path, import, error);
    if (ok) {
        struct terminal terminal = terminal_open(stderr);
        terminal_line(&terminal, STYLE_FAINT, "Reading %s", path);
    }
    return ok;
}

bool reading_has_span(const struct arguments *arguments)
{
    return arguments_has(arguments, &option_at) || arguments_has(arguments, &option_from) ||
           arguments_has(arguments, &option_to);
}

static bool check_combinations(const struct arguments *arguments, struct error *error)
{
    bool at = arguments_has(arguments, &option_at);
    bool range = arguments_has(arguments, &option_from) || arguments_has(arguments, &option_to);
    if (at && range)
        return FAIL(error,
                    "--at is one instant and --from and --to are a range; give one or the other");
    if (arguments_has(arguments, &option_histograms) &&
        (at || range || arguments_has(arguments, &option_pool)))
        return FAIL(error, "histograms are kept for the whole run's heap only; leave out --at, "
                           "--from, --to and --pool");
    return true;
}

bool reading_check_patterns(const struct arguments *arguments, struct error *error)
{
    VEC_EACH (use, arguments->uses) {
        bool is_pattern = use->option == &option_focus || use->option == &option_ignore ||
                          use->option == &option_alloc_fn || use->option == &option_mine_in ||
                          use->option == &option_not_mine;
        if (is_pattern && !pattern_check(use->value, error)) {
            error_add_context(error, "--%s", use->option->name);
            return false;
        }
    }
    return true;
}

static struct mine_options read_mine(const struct arguments *arguments)
{
    struct mine_options mine = {.in = arguments_text(arguments, &option_mine_in),
                                .except = arguments_text(arguments, &option_not_mine)};
    mine.only = mine.in || mine.except || arguments_has(arguments, &option_mine);
    return mine;
}

struct query_options reading_options(const struct arguments *arguments, text_list *alloc_fns)
{
    *alloc_fns = arguments_all(arguments, &option_alloc_fn);
    return (struct query_options){
        .metric = arguments_text(arguments, &option_metric),
        .process = arguments_text(arguments, &option_process),
        .thread = arguments_text(arguments, &option_thread),
        .focus = arguments_text(arguments, &option_focus),
        .ignore = arguments_text(arguments, &option_ignore),
        .alloc_fns = alloc_fns->items,
        .alloc_fn_count = alloc_fns->count,
        .keep_wrappers = arguments_has(arguments, &option_keep_wrappers),
        .fold_plumbing = arguments_allow(arguments, &option_keep_plumbing) &&
                         !arguments_has(arguments, &option_keep_plumbing) &&
                         !arguments_has(arguments, &option_json),
        .mine = read_mine(arguments),
        .pool = arguments_text(arguments, &option_pool),
        .at = arguments_text(arguments, &option_at),
        .from = arguments_text(arguments, &option_from),
        .to = arguments_text(arguments, &option_to),
        .time_unit = (enum time_unit)arguments_choice(arguments, &option_time_unit),
    };
}

/* If it is the metric, or that of a budget. Its history does not tell processes apart. */
static void add_rss_if_asked(struct profile *profile, const struct arguments *arguments)
{
    bool is_asked = false, is_by_process = false;
    VEC_EACH (use, arguments->uses) {
        const char *name = use->option->name, *value = use->value ? use->value : "";
        is_asked |= use->option == &option_metric
                        ? strcmp(value, METRIC_RSS) == 0
                        : text_starts_with(name, "max") && text_starts_with(value, "rss=");
        is_by_process |= use->option == &option_process ||
                         (strcmp(name, "by") == 0 && strcmp(value, "process") == 0);
    }
    if (is_asked)
        profile_add_rss(profile, !is_by_process || profile->processes.count == 1);
}

int reading_open(struct reading *reading, const char *path, const struct arguments *arguments,
                 enum reading_kind kind, struct error *error)
{
    if (!reading_check_patterns(arguments, error) || !check_combinations(arguments, error))
        return STATUS_USAGE;
    if (kind == READING_FOR_CODE && read_mine(arguments).only) {
        error_format(error, "an instruction's cost is its own, so --asm cannot go with --mine");
        return STATUS_USAGE;
    }
    bulk_memory_begin();
    bool needs_all = kind != READING_TOTALS || reading_has_span(arguments) ||
                     arguments_has(arguments, &option_pool);
    struct import_options import = {arguments_text(arguments, &option_binary),
                                    needs_all ? PROFILE_WHOLE : PROFILE_TOTALS};
    reading->path = path ? xstrdup(path) : find_newest_profile();
    if (!(path ? profile_load(&reading->profile, path, &import, error)
               : read_newest(&reading->profile, reading->path, &import, error))) {
        free(reading->path);
        return STATUS_FAILURE;
    }
    add_rss_if_asked(&reading->profile, arguments);
    if (!arguments_has(arguments, &option_json) && kind != READING_FOR_EXPORT &&
        kind != READING_WITH_WRAPPERS)
        profile_use_function_aliases(&reading->profile);
    struct query_options options = reading_options(arguments, &reading->alloc_fns);
    options.keep_wrappers |= kind == READING_WITH_WRAPPERS || kind == READING_FOR_CODE;
    if (kind == READING_FOR_CODE && !options.metric && !options.at && !options.pool &&
        recorded_cpu(&reading->profile))
        options.metric = METRIC_CPU;
    options.metric = kind == READING_CONTENTION ? METRIC_CONTENTION : options.metric;
    if (query_init(&reading->query, &reading->profile, &options, error))
        return STATUS_OK;
    VEC_FREE(reading->alloc_fns);
    profile_free(&reading->profile);
    free(reading->path);
    return STATUS_FAILURE;
}

void reading_close(struct reading *reading)
{
    query_free(&reading->query);
    VEC_FREE(reading->alloc_fns);
    profile_free(&reading->profile);
    free(reading->path);
}
