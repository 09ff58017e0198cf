#include "compare/compare.h"
#include "base/memory.h"
#include "cli/common/arguments.h"
#include "cli/common/options.h"
#include "os/output_file.h"
#include "query/select/selection.h"
#include "view/common/progress.h"
#include "view/json/json.h"
#include "view/text/compare_text.h"

#include <getopt.h>
#include <string.h>

#define DEFAULT_FOLDER "cairn-compare"

enum { MAX_RUNS = 1000 };

static const struct option_spec option_allocators = {
    .name = "allocators",
    .value = "LIST",
    .help = "run one program under each of these: glibc, tcmalloc, jemalloc, mimalloc, default or "
            "a library's path, with commas between"};
static const struct option_spec option_runs = {
    .name = "runs",
    .value = "N",
    .help = "time each variant N times (10, and up to 100 for a quick one)"};
static const struct option_spec option_warmup = {
    .name = "warmup", .value = "N", .help = "first run each N times without timing it (1)"};
static const struct option_spec option_input = {
    .name = "input",
    .value = "FILE",
    .help = "give FILE to every run as its stdin; - is Cairn's own"};
static const struct option_spec option_ignore_output = {
    .name = "ignore-output", .help = "compare variants even if they print different things"};
static const struct option_spec option_count = {
    .name = "count",
    .value = "REGEX",
    .help =
        "also count the calls of the functions that match, in a run of its own, and compare them"};
static const struct option_spec option_folder = {
    .name = "output",
    .letter = 'o',
    .value = "FOLDER",
    .help = "keep the profiles in FOLDER (" DEFAULT_FOLDER ")"};

extern const struct command compare_command;

/* A program's arguments are its own, but options may follow commands, which are one word each. */
static bool reread(const struct arguments *first, struct arguments *all, struct error *error)
{
    struct arguments rest = {.operands = first->operands, .operand_count = first->operand_count};
    struct command command = compare_command;
    command.runs_program = false;
    optind = 0;
    bool succeeded =
        arguments_has(first, &option_allocators) ||
        arguments_parse(&rest, &command, (int)first->operand_count + 1, first->operands - 1, error);
    *all = (struct arguments){.operands = rest.operands, .operand_count = rest.operand_count};
    VEC_EACH (use, first->uses)
        VEC_PUSH(all->uses, *use);
    VEC_EACH (use, rest.uses)
        VEC_PUSH(all->uses, *use);
    arguments_free(&rest);
    return succeeded;
}

typedef VEC(char *) name_list;

/* The names point into `list`. */
static bool read_allocators(char *list, name_list *names, struct error *error)
{
    while (list) {
        char *name = strsep(&list, ",");
        if (!allocator_check_name(name, error))
            return false;
        VEC_PUSH(*names, name);
    }
    size_t count = VEC_PUSH(*names, NULL);
    return (count >= 2 && count <= MAX_VARIANTS) ||
           FAIL(error, "--allocators takes from 2 to %d, such as glibc,tcmalloc", MAX_VARIANTS);
}

static bool check_commands(const struct arguments *arguments, struct error *error)
{
    if (arguments->operand_count < 2)
        return FAIL(error, "compare needs two commands, each in quotes, or --allocators "
                           "glibc,tcmalloc and a program");
    return arguments->operand_count <= MAX_VARIANTS ||
           FAIL(error, "compare takes %d commands at most; put each in quotes", MAX_VARIANTS);
}

static bool read_counts(const struct arguments *arguments, struct comparison_options *options,
                        struct error *error)
{
    if (!arguments_count(arguments, &option_runs, &options->runs, error) ||
        !arguments_count(arguments, &option_warmup, &options->warmup, error))
        return false;
    if (arguments_has(arguments, &option_runs) && (options->runs < 2 || options->runs > MAX_RUNS))
        return FAIL(error, "--runs takes a number from 2 to %d, not %zu", MAX_RUNS, options->runs);
    return options->warmup <= MAX_RUNS ||
           FAIL(error, "--warmup takes a number up to %d, not %zu", MAX_RUNS, options->warmup);
}

static int compare_and_print(const struct comparison_options *options, bool as_json,
                             struct error *error)
{
    struct comparison comparison;
    bool succeeded = comparison_run(&comparison, options, error);
    progress_bar_show(NULL, 0, 0);
    if (succeeded) {
        struct terminal terminal = terminal_open(stdout);
        if (as_json)
            json_print_comparison(stdout, &comparison);
        else
            print_comparison(&terminal, &comparison);
        succeeded = output_flush_stdout(error);
    }
    size_t rejected = 0;
    VEC_EACH (variant, comparison.variants)
        rejected += variant->status != VARIANT_OK;
    int status = succeeded && !rejected ? STATUS_OK : STATUS_FAILURE;
    if (comparison.interruption) {
        error_format(error, "interrupted%s",
                     comparison.contrasts.count ? "; the results are of the runs so far" : "");
        status = status_of_signal(comparison.interruption);
    } else if (succeeded && rejected) {
        error_format(error, "%zu of %zu variants could not be compared", rejected,
                     comparison.variants.count);
    }
    comparison_free(&comparison);
    return status;
}

static int run_with(const struct arguments *arguments, struct error *error)
{
    const char *folder = arguments_text(arguments, &option_folder),
               *list = arguments_text(arguments, &option_allocators);
    struct comparison_options options = {
        .warmup = 1,
        .input = arguments_text(arguments, &option_input),
        .folder = folder ? folder : DEFAULT_FOLDER,
        .ignores_output = arguments_has(arguments, &option_ignore_output),
        .counted = arguments_text(arguments, &option_count),
        .on_progress = progress_bar_show,
    };
    char *copy = list ? xstrdup(list) : NULL;
    name_list names = {0};
    bool is_valid =
        read_counts(arguments, &options, error) &&
        (!options.counted || pattern_check(options.counted, error)) &&
        (list ? read_allocators(copy, &names, error) : check_commands(arguments, error));
    options.allocators = names.items;
    *(list ? &options.program : &options.commands) = arguments->operands;
    int status = is_valid
                     ? compare_and_print(&options, arguments_has(arguments, &option_json), error)
                     : STATUS_USAGE;
    VEC_FREE(names);
    free(copy);
    return status;
}

static int run_compare(const struct arguments *first, struct error *error)
{
    struct arguments arguments;
    int status = STATUS_USAGE;
    if (reread(first, &arguments, error)) {
        status = STATUS_OK;
        if (arguments_has(&arguments, &option_help))
            help_print_command(&compare_command);
        else
            status = run_with(&arguments, error);
    }
    arguments_free(&arguments);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .operands = "'COMMAND A' 'COMMAND B'... | -- PROGRAM...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .runs_program = true,
    .summary = "time variants of a program, and explain the difference",
    .description =
        "Times several commands, or one program under several allocators, in turn and without a "
        "profiler. "
        "Recorded runs then split each one's difference from the first into kernel, allocator, "
        "program and waiting, and name the lines responsible. Where a setting of glibc addresses "
        "the cause, that is timed too."
        "\n\nA variant that fails, prints something else than the first or is not served by its "
        "allocator "
        "is reported and not compared, and the exit status is then 1.",
    .examples = TEXTS("cairn compare --allocators glibc,tcmalloc,jemalloc -- ./server --selftest",
                      "cairn compare './old data.csv' './new data.csv'",
                      "cairn compare --input big.json './parse' 'THREADS=4 ./parse'"),
    .options = OPTIONS(&option_allocators, &option_runs, &option_warmup, &option_input,
                       &option_ignore_output, &option_count, &option_folder, &option_json),
    .run = run_compare,
};
