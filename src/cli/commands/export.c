#include "cli/common/options.h"
#include "cli/common/reading.h"
#include "format/pprof.h"
#include "format/pprof_types.h"
#include "format/writers.h"
#include "os/output_file.h"
#include "query/totals/heap_metrics.h"
#include "view/common/labels.h"
#include "view/graph/graph.h"

#include <string.h>
#include <unistd.h>

enum format { FOLDED, PPROF, CALLGRIND, MASSIF, GPERFTOOLS_CPU, GPERFTOOLS_HEAP, SVG };

static const char *const format_names[] = {
    [FOLDED] = "folded",
    [PPROF] = "pprof",
    [CALLGRIND] = "callgrind",
    [MASSIF] = "massif",
    [GPERFTOOLS_CPU] = "gperftools-cpu",
    [GPERFTOOLS_HEAP] = "gperftools-heap",
    [SVG] = "svg",
    NULL,
};

static const struct option_spec option_format = {
    .name = "format", .value = "NAME", .help = "the format to write", .choices = format_names};
static const struct option_spec option_output =
    OUTPUT_OPTION("write to FILE instead of the standard output");
static const struct option_spec option_tree_threshold = {
    .name = "threshold",
    .value = "PCT",
    .help = "massif: gather callers below this share of their snapshot (1); svg: callees below "
            "this share of the total (0.1)"};

struct job {
    enum format format;
    const char *path; /* NULL: the standard output */
    struct pprof_limits limits;
    double threshold;
    struct notes notes; /* for the standard error */
};

static bool check_pprof_only(const struct arguments *arguments, const struct option_spec *option,
                             struct error *error)
{
    return !arguments_has(arguments, option) ||
           arguments_choice(arguments, &option_format) == PPROF ||
           FAIL(error, "--%s goes with --format pprof only", option->name);
}

static bool check_metric(const char *metric, enum format format, struct error *error)
{
    if (metric && format == MASSIF && !metric_is_level(metric_named(metric)))
        return FAIL(error, "massif holds only %s; use --format pprof for '%s'",
                    metric_list(metric_is_level).text, metric);
    if (metric && format == GPERFTOOLS_CPU && metric_named(metric)->id != METRIC_ID_CPU)
        return FAIL(error, "gperftools-cpu holds only cpu; use --format pprof for '%s'", metric);
    if (metric && format == GPERFTOOLS_HEAP && !pprof_is_heap_metric(metric))
        return FAIL(error,
                    "gperftools-heap holds only live, allocs and bytes; use --format pprof "
                    "for '%s'",
                    metric);
    return true;
}

static bool read_job(const struct arguments *arguments, struct job *job, struct error *error)
{
    if (!arguments_has(arguments, &option_format)) {
        char *names = option_list_choices(&option_format);
        error_format(error, "export needs --format %s", names);
        free(names);
        return false;
    }
    const char *path = arguments_text(arguments, &option_output);
    *job = (struct job){.format = (enum format)arguments_choice(arguments, &option_format),
                        .path = path && strcmp(path, "-") != 0 ? path : NULL,
                        .threshold = 0.01};
    if (job->format == SVG)
        job->threshold = FLAME_DEFAULT_THRESHOLD;
    else if (job->format != MASSIF && arguments_has(arguments, &option_tree_threshold))
        return FAIL(error, "--threshold goes with --format massif or svg only");
    if (!arguments_share(arguments, &option_tree_threshold, &job->threshold, error) ||
        !check_pprof_only(arguments, &option_max_samples, error) ||
        !check_pprof_only(arguments, &option_max_bytes, error) ||
        !read_pprof_limits(arguments, &job->limits, error) ||
        !check_metric(arguments_text(arguments, &option_metric), job->format, error))
        return false;
    bool is_binary = job->format == PPROF || job->format == GPERFTOOLS_CPU;
    return !is_binary || job->path || !isatty(STDOUT_FILENO) ||
           FAIL(error, "%s is a binary format; name a file with -o, or redirect the output",
                format_names[job->format]);
}

/* For the formats that have no place for the usual default, the peak. NULL keeps that. */
static const char *default_metric(const struct query *query, enum format format)
{
    if (format == GPERFTOOLS_CPU)
        return METRIC_CPU;
    if (format == GPERFTOOLS_HEAP)
        return METRIC_LIVE;
    if (format == MASSIF && !metric_is_level(&metric_table[query->metric.id]))
        return query_column(query, METRIC_LIVE) ? METRIC_LIVE : METRIC_PEAK;
    if (format != PPROF || query->options.at || !query_column(query, METRIC_BYTES))
        return NULL;
    return query->profile->ending == PROFILE_ENDING_RUNNING ? METRIC_LIVE : METRIC_BYTES;
}

static bool apply_default_metric(struct query *query, enum format format, struct error *error)
{
    struct query_options options = query->options;
    if (options.metric || !(options.metric = default_metric(query, format)))
        return true;
    struct query chosen;
    if (!query_init(&chosen, query->profile, &options, error))
        return false;
    query_free(query);
    *query = chosen;
    return true;
}

static void write_pprof(struct job *job, const struct query *query, FILE *stream)
{
    struct pprof_file file = pprof_encode(query, job->limits);
    fwrite(file.data, 1, file.size, stream);
    free(file.data);
    if (file.cut_samples)
        notes_add(&job->notes, NOTE_OUTPUT,
                  "To keep within the limit, the %s smallest samples became one, "
                  "\"" PPROF_OTHER "\". The totals are exact.",
                  figure_count(file.cut_samples).text);
}

static void write_format(struct job *job, const struct query *query, FILE *stream)
{
    switch (job->format) {
    case FOLDED:
        folded_write(query, stream);
        break;
    case PPROF:
        write_pprof(job, query, stream);
        break;
    case CALLGRIND:
        callgrind_write(query, stream);
        break;
    case MASSIF:
        massif_write(query, job->threshold, stream);
        break;
    case GPERFTOOLS_CPU:
        gperftools_write_cpu(query, stream);
        break;
    case GPERFTOOLS_HEAP:
        gperftools_write_heap(query, stream);
        break;
    case SVG:
        flame_write_svg(stream, query, job->threshold, &job->notes);
        break;
    }
}

static bool export_query(struct job *job, const struct query *query, struct error *error)
{
    job->notes = notes_collect(query);
    if (job->format == GPERFTOOLS_CPU || job->format == GPERFTOOLS_HEAP)
        gperftools_add_notes(&job->notes, query);
    if ((job->format == PPROF || job->format == GPERFTOOLS_HEAP) &&
        pprof_is_heap_metric(query->metric.name))
        heap_metrics_add_notes(&job->notes, query);
    if (job->format == MASSIF && !query->profile->points.count)
        notes_add(&job->notes, NOTE_OUTPUT,
                  "This profile has no timeline, so there are snapshots "
                  "only of the peak and of what a single process left.");
    struct output_file file;
    bool ok = output_file_open(&file, job->path, error);
    if (ok)
        write_format(job, query, file.stream);
    ok = ok && output_file_commit(&file, error);
    if (ok) {
        struct terminal terminal = terminal_open(stderr);
        print_notes(&terminal, &job->notes);
    }
    notes_free(&job->notes);
    return ok;
}

static int run_export(const struct arguments *arguments, struct error *error)
{
    struct job job;
    if (!read_job(arguments, &job, error))
        return STATUS_USAGE;
    struct reading reading;
    /* Viewers chart massif's innermost frames, which would otherwise be xmalloc and its kin. */
    enum reading_kind kind =
        job.format == MASSIF || job.format == SVG ? READING_FOR_EXPORT : READING_WITH_WRAPPERS;
    int status = reading_open(&reading, arguments->operands[0], arguments, kind, error);
    if (status != STATUS_OK)
        return status;
    if (!apply_default_metric(&reading.query, job.format, error) ||
        !export_query(&job, &reading.query, error))
        status = STATUS_FAILURE;
    reading_close(&reading);
    return status;
}

const struct command export_command = {
    .name = "export",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "write a profile for another tool",
    .description =
        "Writes folded stacks for flame graph tools and speedscope, pprof for go tool pprof, "
        "Parca and Pyroscope, callgrind for KCachegrind, massif for ms_print and "
        "massif-visualizer, gperftools' own files, or a flame graph as svg. Every frame is kept, "
        "except those that "
        "--alloc-fn removes and, in massif and svg, allocator wrappers.\n\n"
        "By default pprof gets the standard heap profile: blocks and bytes, allocated and "
        "live." ABOUT_FILE,
    .examples = TEXTS("cairn export --format folded --metric allocs -o allocs.folded",
                      "cairn export --format pprof --metric cpu -o cpu.pb.gz",
                      "cairn export --format callgrind -o callgrind.out.app",
                      "cairn export --format massif -o massif.out.app"),
    .options = OPTIONS(&option_format, &option_output, QUERY_OPTIONS, &option_keep_wrappers,
                       &option_tree_threshold, &option_max_samples, &option_max_bytes),
    .run = run_export,
};
