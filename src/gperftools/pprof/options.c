#include "gperftools/pprof/options.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/suggestion.h"
#include "query/select/selection.h"
#include "source/finder.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* Of each of the first three kinds, only one flag may be given. */
enum kind { KIND_OUTPUT, KIND_GRANULARITY, KIND_METRIC, KIND_OTHER, KIND_UNSUPPORTED };

static const char *const kind_titles[] = {
    [KIND_OUTPUT] = "Output",
    [KIND_GRANULARITY] = "Granularity",
    [KIND_METRIC] = "Value",
    [KIND_OTHER] = "Other flags",
};

struct flag {
    const char *name;
    const char *value; /* what help calls its value, or NULL */
    enum kind kind;
    const char *help; /* for an unsupported flag, what to do instead */

    enum output output;
    const char *format, *viewer; /* "" is the user's browser */
    enum grouping by;
    const char *metric;
};

#define GRAPH(...) .output = OUTPUT_GRAPH, .format = __VA_ARGS__
#define NO_CONTENTION "contention profiles are not read; 'cairn top --metric wall' shows waiting"
#define NO_LIBRARY_PATHS "libraries are read from the paths in the profile, so put them there"

static const struct flag flags[] = {
    {"text", NULL, KIND_OUTPUT, "a table (the default)", .output = OUTPUT_TEXT},
    {"list", "REGEX", KIND_OUTPUT, "source of the functions that match", .output = OUTPUT_LIST},
    {"callgrind", NULL, KIND_OUTPUT, "for KCachegrind", .output = OUTPUT_CALLGRIND},
    {"collapsed", NULL, KIND_OUTPUT, "folded stacks, for flame graphs", .output = OUTPUT_COLLAPSED},
    {"raw", NULL, KIND_OUTPUT, "a profile that holds its names, and needs no program",
     .output = OUTPUT_RAW},
    {"dot", NULL, KIND_OUTPUT, "the call graph, for Graphviz", GRAPH("dot")},
    {"svg", NULL, KIND_OUTPUT, "the call graph as SVG", GRAPH("svg")},
    {"pdf", NULL, KIND_OUTPUT, "the call graph as PDF", GRAPH("pdf")},
    {"ps", NULL, KIND_OUTPUT, "the call graph as PostScript", GRAPH("ps:cairo")},
    {"gif", NULL, KIND_OUTPUT, "the call graph as GIF", GRAPH("gif")},
    {"gv", NULL, KIND_OUTPUT, "show the call graph in gv", GRAPH("ps:cairo", .viewer = "gv")},
    {"evince", NULL, KIND_OUTPUT, "show it in evince", GRAPH("pdf", .viewer = "evince")},
    {"web", NULL, KIND_OUTPUT, "show it with $BROWSER or xdg-open", GRAPH("svg", .viewer = "")},
    {"help", NULL, KIND_OUTPUT, "this help", .output = OUTPUT_HELP},
    {"version", NULL, KIND_OUTPUT, "the version", .output = OUTPUT_VERSION},

    {"functions", NULL, KIND_GRANULARITY, "by function (the default)", .by = BY_NAME},
    {"lines", NULL, KIND_GRANULARITY, "by source line", .by = BY_LINE},
    {"addresses", NULL, KIND_GRANULARITY, "by address within its file", .by = BY_LINE},
    {"files", NULL, KIND_GRANULARITY, "by source file", .by = BY_FILE},

    {"inuse_space", NULL, KIND_METRIC, "live bytes (the default without CPU samples)",
     .metric = METRIC_LIVE},
    {"inuse_objects", NULL, KIND_METRIC, "live blocks", .metric = METRIC_LIVE_BLOCKS},
    {"alloc_space", NULL, KIND_METRIC, "bytes ever allocated", .metric = METRIC_BYTES},
    {"alloc_objects", NULL, KIND_METRIC, "blocks ever allocated", .metric = METRIC_ALLOCS},
    {"metric", "NAME", KIND_METRIC, .help = "any of Cairn's metrics, such as peak"},

    {"cum", NULL, KIND_OTHER, .help = "sort by cumulative cost"},
    {"focus", "REGEX", KIND_OTHER, .help = "only stacks with a function that matches"},
    {"ignore", "REGEX", KIND_OTHER, .help = "leave out stacks with a function that matches"},
    {"hide", "REGEX", KIND_OTHER, .help = "give the cost of functions that match to their callers"},
    {"base", "PROFILE", KIND_OTHER, .help = "subtract this profile"},
    {"drop_negative", NULL, KIND_OTHER, .help = "leave out stacks that shrank since the base"},
    {"show_bytes", NULL, KIND_OTHER, .help = "bytes in place of megabytes"},
    {"unit", "UNIT", KIND_OTHER, .help = "figures of text in ns, us, ms, s, B, kB, MB or GB"},
    {"no_strip_temp", NULL, KIND_OTHER, .help = "keep template arguments in names"},
    {"nodecount", "N", KIND_OTHER, .help = "draw at most N nodes (80)"},
    {"nodefraction", "F", KIND_OTHER, .help = "leave out nodes below F of the total (0.005)"},
    {"edgefraction", "F", KIND_OTHER, .help = "leave out edges below F of the total (0.001)"},
    {"maxdegree", "N", KIND_OTHER, .help = "at most N edges into or out of a node (8)"},
    {"source-dir", "FOLDER", KIND_OTHER, .help = "look here for source that has moved"},
    {"no-auto-signal-frm", NULL, KIND_OTHER, .help = "no effect: shared frames are always kept"},
    {"test_stride", "N", KIND_OTHER, .help = "no effect: it tests how pprof reads a file"},

    {"interactive", NULL, KIND_UNSUPPORTED, .help = "use --text, --list or --web, one at a time"},
    {"disasm", "REGEX", KIND_UNSUPPORTED, .help = "use --list, or 'cairn list --asm'"},
    {"symbols", NULL, KIND_UNSUPPORTED, .help = "use 'addr2line -f -C'"},
    {"stacks", NULL, KIND_UNSUPPORTED, .help = "use --collapsed"},
    {"show_addresses", NULL, KIND_UNSUPPORTED, .help = "use --addresses"},
    {"heapcheck", NULL, KIND_UNSUPPORTED, .help = "use 'cairn check --max leaked=0'"},
    {"scale", "N", KIND_UNSUPPORTED, .help = "zoom in the viewer"},
    {"seconds", "N", KIND_UNSUPPORTED,
     .help = "save the server's profile in a file, and name that"},
    {"add_lib", "FILE", KIND_UNSUPPORTED, .help = NO_LIBRARY_PATHS},
    {"lib_prefix", "FOLDERS", KIND_UNSUPPORTED, .help = NO_LIBRARY_PATHS},
    {"tools", "PREFIX", KIND_UNSUPPORTED, .help = "leave it out, since no binutils are run"},
    {"total_delay", NULL, KIND_UNSUPPORTED, .help = NO_CONTENTION},
    {"contentions", NULL, KIND_UNSUPPORTED, .help = NO_CONTENTION},
    {"mean_delay", NULL, KIND_UNSUPPORTED, .help = NO_CONTENTION},
    {"debug", NULL, KIND_UNSUPPORTED, .help = "leave it out"},
    {"test", NULL, KIND_UNSUPPORTED, .help = "leave it out"},
};

/* getopt returns this plus a flag's index. */
enum { FIRST_CODE = 256, FLAG_WIDTH = 24 };

void pprof_print_help(void)
{
    puts("Usage: cairn-pprof [flags] [PROGRAM] PROFILE...\n\n"
         "Reads gperftools' profiles, Cairn's and all that Cairn imports, with the flags\n"
         "of gperftools' pprof. Several profiles are added up. PROGRAM may be left out\n"
         "before a single profile.");
    for (const struct flag *flag = flags; flag->kind != KIND_UNSUPPORTED; flag++) {
        if (flag == flags || flag->kind != flag[-1].kind)
            printf("\n%s:\n", kind_titles[flag->kind]);
        int width = printf("  --%s%s%s", flag->name, flag->value ? "=" : "",
                           flag->value ? flag->value : "");
        printf("%*s%s\n", FLAG_WIDTH - width, "", flag->help);
    }
    puts("\nExamples:\n"
         "  cairn-pprof --text --focus=parse ./app app.prof\n"
         "  cairn-pprof --web --base=app.0001.heap ./app app.0009.heap");
}

static bool read_count(const char *name, const char *text, size_t *count, struct error *error)
{
    return count_parse(text, count) ||
           FAIL(error, "--%s takes a whole number, not '%s'", name, text);
}

static bool read_fraction(const char *name, const char *text, double *share, struct error *error)
{
    char *end;
    *share = strtod(text, &end);
    return (end != text && !*end && *share >= 0 && *share <= 1) ||
           FAIL(error, "--%s takes a number from 0 to 1, not '%s'", name, text);
}

/* As in pprof, an empty pattern is none. */
static bool read_pattern(const char *text, const char **pattern, struct error *error)
{
    *pattern = *text ? text : NULL;
    return pattern_check(text, error);
}

/* Go's pprof has this flag, and these spellings. */
static bool read_unit(const char *text, const struct unit **unit, struct error *error)
{
    static const struct unit units[] = {
        {" ns nanosecond nanoseconds ", "ns", PROFILE_UNIT_MICROSECONDS, 1e-3},
        {" us microsecond microseconds ", "us", PROFILE_UNIT_MICROSECONDS, 1},
        {" ms millisecond milliseconds ", "ms", PROFILE_UNIT_MICROSECONDS, 1e3},
        {" s sec second seconds ", "s", PROFILE_UNIT_MICROSECONDS, 1e6},
        {" b byte bytes ", "B", PROFILE_UNIT_BYTES, 1},
        {" kb kbyte kilobyte kilobytes ", "kB", PROFILE_UNIT_BYTES, 1 << 10},
        {" mb mbyte megabyte megabytes ", "MB", PROFILE_UNIT_BYTES, 1 << 20},
        {" gb gbyte gigabyte gigabytes ", "GB", PROFILE_UNIT_BYTES, 1 << 30},
    };
    char *word = xasprintf(" %s ", text);
    bool is_usual = strcasestr(" auto minimum count ", word);
    *unit = NULL;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasestr(units[i].names, word))
            *unit = &units[i];
    free(word);
    return *unit || is_usual ||
           FAIL(error, "--unit takes ns, us, ms, s, B, kB, MB or GB, not '%s'", text);
}

static bool apply_other(struct pprof_options *options, const char *name, const char *value,
                        struct error *error)
{
    options->cumulative |= strcmp(name, "cum") == 0;
    options->drop_negative |= strcmp(name, "drop_negative") == 0;
    options->show_bytes |= strcmp(name, "show_bytes") == 0;
    options->keep_templates |= strcmp(name, "no_strip_temp") == 0;
    if (strcmp(name, "base") == 0)
        options->base = value;
    if (strcmp(name, "focus") == 0)
        return read_pattern(value, &options->focus, error);
    if (strcmp(name, "ignore") == 0)
        return read_pattern(value, &options->ignore, error);
    if (strcmp(name, "hide") == 0)
        return read_pattern(value, &options->hide, error);
    if (strcmp(name, "unit") == 0)
        return read_unit(value, &options->unit, error);
    if (strcmp(name, "nodecount") == 0)
        return read_count(name, value, &options->graph.max_nodes, error);
    if (strcmp(name, "maxdegree") == 0)
        return read_count(name, value, &options->graph.max_degree, error);
    if (strcmp(name, "nodefraction") == 0)
        return read_fraction(name, value, &options->graph.node_threshold, error);
    if (strcmp(name, "edgefraction") == 0)
        return read_fraction(name, value, &options->graph.edge_threshold, error);
    if (strcmp(name, "source-dir") == 0) {
        VEC_PUSH(options->source_folders, value);
        return source_check_folder(value, error);
    }
    return true;
}

static bool apply(struct pprof_options *options, const struct flag *flag, const char *value,
                  struct error *error)
{
    switch (flag->kind) {
    case KIND_OUTPUT:
        options->output = flag->output;
        options->graph_format = flag->format;
        options->opens_graph = flag->viewer;
        options->viewer = flag->viewer && *flag->viewer ? flag->viewer : NULL;
        options->list = value;
        return pattern_check(value, error);
    case KIND_GRANULARITY:
        options->graph.by = flag->by;
        options->by_address = strcmp(flag->name, "addresses") == 0;
        return true;
    case KIND_METRIC:
        options->metric = flag->metric ? flag->metric : value;
        return true;
    case KIND_OTHER:
        return apply_other(options, flag->name, value, error);
    default:
        return FAIL(error, "--%s is not supported; %s", flag->name, flag->help);
    }
}

static bool reject(const char *word, struct error *error)
{
    if (optopt >= FIRST_CODE) {
        const struct flag *flag = &flags[optopt - FIRST_CODE];
        return flag->value
                   ? FAIL(error, "--%s needs a value: --%s=%s", flag->name, flag->name, flag->value)
                   : FAIL(error, "--%s takes no value", flag->name);
    }
    word += strspn(word, "-");
    char *name = check_allocation(strndup(word, strcspn(word, "=")));
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        suggestion_consider(&suggestion, flags[i].name);
    if (suggestion.best)
        error_format(error, "unknown flag '--%s'; did you mean '--%s'?", name, suggestion.best);
    else
        error_format(error, "unknown flag '--%s'; 'cairn-pprof --help' lists the flags", name);
    free(name);
    return false;
}

bool pprof_options_parse(struct pprof_options *options, int argc, char **argv, struct error *error)
{
    *options = (struct pprof_options){.graph = {.by = BY_NAME,
                                                .max_nodes = 80,
                                                .node_threshold = 0.005,
                                                .edge_threshold = 0.001,
                                                .max_degree = 8}};
    struct option names[COUNT_OF(flags) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        names[i] = (struct option){flags[i].name, flags[i].value ? required_argument : no_argument,
                                   NULL, FIRST_CODE + (int)i};

    const struct flag *chosen[KIND_UNSUPPORTED + 1] = {0};
    opterr = 0;
    for (int code; (code = getopt_long_only(argc, argv, "", names, NULL)) != -1;) {
        if (code < FIRST_CODE)
            return reject(argv[optind - 1], error);
        const struct flag *flag = &flags[code - FIRST_CODE], *rival = chosen[flag->kind];
        if (!apply(options, flag, flag->value ? optarg : "", error))
            return false;
        if (options->output == OUTPUT_HELP || options->output == OUTPUT_VERSION)
            return true;
        if (flag->kind < KIND_OTHER && rival && rival != flag)
            return FAIL(error, "--%s and --%s exclude each other", rival->name, flag->name);
        chosen[flag->kind] = flag;
    }
    if (optind == argc)
        return FAIL(error, "a profile is missing; usage: cairn-pprof [flags] PROGRAM PROFILE...");
    options->program = argc - optind > 1 ? argv[optind++] : NULL;
    options->profiles = argv + optind;
    return true;
}
