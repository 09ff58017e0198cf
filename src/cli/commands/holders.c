#include "cli/common/reading.h"
#include "view/common/labels.h"
#include "view/json/json.h"
#include "view/text/holder_text.h"

enum { GROUP_BY_HOLDER, GROUP_BY_TYPE };

static const struct option_spec option_moment = {
    .name = "at", .value = "WHEN", .help = "peak, end or a mark (peak; of a snapshot, end)"};
static const struct option_spec option_grouping = {.name = "by",
                                                   .value = "KIND",
                                                   .help = "what a row stands for",
                                                   .choices = TEXTS("holder", "type")};
static const struct option_spec option_base = {
    .name = "base", .value = "OLD", .help = "show which holders changed since this profile"};
static const struct option_spec option_depth = {
    .name = "depth", .value = "N", .help = "show at most N levels"};

static bool read_options(const struct arguments *arguments, struct holder_options *options,
                         struct error *error)
{
    *options = (struct holder_options){
        .moment = arguments_text(arguments, &option_moment),
        .by_type = arguments_choice(arguments, &option_grouping) == GROUP_BY_TYPE,
        .threshold = HOLDER_THRESHOLD,
        .max_depth = HOLDER_MAX_DEPTH,
    };
    return arguments_share(arguments, &option_threshold, &options->threshold, error) &&
           arguments_count(arguments, &option_depth, &options->max_depth, error) &&
           (options->max_depth || FAIL(error, "--depth is at least 1"));
}

static void print(const struct holder_tree *tree, const struct reading_pair *pair, bool as_json)
{
    struct notes notes = holder_tree_compares(tree) ? diff_notes_collect(pair->queries)
                                                    : notes_collect(&pair->queries[SIDE_NEW]);
    holder_tree_add_notes(&notes, tree);
    struct terminal terminal = terminal_open(stdout);
    if (as_json) {
        json_finish(stdout, json_new_holders(tree), &notes);
    } else {
        print_holders(&terminal, tree);
        print_notes(&terminal, &notes);
    }
    notes_free(&notes);
}

static int run_holders(const struct arguments *arguments, struct error *error)
{
    struct holder_options options;
    if (!read_options(arguments, &options, error))
        return STATUS_USAGE;

    struct reading_pair pair;
    int status = reading_pair_open(&pair, arguments_text(arguments, &option_base),
                                   arguments->operands[0], arguments, error);
    if (status != STATUS_OK)
        return status;
    struct holder_tree tree;
    bool ok =
        holder_tree_build(&tree, &pair.queries[pair.first], SIDES - pair.first, options, error);
    if (ok) {
        print(&tree, &pair, arguments_has(arguments, &option_json));
        holder_tree_free(&tree);
    }
    reading_pair_close(&pair);
    return ok ? STATUS_OK : STATUS_FAILURE;
}

const struct command holders_command = {
    .name = "holders",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "show which variables and fields keep the heap alive",
    .description =
        "Prints the tree of what would be freed if each holder let go, down to 1% of the total. It "
        "leads from a global, a thread-local or a function's local through the names of fields. "
        "What several holders keep alive is shown as shared. With --focus, only the blocks that "
        "were allocated through a function count, which shows who holds them.\n\n"
        "The profile must be from 'cairn record --holders' or 'cairn snapshot "
        "--holders'." ABOUT_FILE,
    .examples =
        TEXTS("cairn holders", "cairn holders --at end --focus make_text",
              "cairn holders --by type", "cairn holders --base morning.cairn evening.cairn"),
    .options = OPTIONS(&option_moment, &option_grouping, &option_base, &option_depth, MINE_OPTIONS,
                       &option_process, &option_focus, &option_ignore, &option_alloc_fn,
                       &option_keep_wrappers, &option_threshold, &option_json),
    .run = run_holders,
};
