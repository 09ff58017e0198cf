/* cairn-pprof: the command line of gperftools' pprof, in front of Cairn's queries. */
#include "base/bulk_memory.h"
#include "base/memory.h"
#include "format/writers.h"
#include "gperftools/pprof/report.h"
#include "os/output_file.h"
#include "query/select/selection.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"
#include "view/common/labels.h"
#include "view/common/viewer.h"
#include "view/graph/graph.h"

#include <string.h>
#include <unistd.h>

enum { STATUS_OK = 0, STATUS_FAILURE = 1, STATUS_USAGE = 2 };

/* The file stays, since the viewer may read it long after we have gone. */
static bool show_graph(const char *dot, const struct pprof_options *options, struct error *error)
{
    const char *folder = getenv("TMPDIR"), *format = options->graph_format;
    int ending = (int)strcspn(format, ":");
    char *path = xasprintf("%s/cairn-pprof-XXXXXX.%.*s", folder && *folder ? folder : "/tmp",
                           ending, format);
    int descriptor = mkstemps(path, ending + 1);
    bool ok = descriptor >= 0 || FAIL(error, "cannot create %s: %m; set TMPDIR", path);
    if (ok) {
        close(descriptor);
        ok = graphviz_write(dot, format, path, error);
        if (!ok)
            unlink(path);
    }
    ok = ok && viewer_open(options->viewer, path, error);
    free(path);
    return ok;
}

static bool draw_graph(const struct query *query, const struct pprof_options *options,
                       const struct notes *notes, struct error *error)
{
    struct call_graph graph = call_graph_build(query, options->graph);
    char *dot = graph_to_dot(query, &graph, notes);
    bool ok = options->opens_graph ? show_graph(dot, options, error)
                                   : graphviz_write(dot, options->graph_format, NULL, error);
    free(dot);
    call_graph_free(&graph);
    return ok;
}

static bool write_output(struct sum *sum, const struct query *query,
                         const struct pprof_options *options, struct error *error)
{
    switch (options->output) {
    case OUTPUT_LIST:
        return pprof_print_list(query, options, &sum->notes, error);
    case OUTPUT_CALLGRIND:
    case OUTPUT_RAW:
        if (sum->has_negative)
            return FAIL(error, "some stacks shrank since the base, and the format has no negative "
                               "costs; add --drop_negative");
        if (options->output == OUTPUT_RAW)
            return pprof_print_raw(query, options, error);
        callgrind_write(query, stdout);
        return true;
    case OUTPUT_COLLAPSED:
        folded_write(query, stdout);
        return true;
    case OUTPUT_GRAPH:
        naming_mark_frames(&sum->profile, false, options->by_address);
        if (options->base)
            notes_add(&sum->notes, NOTE_OUTPUT,
                      "Costs are changes since %s; blue ones have fallen.", options->base);
        return draw_graph(query, options, &sum->notes, error);
    default:
        naming_mark_frames(&sum->profile, true, options->by_address);
        pprof_print_text(query, options);
        return true;
    }
}

/* Scripts keep one --ignore for all their profiles, so it need not match. */
static const char *choose_ignore(struct sum *sum, const char *pattern)
{
    bool *matched = xcalloc(sum->profile.functions.count, sizeof *matched);
    struct error error;
    if (pattern && !pattern_match_functions(&sum->profile, pattern, matched, &error)) {
        notes_add(&sum->notes, NOTE_OUTPUT, "Nothing was ignored: %s", error.message);
        pattern = NULL;
    }
    free(matched);
    return pattern;
}

/* As in pprof, the filters see the hidden functions, and the pattern need not match. */
static bool hide_functions(struct sum *sum, struct query *query, const char *pattern,
                           struct error *error)
{
    bool *hidden = xcalloc(sum->profile.functions.count, sizeof *hidden), ok = true;
    if (pattern_match_functions(&sum->profile, pattern, hidden, &(struct error){0})) {
        struct query_options options = {.metric = query->options.metric, .keep_wrappers = true};
        int64_t whole = query->metric.whole;
        sum_hide(sum, hidden, query->row_selected);
        query_free(query);
        ok = query_init(query, &sum->profile, &options, error);
        query->metric.whole = whole;
    }
    free(hidden);
    return ok;
}

static bool report(struct sum *sum, const struct pprof_options *options, struct error *error)
{
    struct profile *profile = &sum->profile;
    if (!options->keep_templates && options->output != OUTPUT_RAW)
        naming_strip_templates(profile);
    struct query_options filters = {.metric = profile_text(profile, profile->columns.items[0].name),
                                    .focus = options->focus,
                                    .ignore = choose_ignore(sum, options->ignore),
                                    .keep_wrappers = true};
    struct query query;
    if (!query_init(&query, profile, &filters, error) ||
        (options->hide && !hide_functions(sum, &query, options->hide, error)))
        return false;
    bool ok = write_output(sum, &query, options, error) && output_flush_stdout(error);
    if (ok) {
        struct terminal terminal = terminal_open(stderr);
        print_notes(&terminal, &sum->notes);
    }
    query_free(&query);
    return ok;
}

/* A profile in its place would be left out of the sum unnoticed. */
static bool check_program(const char *path, struct error *error)
{
    file_guard_enter();
    struct elf_image *image = elf_image_open(path, ELF_MAP, error);
    bool ok = image;
    elf_image_close(image);
    if (!ok)
        error_add_context(error, "the first argument must be the program");
    file_guard_leave();
    return ok;
}

static bool run(const struct pprof_options *options, struct error *error)
{
    if (options->output == OUTPUT_HELP || options->output == OUTPUT_VERSION) {
        if (options->output == OUTPUT_HELP)
            pprof_print_help();
        else
            puts("cairn-pprof " CAIRN_VERSION);
        return output_flush_stdout(error);
    }
    if (options->program && !check_program(options->program, error))
        return false;
    bulk_memory_begin();
    struct sum sum;
    bool ok = sum_load(&sum, options, error) && report(&sum, options, error);
    sum_free(&sum);
    return ok;
}

int main(int argc, char **argv)
{
    struct error error = {0};
    struct pprof_options options;
    int status = !pprof_options_parse(&options, argc, argv, &error) ? STATUS_USAGE
                 : run(&options, &error)                            ? STATUS_OK
                                                                    : STATUS_FAILURE;
    VEC_FREE(options.source_folders);
    if (status != STATUS_OK)
        error_print("cairn-pprof", error.message);
    return status;
}
