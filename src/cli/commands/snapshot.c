#include "base/memory.h"
#include "cli/common/running.h"
#include "os/output_file.h"
#include "query/select/query.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"

static const struct option_spec option_output =
    OUTPUT_OPTION("write the profile to FILE (PROGRAM.PID.snapshot-N.cairn)");
static const struct option_spec option_quiet = {
    .name = "quiet", .letter = 'q', .help = "do not say what was saved"};
static const struct option_spec option_holders = {
    .name = "holders",
    .help = "hold the program for a moment, to find what is lost and who holds the rest"};

static void print_saved(const struct profile *profile, const char *path)
{
    struct terminal terminal = terminal_open(stderr);
    terminal_print(&terminal, STYLE_PLAIN, "Saved ");
    terminal_print(&terminal, STYLE_STRONG, "%s", path);
    terminal_print(&terminal, STYLE_PLAIN, ", %s into the run",
                   figure_duration(profile->duration_ns).text);
    struct query query;
    struct error no_heap = {0};
    if (query_init(&query, profile,
                   &(struct query_options){.metric = METRIC_LIVE, .keep_wrappers = true},
                   &no_heap)) {
        if (query.metric.total) {
            terminal_print(&terminal, STYLE_PLAIN, ", with ");
            terminal_print(&terminal, STYLE_FIGURE, "%s",
                           figure_bytes((uint64_t)query.metric.total).text);
            terminal_print(&terminal, STYLE_PLAIN, " live");
        }
        query_free(&query);
    }
    terminal_line(&terminal, STYLE_PLAIN, ".");
}

static bool save(const struct remote_snapshot *snapshot, const char *path, bool is_quiet,
                 struct error *error)
{
    if (!remote_snapshot_save(snapshot, path, error))
        return false;
    if (is_quiet)
        return true;
    struct profile profile;
    if (!remote_snapshot_read(snapshot, &profile, error))
        return false;
    print_saved(&profile, path);
    profile_free(&profile);
    return true;
}

static int run_snapshot(const struct arguments *arguments, struct error *error)
{
    struct remote remote;
    int status = running_find(&remote, arguments, error);
    if (status != STATUS_OK)
        return status;
    const char *output = arguments_text(arguments, &option_output);
    struct remote_snapshot snapshot;
    if (!remote_snapshot(&remote,
                         arguments_has(arguments, &option_holders) ? CONTROL_SNAPSHOT_WITH_HOLDERS
                                                                   : CONTROL_SNAPSHOT_TO_KEEP,
                         &snapshot, error))
        return STATUS_FAILURE;
    char *path = output ? xstrdup(output) : remote_snapshot_path(&snapshot);
    bool is_saved = output_file_check(path, error) &&
                    save(&snapshot, path, arguments_has(arguments, &option_quiet), error);
    free(path);
    remote_snapshot_close(&snapshot);
    return is_saved ? STATUS_OK : STATUS_FAILURE;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "save the profile so far of a program that is being recorded",
    .description = "Writes a complete, ordinary profile while the recording goes on, also when the "
                   "program is blocked or stopped. Its metric 'live' is what the program holds at "
                   "this moment." ABOUT_PID,
    .examples = TEXTS("cairn snapshot 4711 && cairn top --metric live",
                      "cairn snapshot $(pgrep -n server) -o before.cairn",
                      "cairn snapshot --holders 4711 && cairn holders"),
    .options = OPTIONS(&option_output, &option_quiet, &option_holders),
    .run = run_snapshot,
};
