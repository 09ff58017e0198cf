#include "view/graph/graph.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/call_labels.h"

#include <string.h>
#include <sys/param.h>

enum {
    NAME_WIDTH = 56,      /* in columns, over two lines */
    NAME_LINE_WIDTH = 24, /* a longer name is broken before its last part */
    TOOLTIP_WIDTH = 1000, /* dot refuses strings of 16 KiB */
    LEGEND_WIDTH = 110,
    LEAVES_IN_ROW = 4,
    MIN_FONT = 12,
    MAX_FONT = 22,
};

/* A quote would end the label, a backslash begins an escape such as \N, and dot decodes
 * entities. `newline` takes the place of each line's end. */
static void put_label(FILE *stream, const char *text, const char *newline)
{
    char *printable = text_printable(text, "\n");
    for (const char *at = printable; *at; at++) {
        if (*at == '\n')
            fputs(newline, stream);
        else if (*at == '&')
            fputs("&amp;", stream);
        else
            fprintf(stream, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    free(printable);
}

/* dot unescapes a tooltip more than once, and copies what looks like an entity into the SVG as it
 * is. So a backslash gets a look-alike, and an ampersand an invisible joiner after it. */
static void put_tooltip(FILE *stream, const char *text)
{
    char *printable = shorten_text(text, TOOLTIP_WIDTH);
    for (const char *at = printable; *at; at++) {
        if (*at == '\\')
            fputs("⧵", stream);
        else if (*at == '&' && at[strcspn(at + 1, " &;") + 1] == ';')
            fputs("&\u2060", stream);
        else
            fprintf(stream, "%s%c", *at == '"' ? "\\" : "", *at);
    }
    free(printable);
}

struct drawing {
    FILE *stream;
    const struct metric *metric;
    const struct call_graph *graph;
    struct call_figures *calls; /* or NULL */
    int64_t largest_self, largest_value;
};

/* From 0 to 1, and rising quickly at first, so that small shares can be told apart. */
static double weigh(int64_t value, int64_t largest)
{
    double share = share_of(llabs(value), largest);
    return share >= 1 ? 1 : 5 * share / (4 * share + 1);
}

static void put_cost(const struct drawing *drawing, const char *before, int64_t value)
{
    const struct metric *metric = drawing->metric;
    fprintf(drawing->stream, "%s%s", before, figure_value(value, metric->unit).text);
    if (metric->total)
        fprintf(drawing->stream, " (%s)", figure_percent(value, metric->total).text);
}

/* Red, or blue for a cost that has fallen. */
static void put_colour(FILE *stream, const char *attribute, int64_t value, double saturation,
                       double brightness)
{
    fprintf(stream, " %s=\"%.3f %.3f %.3f\"", attribute, value < 0 ? 0.58 : 0.04, saturation,
            brightness);
}

static char *shorten_node(const struct call_graph *graph, size_t index, size_t width)
{
    const char *name = graph->nodes.items[index].place.name;
    bool is_path = graph->options.by == BY_FILE || graph->options.by == BY_MODULE;
    return is_path ? shorten_path(name, width / 2) : shorten_function(name, width);
}

/* By node. Names that would become the same, as instances of a template do, get more room. */
static char **shorten_nodes(const struct call_graph *graph)
{
    size_t count = graph->nodes.count;
    char **names = xcalloc(count, sizeof *names);
    string_id *ids = xcalloc(count, sizeof *ids);
    size_t *uses = xcalloc(count + 1, sizeof *uses);
    struct string_table table = {0};
    for (size_t i = 0; i < count; i++) {
        names[i] = shorten_node(graph, i, NAME_WIDTH);
        ids[i] = string_table_add(&table, names[i]);
        uses[ids[i]]++;
    }
    for (size_t i = 0; i < count; i++) {
        if (uses[ids[i]] > 1) {
            free(names[i]);
            names[i] = shorten_node(graph, i, 2 * NAME_WIDTH);
        }
    }
    string_table_free(&table);
    free(uses);
    free(ids);
    return names;
}

/* Breaks a long name before its last part, and between template arguments. */
static void put_name(FILE *stream, char *name)
{
    const char *last = text_width(name) > NAME_LINE_WIDTH ? function_last_part(name) : name;
    for (char *line = name, *comma = name; (comma = strstr(comma, ", ")); comma++) {
        if (comma - line >= NAME_LINE_WIDTH) {
            comma[1] = '\n';
            line = comma;
        }
    }
    char *lines = xasprintf("%.*s%s%s", (int)(last - name), name, last > name ? "\n" : "", last);
    put_label(stream, lines, "\\n");
    free(lines);
}

static void put_node(const struct drawing *drawing, size_t index, char *name)
{
    FILE *stream = drawing->stream;
    const struct graph_node *node = &drawing->graph->nodes.items[index];
    enum grouping by = drawing->graph->options.by;
    char *source = label_source(&node->place, by);

    fprintf(stream, "  n%zu [label=\"", index);
    put_name(stream, name);
    if (node->place.line) {
        fputs("\\n", stream);
        put_label(stream, source, "\\n");
    }
    if (node->self != node->value)
        put_cost(drawing, "\\n", node->value);
    if (llabs(node->self) > llabs(node->value) / 100)
        put_cost(drawing, "\\nself ", node->self);
    char *calls = label_calls(call_figures_of(drawing->calls, &node->place));
    fprintf(stream, "%s%s", *calls ? "\\n" : "", calls);
    free(calls);
    fputs("\" tooltip=\"", stream);
    put_tooltip(stream, node->place.name);
    fputs(*source ? " · " : "", stream);
    put_tooltip(stream, source);
    put_cost(drawing, " · self ", node->self);
    free(source);

    double own = weigh(node->self, drawing->largest_self);
    double all = weigh(node->value, drawing->largest_value);
    fprintf(stream, "\" fontsize=%.0f", MIN_FONT + (MAX_FONT - MIN_FONT) * own);
    put_colour(stream, "fillcolor", node->self, 0.5 * own, 0.97 + 0.03 * own);
    put_colour(stream, "color", node->value, 0.9 * all, 0.6 + 0.1 * all);
    fputs("];\n", stream);
}

static void put_edge(const struct drawing *drawing, const struct graph_edge *edge, size_t ranks)
{
    FILE *stream = drawing->stream;
    const struct graph_node *nodes = drawing->graph->nodes.items;
    double weight = weigh(edge->value, drawing->largest_value);
    fprintf(stream, "  n%u -> n%u [label=\" %s", edge->caller, edge->callee,
            figure_value(edge->value, drawing->metric->unit).text);
    struct call_figure calls = call_figures_between(drawing->calls, &nodes[edge->caller].place,
                                                    &nodes[edge->callee].place);
    if (calls.calls && drawing->metric->id != METRIC_ID_CALLS)
        fprintf(stream, "\\n %s×", figure_calls(calls).text);
    fputs("\" tooltip=\"", stream);
    put_tooltip(stream, nodes[edge->caller].place.name);
    fputs(edge->indirect ? " → … → " : " → ", stream);
    put_tooltip(stream, nodes[edge->callee].place.name);
    fprintf(stream, "\" penwidth=%.1f weight=%d%s", 1 + 3.5 * weight,
            edge->leading ? 2 + (int)(20 * weight) : 1, edge->indirect ? " style=dotted" : "");
    if (ranks > 1)
        fprintf(stream, " minlen=%zu", ranks);
    put_colour(stream, "color", edge->value, 0.9 * weight, 0.45 + 0.25 * weight);
    fputs("];\n", stream);
}

/* Many leaves of one caller would make one very wide row, so they are spread over several. */
static void put_edges(const struct drawing *drawing)
{
    const struct call_graph *graph = drawing->graph;
    struct {
        bool calls;
        size_t leaves, placed;
    } *fans = xcalloc(graph->nodes.count, sizeof *fans);
    VEC_EACH (edge, graph->edges)
        fans[edge->caller].calls = true;
    VEC_EACH (edge, graph->edges)
        fans[edge->caller].leaves += edge->leading && !fans[edge->callee].calls;
    VEC_EACH (edge, graph->edges) {
        size_t ranks = 1, rows = (fans[edge->caller].leaves + LEAVES_IN_ROW - 1) / LEAVES_IN_ROW;
        if (rows && edge->leading && !fans[edge->callee].calls)
            ranks += fans[edge->caller].placed++ % rows;
        put_edge(drawing, edge, ranks);
    }
    free(fans);
}

static void print_command(const struct terminal *terminal, const struct profile *profile)
{
    size_t used = 0;
    VEC_EACH (word, profile->command) {
        char *text = shorten_text(profile_text(profile, *word), terminal_room(terminal, used));
        used += terminal_print(terminal, STYLE_PLAIN, "%s ", text);
        free(text);
        if (used >= terminal->width)
            break;
    }
    if (used)
        terminal_end_line(terminal);
}

static void print_key(const struct terminal *terminal, const struct drawing *drawing)
{
    const struct call_graph *graph = drawing->graph;
    char *key = xasprintf(
        "A box shows its cost with all that it calls; its size and colour show its own (self).\n"
        "Left out: %s (self %s) and %s edge%s. Dotted edges pass through such places.",
        label_other_places(graph->other_nodes).text,
        figure_value(graph->other_self, drawing->metric->unit).text,
        figure_count(graph->other_edges).text, graph->other_edges == 1 ? "" : "s");
    if (!graph->other_nodes && !graph->other_edges)
        strchr(key, '.')[1] = 0;
    terminal_wrap(terminal, STYLE_PLAIN, key, 0);
    free(key);
}

static void put_legend(const struct drawing *drawing, const struct query *query,
                       const struct notes *notes)
{
    char *text;
    size_t size;
    struct terminal terminal = {.stream = check_allocation(open_memstream(&text, &size)),
                                .width = LEGEND_WIDTH};
    print_command(&terminal, query->profile);
    print_heading(&terminal, query, "call graph");
    if (drawing->graph->nodes.count || drawing->graph->other_nodes)
        print_key(&terminal, drawing);
    print_notes(&terminal, notes);
    fclose(terminal.stream);
    fputs("  label=\"", drawing->stream);
    put_label(drawing->stream, text, "\\l\" +\n    \"");
    fputs(" \";\n", drawing->stream);
    free(text);
}

char *graph_to_dot(const struct query *query, const struct call_graph *graph,
                   const struct notes *notes)
{
    char *text;
    size_t size;
    struct drawing drawing = {.stream = check_allocation(open_memstream(&text, &size)),
                              .metric = &query->metric,
                              .graph = graph};
    if (graph->options.by == BY_FUNCTION)
        drawing.calls = call_figures_new(query, query->metric.id);
    VEC_EACH (node, graph->nodes) {
        drawing.largest_self = MAX(drawing.largest_self, llabs(node->self));
        drawing.largest_value = MAX(drawing.largest_value, llabs(node->value));
    }
    /* Where cost is spread thinly, nothing should look large. */
    drawing.largest_self = MAX(drawing.largest_self, drawing.largest_value / 10);

    fputs("digraph cairn {\n"
          "  graph [fontname=Helvetica fontsize=16 labelloc=t labeljust=l nodesep=0.2 "
          "ranksep=0.25 pad=0.2];\n"
          "  node [fontname=Helvetica shape=box style=\"filled,rounded\" margin=\"0.1,0.05\"];\n"
          "  edge [fontname=Helvetica fontsize=11 arrowsize=0.7];\n",
          drawing.stream);
    put_legend(&drawing, query, notes);
    char **names = shorten_nodes(graph);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        put_node(&drawing, i, names[i]);
        free(names[i]);
    }
    free(names);
    put_edges(&drawing);
    fputs("}\n", drawing.stream);
    fclose(drawing.stream);
    call_figures_free(drawing.calls);
    return text;
}
