#include "cli/common/reading.h"
#include "view/common/labels.h"
#include "view/json/json.h"
#include "view/text/text.h"

static const struct option_spec option_callers = {
    .name = "callers", .help = "start where the cost arises, and follow callers"};
static const struct option_spec option_lines = {.name = "lines", .help = "the same as --by line"};
static const struct option_spec option_depth = {
    .name = "depth", .value = "N", .help = "follow at most N calls (100)"};

static bool read_options(const struct arguments *arguments, struct tree_options *options,
                         struct error *error)
{
    *options = (struct tree_options){
        .by = arguments_has(arguments, &option_lines)
                  ? BY_LINE
                  : (enum grouping)arguments_choice(arguments, &option_by),
        .callers = arguments_has(arguments, &option_callers),
        .threshold = 0.01,
        .max_depth = 100,
    };
    if (!grouping_follows_stacks(options->by))
        return FAIL(error, "a tree follows calls, so --by takes function, line, file or module");
    if (!arguments_share(arguments, &option_threshold, &options->threshold, error) ||
        !arguments_count(arguments, &option_depth, &options->max_depth, error))
        return false;
    return (options->max_depth && options->max_depth <= TREE_MAX_DEPTH) ||
           FAIL(error, "--depth goes from 1 to %d; 'cairn export' gives whole stacks",
                TREE_MAX_DEPTH);
}

static void print_text(const struct query *query, const struct tree_node *root,
                       struct tree_options options, const struct call_figures *calls,
                       const struct notes *notes)
{
    struct terminal terminal = terminal_open(stdout);
    print_heading(&terminal, query,
                  options.callers ? "each place above its callers"
                                  : "each place above its callees");
    if (root->value) {
        terminal_end_line(&terminal);
        print_tree(&terminal, root, options, &query->metric, calls);
    }
    print_notes(&terminal, notes);
}

static int run_tree(const struct arguments *arguments, struct error *error)
{
    struct tree_options options;
    if (!read_options(arguments, &options, error))
        return STATUS_USAGE;

    struct reading reading;
    int status = reading_open(&reading, arguments->operands[0], arguments, READING_TOTALS, error);
    if (status != STATUS_OK)
        return status;
    struct tree_node root = tree_build(&reading.query, options);
    struct call_figures *calls = options.by == BY_FUNCTION
                                     ? call_figures_new(&reading.query, reading.query.metric.id)
                                     : NULL;
    tree_add_calls(&root, calls, options.callers);
    struct notes notes = notes_collect(&reading.query);
    if (arguments_has(arguments, &option_json))
        json_print_tree(stdout, &reading.query, &root, &notes);
    else
        print_text(&reading.query, &root, options, calls, &notes);
    notes_free(&notes);
    call_figures_free(calls);
    tree_free(&root);
    reading_close(&reading);
    return STATUS_OK;
}

const struct command tree_command = {
    .name = "tree",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "show the tree of callees or of callers",
    .description =
        "Prints the tree of calls from the root, down to 1% of the total. Only a "
        "fork is indented: an only child stands right under its parent. The column 'other' sums "
        "the children that were cut, where together they are still below the threshold." ABOUT_FILE,
    .examples = TEXTS("cairn tree --threshold 5", "cairn tree --callers --lines --metric leaked"),
    .options = OPTIONS(&option_callers, &option_by, &option_lines, &option_depth, VIEW_OPTIONS,
                       &option_keep_plumbing),
    .run = run_tree,
};
