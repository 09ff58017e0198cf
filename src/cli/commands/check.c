#include "base/memory.h"
#include "cli/common/options.h"
#include "cli/common/reading.h"
#include "view/json/json.h"
#include "view/text/text.h"

#include <string.h>

enum { DEFAULT_CULPRITS = 5 };

static const struct option_spec option_max = {
    .name = "max",
    .value = "METRIC=LIMIT",
    .help = "a budget, such as peak=64MiB, allocs=2M or cpu=500ms",
    .repeats = true};
static const struct option_spec option_base = {
    .name = "base", .value = "OLD", .help = "the profile that --max-growth compares with"};
static const struct option_spec option_max_growth = {
    .name = "max-growth",
    .value = "[METRIC=]LIMIT",
    .help = "a budget for the growth since the base, such as 5% or leaked=1KiB",
    .repeats = true};
static const struct option_spec option_suppressions = {
    .name = "suppressions",
    .value = "FILE",
    .help = "excuse the leaks that FILE's 'leak:PATTERN' lines match",
    .repeats = true};
static const struct option_spec option_allow_incomplete = {
    .name = "allow-incomplete", .help = "judge by what was seen, where a profile has gaps"};
static const struct option_spec option_culprits = {
    .name = "rows",
    .letter = 'n',
    .value = "N",
    .help = "show N stacks for a broken budget (5); 0 shows all"};

static bool check_usage(const struct arguments *arguments, struct error *error)
{
    bool has_base = arguments_has(arguments, &option_base);
    if (has_base != arguments_has(arguments, &option_max_growth))
        return FAIL(error, "--base and --max-growth go together, as in 'cairn check --base "
                           "old.cairn --max-growth 5%%'");
    VEC_EACH (use, arguments->uses)
        if (use->option == &option_max && (*use->value == '=' || !strchr(use->value, '=')))
            return FAIL(error, "--max takes METRIC=LIMIT, such as peak=64MiB, not '%s'",
                        use->value);
    return has_base || arguments_has(arguments, &option_max) ||
           FAIL(error, "check needs a budget, as in 'cairn check --max peak=64MiB --max leaked=0'");
}

/* The metric's name goes to `names`. Without the metric no limit can be read, and none is needed.
 */
static int add_budget(struct check *check, const struct option_use *use, const struct query *query,
                      struct string_table *names, struct error *error)
{
    const char *equals = strrchr(use->value, '=');
    char *name = equals ? check_allocation(strndup(use->value, (size_t)(equals - use->value)))
                        : xstrdup(query->metric.name);
    struct budget budget = {.metric = string_table_get(names, string_table_add(names, name))};
    free(name);
    bool of_growth = use->option == &option_max_growth;
    const struct profile_column *column = query_column(query, budget.metric);
    budget.kind = of_growth ? BUDGET_GROWTH : BUDGET_MAX;
    if (column &&
        !budget_parse(&budget, equals ? equals + 1 : use->value, column->unit, of_growth, error))
        return STATUS_USAGE;
    return check_budget(check, budget, error) ? STATUS_OK : STATUS_FAILURE;
}

static int judge(const struct arguments *arguments, const struct query *query,
                 struct check_options options, struct suppressions *suppressions,
                 struct error *error)
{
    options.profile = query->profile;
    options.filters = query->options;
    options.filters.at = arguments_text(arguments, &option_at);
    struct check check = {.options = options};
    struct notes unusable = {0};
    bool has_own_rules = suppressions->rules.count;
    suppressions_add_built_in(suppressions, query->profile, &unusable);
    struct string_table names = {0};
    int status = STATUS_OK;
    VEC_EACH (use, arguments->uses)
        if (status == STATUS_OK &&
            (use->option == &option_max || use->option == &option_max_growth))
            status = add_budget(&check, use, query, &names, error);
    if (status == STATUS_OK) {
        if (check.suppressed)
            notes_add_all(&check.notes, &unusable);
        else if (has_own_rules)
            notes_add(
                &check.notes, NOTE_BUDGET,
                "Suppressions apply only to budgets of 'lost', 'reachable', 'leaked' and 'live'.");
        struct terminal terminal = terminal_open(stdout);
        if (arguments_has(arguments, &option_json))
            json_print_check(stdout, &check);
        else
            print_check(&terminal, &check);
        status = check.verdict == VERDICT_KEPT ? STATUS_OK : STATUS_FAILURE;
    }
    notes_free(&unusable);
    check_free(&check);
    string_table_free(&names);
    return status;
}

/* A bare --max-growth is of the new profile's default metric, even if the base lacks that. */
static int read_and_judge(const struct arguments *arguments, struct check_options options,
                          struct suppressions *suppressions, struct error *error)
{
    struct reading_pair pair;
    int status = reading_pair_open(&pair, arguments_text(arguments, &option_base),
                                   arguments->operands[0], arguments, error);
    if (status != STATUS_OK)
        return status;
    struct query query = pair.queries[SIDE_NEW];
    query.metric.name = pair.readings[SIDE_NEW].query.metric.name;
    options.base = pair.queries[SIDE_OLD].profile;
    if (options.base && !arguments->operand_count && is_one_run(options.base, query.profile) &&
        options.base->duration_ns == query.profile->duration_ns) {
        error_format(error, "the newest profile here is the base itself; name the one to check");
        status = STATUS_FAILURE;
    } else {
        status = judge(arguments, &query, options, suppressions, error);
    }
    reading_pair_close(&pair);
    return status;
}

static int run_check(const struct arguments *arguments, struct error *error)
{
    struct suppressions suppressions = {0};
    struct check_options options = {
        .suppressions = &suppressions,
        .allow_incomplete = arguments_has(arguments, &option_allow_incomplete),
        .max_culprits = DEFAULT_CULPRITS,
    };
    if (!check_usage(arguments, error) ||
        !arguments_count(arguments, &option_culprits, &options.max_culprits, error))
        return STATUS_USAGE;
    bool ok = true;
    VEC_EACH (use, arguments->uses)
        if (ok && use->option == &option_suppressions)
            ok = suppressions_read(&suppressions, use->value, error);
    int status = ok ? read_and_judge(arguments, options, &suppressions, error) : STATUS_FAILURE;
    suppressions_free(&suppressions);
    return status;
}

const struct command check_command = {
    .name = "check",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "hold a profile to budgets, for CI",
    .description =
        "Exits with 1 if a budget is broken, and shows the stacks responsible. It does the same if "
        "the profile cannot prove a budget, as when a heap was not seen or the run had not ended. "
        "What the C, C++ and Rust runtimes keep for themselves is no leak." ABOUT_FILE,
    .examples = TEXTS("cairn check --max peak=64MiB --max leaked=0",
                      "cairn check --max lost=0 --suppressions lsan.supp app.cairn",
                      "cairn check --base main.cairn --max-growth 5% --max-growth allocs=10%"),
    .options = OPTIONS(&option_max, &option_base, &option_max_growth, &option_suppressions,
                       &option_allow_incomplete, &option_culprits, QUERY_OPTIONS,
                       &option_keep_wrappers, &option_keep_plumbing, &option_json),
    .run = run_check,
};
