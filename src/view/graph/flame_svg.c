#include "view/graph/graph.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/aggregate/tree.h"
#include "view/common/labels.h"

#include <string.h>
#include <sys/param.h>

enum { WIDTH = 1200, MARGIN = 12, ROW = 18, PADDING = 4, LEAST_LABEL_COLUMNS = 4 };

#define COLUMN_WIDTH 6.7 /* of a monospace font at 11 pixels */
#define GREY 0xe4e2dd

struct picture {
    FILE *stream;
    const struct metric *metric;
    int top; /* of the root */
};

static void write_text(FILE *stream, const char *text)
{
    char *printable = text_printable(text, "");
    for (const char *at = printable; *at; at++) {
        if (strchr("<>&", *at))
            fprintf(stream, "&#%d;", *at);
        else
            fputc(*at, stream);
    }
    free(printable);
}

/* A name has the same shade everywhere. Labels, in brackets, are no code. */
static unsigned colour_of(const char *name)
{
    static const unsigned shades[] = {0xffb08a, 0xffb783, 0xfdbb7a, 0xf9bf72, 0xffc592, 0xf7c877};
    uint64_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = hash_mix(hash + (unsigned char)*at);
    return *name == '[' ? GREY : shades[hash % COUNT_OF(shades)];
}

static void write_frame(const struct picture *picture, const char *name, unsigned colour,
                        int64_t value, size_t depth, double x, double width)
{
    FILE *stream = picture->stream;
    const struct metric *metric = picture->metric;
    size_t y = (size_t)picture->top + depth * ROW;
    fprintf(stream, "<g data-value=\"%jd\"><title>", (intmax_t)value);
    write_text(stream, name);
    fprintf(stream, "\n%s%s, ", metric->is_estimated ? "≈" : "",
            figure_value(value, metric->unit).text);
    write_text(stream, figure_percent(value, metric->total).text);
    fprintf(stream,
            "</title><rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" rx=\"2\" "
            "fill=\"#%06x\"/>",
            x, y, width > 3 ? width - 1 : width, ROW - 1, colour);
    double columns = (width - 2 * PADDING) / COLUMN_WIDTH;
    if (columns >= LEAST_LABEL_COLUMNS) {
        char *label = shorten_function(name, (size_t)columns);
        fprintf(stream, "<text x=\"%.2f\" y=\"%zu\">", x + PADDING, y + ROW * 2 / 3);
        write_text(stream, label);
        fputs("</text>", stream);
        free(label);
    }
    fputs("</g>\n", stream);
}

static void write_node(const struct picture *picture, const struct tree_node *node, size_t depth,
                       double x, double width)
{
    write_frame(picture, node->place.name, colour_of(node->place.name), node->value, depth, x,
                width);
    double scale = width / (double)MAX(node->value, 1);
    for (size_t i = 0; i < node->child_count; i++) {
        double part = scale * (double)node->children[i].value;
        write_node(picture, &node->children[i], depth + 1, x, part);
        x += part;
    }
    if (node->other_count)
        write_frame(picture, label_other_places(node->other_count).text, GREY, node->other_value,
                    depth + 1, x, scale * (double)node->other_value);
}

static int count_rows(const struct tree_node *node)
{
    int below = node->other_count > 0;
    for (size_t i = 0; i < node->child_count; i++) {
        int rows = count_rows(&node->children[i]);
        below = MAX(below, rows);
    }
    return below + 1;
}

/* What the terminal's views print around their figures. */
static char *describe(const struct query *query, const struct notes *notes)
{
    char *text;
    size_t size;
    struct terminal terminal = {check_allocation(open_memstream(&text, &size)),
                                (size_t)((WIDTH - 2 * MARGIN) / COLUMN_WIDTH), false};
    print_heading(&terminal, query, "callees under their callers");
    print_notes(&terminal, notes);
    fclose(terminal.stream);
    return check_allocation(text);
}

void flame_write_svg(FILE *stream, const struct query *query, double threshold,
                     const struct notes *notes)
{
    char *caption = describe(query, notes), *rest;
    VEC(const char *) lines = {0};
    for (char *line = strtok_r(caption, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        VEC_PUSH(lines, line);
    struct tree_node root = tree_build(
        query, (struct tree_options){.threshold = threshold, .max_depth = TREE_MAX_DEPTH});
    struct picture picture = {stream, &query->metric, 2 * MARGIN + (int)lines.count * ROW};
    int height = picture.top + count_rows(&root) * ROW + MARGIN;

    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"monospace\" font-size=\"11\" fill=\"#1e2025\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
            WIDTH, height, WIDTH, height);
    for (size_t i = 0; i < lines.count; i++) {
        fprintf(stream, "<text x=\"%d\" y=\"%zu\" xml:space=\"preserve\" %s>", MARGIN,
                MARGIN + (i + 1) * ROW - PADDING,
                i ? "fill=\"#5c5f67\"" : "font-size=\"13\" font-weight=\"bold\"");
        write_text(stream, lines.items[i]);
        fputs("</text>\n", stream);
    }
    write_node(&picture, &root, 0, MARGIN, WIDTH - 2 * MARGIN);
    fputs("</svg>\n", stream);
    tree_free(&root);
    VEC_FREE(lines);
    free(caption);
}
