#include "view/graph/graph.h"
#include "cli/common/reading.h"
#include "os/output_file.h"
#include "view/common/labels.h"
#include "view/common/viewer.h"

#include <string.h>
#include <unistd.h>

#define DEFAULT_NAME "cairn-graph"

enum { DEFAULT_NODES = 40 };
static const struct option_spec option_output =
    OUTPUT_OPTION("write to FILE, whose ending gives the format; - is the standard output");
static const struct option_spec option_format = {.name = "format",
                                                 .value = "NAME",
                                                 .help = "the format, whatever the file's ending",
                                                 .choices = TEXTS("svg", "pdf", "png", "dot")};
static const struct option_spec option_nodes_by = {
    .name = "by",
    .value = "KIND",
    .help = "what a node stands for",
    .choices = TEXTS("function", "line", "file", "module")}; /* in the order of enum grouping */
static const struct option_spec option_nodes = {
    .name = "nodes", .letter = 'n', .value = "N", .help = "show at most N nodes (40); 0 shows all"};
static const struct option_spec option_edges = {
    .name = "edges",
    .value = "N",
    .help = "show at most N edges (1.5 a node), but one to every node; 0 shows all"};
static const struct option_spec option_node_threshold = {
    .name = "threshold", .value = "PCT", .help = "leave out nodes below this share (0.5)"};
static const struct option_spec option_edge_threshold = {
    .name = "edge-threshold", .value = "PCT", .help = "leave out edges below this share (0.1)"};

struct destination {
    const char *format;
    const char *path; /* NULL: the standard output */
    char default_path[sizeof DEFAULT_NAME ".svg"];
};

static const char *format_of_path(const char *path)
{
    const char *ending = strrchr(path, '.');
    for (const char *const *format = option_format.choices; ending && *format; format++)
        if (strcasecmp(ending + 1, *format) == 0)
            return *format;
    return ending && strcmp(ending, ".gv") == 0 ? "dot" : NULL;
}

static bool choose_destination(const struct arguments *arguments, struct destination *to,
                               struct error *error)
{
    bool opens = arguments_has(arguments, &option_open);
    to->format = arguments_text(arguments, &option_format);
    to->path = arguments_text(arguments, &option_output);
    if (!to->path && (opens || isatty(STDOUT_FILENO))) {
        snprintf(to->default_path, sizeof to->default_path, DEFAULT_NAME ".%s",
                 to->format ? to->format : "svg");
        to->path = to->default_path;
    } else if (to->path && strcmp(to->path, "-") == 0) {
        to->path = NULL;
    }
    if (!to->format)
        to->format = to->path ? format_of_path(to->path) : "dot";
    if (!to->format)
        return FAIL(error,
                    "cannot tell the format of %s; end it in .svg, .pdf, .png or .dot, or "
                    "give --format",
                    to->path);
    return to->path || !opens || FAIL(error, "--open needs a file, not the standard output");
}

static bool read_limits(const struct arguments *arguments, struct call_graph_options *options,
                        struct error *error)
{
    *options = (struct call_graph_options){
        .by = (enum grouping)arguments_choice(arguments, &option_nodes_by),
        .max_nodes = DEFAULT_NODES,
        .node_threshold = 0.005,
        .edge_threshold = 0.001,
    };
    if (!arguments_count(arguments, &option_nodes, &options->max_nodes, error))
        return false;
    options->max_edges = options->max_nodes + options->max_nodes / 2;
    return arguments_count(arguments, &option_edges, &options->max_edges, error) &&
           arguments_share(arguments, &option_node_threshold, &options->node_threshold, error) &&
           arguments_share(arguments, &option_edge_threshold, &options->edge_threshold, error);
}

static bool draw(const struct query *query, struct call_graph_options options,
                 const struct destination *to, struct error *error)
{
    struct call_graph graph = call_graph_build(query, options);
    struct notes notes = notes_collect(query);
    char *dot = graph_to_dot(query, &graph, &notes);
    bool ok = graphviz_write(dot, to->format, to->path, error);
    if (ok && to->path) {
        struct terminal terminal = terminal_open(stderr);
        terminal_line(&terminal, STYLE_PLAIN, "Saved %s: %s of %s places, by %s.", to->path,
                      figure_count(graph.nodes.count).text,
                      figure_count(graph.nodes.count + graph.other_nodes).text, query->metric.name);
    }
    free(dot);
    notes_free(&notes);
    call_graph_free(&graph);
    return ok;
}

static int run_graph(const struct arguments *arguments, struct error *error)
{
    struct call_graph_options options;
    struct destination to;
    if (!read_limits(arguments, &options, error) || !choose_destination(arguments, &to, error))
        return STATUS_USAGE;
    if (to.path && !output_file_check(to.path, error))
        return STATUS_FAILURE;

    struct reading reading;
    int status = reading_open(&reading, arguments->operands[0], arguments, READING_WHOLE, error);
    if (status != STATUS_OK)
        return status;
    bool ok = draw(&reading.query, options, &to, error);
    reading_close(&reading);
    if (ok && arguments_has(arguments, &option_open))
        ok = viewer_open(NULL, to.path, error);
    return ok ? STATUS_OK : STATUS_FAILURE;
}

const struct command graph_command = {
    .name = "graph",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "draw the call graph",
    .description =
        "Draws who calls whom, with Graphviz. It keeps the functions where cost arises, "
        "divides or meets; a dotted edge passes through others. Without -o it writes " DEFAULT_NAME
        ".svg, or prints the dot format if the output is not a "
        "terminal." ABOUT_FILE,
    .examples = TEXTS("cairn graph --open", "cairn graph --metric cpu --focus parse -o parse.pdf",
                      "cairn graph --by module -o modules.png"),
    .options = OPTIONS(&option_output, &option_format, &option_open, &option_nodes_by,
                       &option_nodes, &option_edges, &option_node_threshold, &option_edge_threshold,
                       QUERY_OPTIONS, &option_keep_wrappers, &option_keep_plumbing),
    .run = run_graph,
};
