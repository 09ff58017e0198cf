#include "cli/common/reading.h"
#include "view/json/json.h"
#include "view/text/text.h"

static int run_diff(const struct arguments *arguments, struct error *error)
{
    struct table_options options;
    if (!read_table_options(arguments, &options, error))
        return STATUS_USAGE;

    struct reading_pair pair;
    int status =
        reading_pair_open(&pair, arguments->operands[0], arguments->operands[1], arguments, error);
    if (status != STATUS_OK)
        return status;
    struct diff diff = diff_build(pair.queries, options);
    struct holder_tree holders;
    bool has_holders = holder_tree_build_beside(
        &holders, pair.queries, SIDES, options.threshold ? options.threshold : HOLDER_THRESHOLD);
    if (has_holders)
        holder_tree_add_notes(&diff.notes, &holders);
    struct terminal terminal = terminal_open(stdout);
    if (arguments_has(arguments, &option_json))
        json_print_diff(stdout, &diff, has_holders ? &holders : NULL);
    else
        print_diff(&terminal, pair.queries, &diff, has_holders ? &holders : NULL);
    holder_tree_free(&holders);
    diff_free(&diff);
    reading_pair_close(&pair);
    return STATUS_OK;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "show what changed between two profiles",
    .description = "Prints the places whose cost changed, the largest change first. Places are "
                   "matched by name, so the two may be different builds, or snapshots of one run. "
                   "The rows add up to the total change. A filter need only match in one of the "
                   "two. If both have holders, those that changed most follow.",
    .examples = TEXTS("cairn diff before.cairn after.cairn",
                      "cairn diff --metric cpu --cum before.cairn after.cairn",
                      "cairn diff --metric live --by line morning.cairn evening.cairn"),
    .options = OPTIONS(&option_by, &option_cum, &option_rows, VIEW_OPTIONS, &option_keep_plumbing),
    .run = run_diff,
};
