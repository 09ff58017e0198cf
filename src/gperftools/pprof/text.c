#include "gperftools/pprof/report.h"

#include "base/memory.h"
#include "format/escape.h"
#include "query/notes/notes.h"
#include "query/select/selection.h"
#include "source/excerpt.h"
#include "view/common/labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct scale {
    const char *unit;
    bool megabytes;
    const struct unit *chosen; /* by --unit; then each figure carries it, as in Go's pprof */
};

static struct scale scale_of(const struct metric *metric, const struct pprof_options *options)
{
    if (options->unit && options->unit->kind == metric->unit)
        return (struct scale){"", .chosen = options->unit};
    if (metric->unit == PROFILE_UNIT_BYTES)
        return options->show_bytes ? (struct scale){.unit = "B"}
                                   : (struct scale){.unit = "MB", .megabytes = true};
    if (metric->unit != PROFILE_UNIT_COUNT)
        return (struct scale){.unit = metric->unit == PROFILE_UNIT_MICROSECONDS ? "us" : "B*ms"};
    bool counts_blocks = metric->id == METRIC_ID_ALLOCS || metric->id == METRIC_ID_LIVE_BLOCKS;
    return (struct scale){.unit = counts_blocks ? "objects" : metric->name};
}

static struct figure amount(int64_t value, struct scale scale)
{
    struct figure figure;
    if (scale.chosen && value) {
        long double scaled = (long double)value / scale.chosen->size;
        bool is_whole = llroundl(fmodl(scaled, 1) * 100) % 100 == 0;
        snprintf(figure.text, sizeof figure.text, "%.*Lf%s", is_whole ? 0 : 2, scaled,
                 scale.chosen->symbol);
    } else if (scale.megabytes)
        snprintf(figure.text, sizeof figure.text, "%.1f", (double)value / (1 << 20));
    else
        snprintf(figure.text, sizeof figure.text, "%" PRId64, value);
    return figure;
}

static struct figure percent(int64_t part, int64_t total)
{
    if (!total)
        return !part      ? (struct figure){"nan"}
               : part > 0 ? (struct figure){"+inf"}
                          : (struct figure){"-inf"};
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%",
             part ? (double)part * 100 / (double)total : 0);
    return figure;
}

static void print_harmless(const char *text, const char *after)
{
    escape_write(text, "", stdout);
    fputs(after, stdout);
}

struct row {
    char *label;
    int64_t rank, flat, cumulative;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->rank != b->rank ? (a->rank < b->rank ? 1 : -1) : strcmp(a->label, b->label);
}

static char *label_of(const struct place *place, enum grouping by)
{
    if (by == BY_LINE)
        return xasprintf("%s %s:%u", place->name, *place->file ? place->file : "??", place->line);
    return xstrdup(by == BY_FILE && !*place->file && *place->module ? place->module : place->name);
}

void pprof_print_text(const struct query *query, const struct pprof_options *options)
{
    const struct metric *metric = &query->metric;
    struct scale scale = scale_of(metric, options);
    if (metric->whole) {
        printf("Total: %s%s", amount(metric->whole, scale).text, *scale.unit ? " " : "");
        print_harmless(scale.unit, "\n");
    }
    /* A graph's nodes, unlike a table's rows, allow for costs that are negative or cancel out. */
    struct call_graph graph = call_graph_build(
        query, (struct call_graph_options){.by = options->graph.by, .without_edges = true});
    struct row *rows = xcalloc(graph.nodes.count, sizeof *rows);
    for (size_t i = 0; i < graph.nodes.count; i++) {
        const struct graph_node *node = &graph.nodes.items[i];
        rows[i] =
            (struct row){label_of(&node->place, options->graph.by),
                         options->cumulative ? node->value : node->self, node->self, node->value};
    }
    qsort(rows, graph.nodes.count, sizeof *rows, compare_rows);
    int64_t running = 0;
    for (struct row *row = rows; row < rows + graph.nodes.count; row++) {
        running += row->flat;
        printf("%8s %6s %6s %8s %6s ", amount(row->flat, scale).text,
               percent(row->flat, metric->total).text, percent(running, metric->total).text,
               amount(row->cumulative, scale).text, percent(row->cumulative, metric->total).text);
        print_harmless(row->label, "\n");
        free(row->label);
    }
    free(rows);
    call_graph_free(&graph);
}

static void print_routine(const struct annotated_function *function, const struct excerpt *excerpt,
                          struct scale scale)
{
    fputs("ROUTINE ====================== ", stdout);
    print_harmless(function->place.name, " in ");
    print_harmless(*function->place.file ? function->place.file : "??", "\n");
    printf("%6s %6s Total ", amount(function->self, scale).text,
           amount(function->value, scale).text);
    print_harmless(scale.chosen ? scale.chosen->symbol : scale.unit, " (flat / cumulative)\n");
    VEC_EACH (line, excerpt->lines) {
        const struct line_cost *cost = &line->cost;
        if (line > excerpt->lines.items && line->text && line[-1].cost.line + 1 != cost->line)
            puts("...");
        if (cost->line == function->lines.items[0].line)
            puts("---");
        printf("%6s %6s %4u: %s\n", cost->self ? amount(cost->self, scale).text : ".",
               cost->value ? amount(cost->value, scale).text : ".", cost->line,
               line->text ? line->text : "");
        if (cost->line == function->lines.items[function->lines.count - 1].line)
            puts("---");
    }
}

bool pprof_print_list(const struct query *query, const struct pprof_options *options,
                      struct notes *notes, struct error *error)
{
    bool *wanted = xcalloc(query->profile->functions.count, sizeof *wanted);
    if (!pattern_match_functions(query->profile, options->list, wanted, error)) {
        free(wanted);
        return false;
    }
    struct annotation annotation = annotation_build(query, &query->metric, wanted);
    annotation_rank(&annotation, options->cumulative);
    struct source_finder finder = {.profile = query->profile,
                                   .folders = options->source_folders.items,
                                   .folder_count = options->source_folders.count};
    VEC_EACH (function, annotation.functions) {
        struct excerpt excerpt = excerpt_build(&finder, function, EXCERPT_DEFAULT_CONTEXT);
        print_routine(function, &excerpt, scale_of(&query->metric, options));
        if (excerpt.remark)
            notes_add_once(notes, NOTE_OUTPUT, excerpt.remark);
        excerpt_free(&excerpt);
    }
    if (!annotation.functions.count)
        annotation_explain_empty(notes, query, wanted);
    source_finder_free(&finder);
    annotation_free(&annotation);
    free(wanted);
    return true;
}
