#include "cli/common/reading.h"
#include "view/common/labels.h"
#include "view/json/json.h"
#include "view/text/lock_text.h"

enum { DEFAULT_HOLDERS = 10 };
#define DEFAULT_THRESHOLD 0.005

static const struct option_spec option_holders = {
    .name = "rows", .letter = 'n', .value = "N", .help = "show N holders (10); 0 shows all"};
static const struct option_spec option_stacks = {
    .name = "stacks", .help = "show more of each stack, on lines of its own"};

static void print(const struct query *query, struct lock_view view, bool as_json)
{
    struct locks locks = locks_build(query);
    struct notes notes = notes_collect(query);
    struct terminal terminal = terminal_open(stdout);
    if (as_json) {
        json_object *document = json_new_document(&query->metric);
        json_put_locks(document, &locks, view.max_holders, view.threshold);
        json_finish(stdout, document, &notes);
    } else {
        print_locks(&terminal, &locks, view);
        print_notes(&terminal, &notes);
    }
    notes_free(&notes);
    locks_free(&locks);
}

static int run_locks(const struct arguments *arguments, struct error *error)
{
    bool as_json = arguments_has(arguments, &option_json);
    struct lock_view view = {as_json ? 0 : DEFAULT_HOLDERS,
                             .stacks = arguments_has(arguments, &option_stacks)};
    if (!arguments_count(arguments, &option_holders, &view.max_holders, error))
        return STATUS_USAGE;
    view.threshold = view.max_holders && !as_json ? DEFAULT_THRESHOLD : 0;
    if (!arguments_share(arguments, &option_threshold, &view.threshold, error))
        return STATUS_USAGE;

    struct reading reading;
    int status =
        reading_open(&reading, arguments->operands[0], arguments, READING_CONTENTION, error);
    if (status != STATUS_OK)
        return status;
    print(&reading.query, view, as_json);
    reading_close(&reading);
    return STATUS_OK;
}

const struct command locks_command = {
    .name = "locks",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "show who holds the locks that threads wait for, and any deadlock",
    .description =
        "Prints each line that held a lock while other threads waited for it, with the lines that "
        "waited below it. The times are those of the waiters, added up. A lock that is a global "
        "has its name. Deadlocks come first, with the stack of each thread and what it waits "
        "for.\n\n"
        "--thread, --focus and --ignore choose among the holders." ABOUT_FILE,
    .examples = TEXTS("cairn locks", "cairn locks --stacks --from 2s --to 3s",
                      "cairn locks --json server.cairn"),
    .options =
        OPTIONS(&option_holders, &option_stacks, MINE_OPTIONS, &option_process, &option_thread,
                &option_focus, &option_ignore, &option_from, &option_to, &option_keep_wrappers,
                &option_keep_plumbing, &option_threshold, &option_json),
    .run = run_locks,
};
