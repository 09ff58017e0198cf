#include "view/text/text.h"

#include "view/common/call_labels.h"

#include <sys/param.h>

/* Only forks indent: an only child stands under its parent, or long chains would leave no room.
 * Children that were cut get a row only if together they reach the threshold. Otherwise they are a
 * figure on their parent's row. */
struct printer {
    const struct terminal *terminal;
    const struct tree_node *root;
    struct cost_columns columns;
    struct tree_options options;
    const struct call_figures *calls; /* or NULL */
    bool has_other_column;
    bool continues[TREE_MAX_DEPTH + 1]; /* by level of indentation: a sibling is still to come */
};

static bool has_other_row(const struct printer *printer, const struct tree_node *node)
{
    return node->other_count &&
           (node->at_max_depth || node == printer->root ||
            share_of(node->other_value, printer->root->value) >= printer->options.threshold);
}

static int64_t other_beside(const struct printer *printer, const struct tree_node *node)
{
    return has_other_row(printer, node) ? 0 : node->other_value;
}

static bool needs_other_column(const struct printer *printer, const struct tree_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        if (needs_other_column(printer, &node->children[i]))
            return true;
    return other_beside(printer, node);
}

/* The columns after the total. */
static size_t print_parts(const struct printer *printer, enum style self_style, const char *self,
                          const char *other)
{
    int width = printer->columns.value_width;
    size_t used = 0;
    if (!printer->options.callers)
        used += terminal_field(printer->terminal, self_style, width, self);
    if (printer->has_other_column)
        used += terminal_field(printer->terminal, STYLE_FAINT, width, other);
    return used;
}

static struct figure figure_or_blank(int64_t value, enum profile_unit unit)
{
    return value ? figure_value(value, unit) : (struct figure){""};
}

static size_t print_figures(const struct printer *printer, enum style style, int64_t value,
                            int64_t self, int64_t other, struct call_figure calls)
{
    enum profile_unit unit = printer->columns.unit;
    size_t used = print_cost(printer->terminal, &printer->columns, style, value);
    size_t parts = print_parts(printer, STYLE_PLAIN, figure_or_blank(self, unit).text,
                               figure_or_blank(other, unit).text);
    used += parts + terminal_field(printer->terminal, STYLE_PLAIN, parts ? 2 : 0, "");
    return used + print_call_columns(printer->terminal, printer->calls, calls);
}

/* Lines take at most a third of the room; the outer ones give way to their number. */
size_t print_tree_lines(const struct terminal *terminal, size_t used, const bool *continues,
                        size_t level, bool forks)
{
    size_t fitting = MAX(terminal_room(terminal, used) / 6, 3), first = 0;
    if (level > fitting) {
        first = level - fitting + 2;
        used += terminal_print(terminal, STYLE_FAINT, "+%-3zu", first);
    }
    for (size_t i = first; i < level; i++) {
        const char *passing = continues[i] ? "│ " : "  ";
        const char *joining = continues[i] ? "├ " : "└ ";
        used +=
            terminal_field(terminal, STYLE_FAINT, 0, forks && i + 1 == level ? joining : passing);
    }
    return used;
}

static void print_other(struct printer *printer, const struct tree_node *node, size_t level,
                        bool continues)
{
    if (!has_other_row(printer, node))
        return;
    printer->continues[level] = continues;
    print_tree_lines(
        printer->terminal,
        print_figures(printer, STYLE_FAINT, node->other_value, 0, 0, (struct call_figure){0}),
        printer->continues, level + 1, true);
    terminal_line(printer->terminal, STYLE_FAINT, "%s",
                  node->at_max_depth ? "beyond --depth"
                                     : label_other_places(node->other_count).text);
}

static void print_children(struct printer *printer, const struct tree_node *node, size_t level)
{
    bool forks = node->child_count > 1;
    if (!forks)
        print_other(printer, node, level, node->child_count);
    for (size_t i = 0; i < node->child_count; i++) {
        const struct tree_node *child = &node->children[i];
        printer->continues[level] = i + 1 < node->child_count || has_other_row(printer, node);
        size_t used = print_figures(printer, STYLE_FIGURE, child->value, child->self,
                                    other_beside(printer, child), child->calls);
        used = print_tree_lines(printer->terminal, used, printer->continues, level + forks, forks);
        print_place(printer->terminal, used, &child->place, printer->options.by);
        terminal_end_line(printer->terminal);
        print_children(printer, child, level + forks);
    }
    if (forks)
        print_other(printer, node, level, false);
}

void print_tree(const struct terminal *terminal, const struct tree_node *root,
                struct tree_options options, const struct metric *metric,
                const struct call_figures *calls)
{
    struct printer printer = {terminal, root, cost_columns_for(metric->unit, root->value),
                              .options = options, .calls = calls};
    printer.has_other_column = needs_other_column(&printer, root);
    printer.columns.wider_total = metric_wider_total(metric);
    if (!options.callers || printer.has_other_column || printer.columns.wider_total || calls) {
        print_cost_title(terminal, &printer.columns, "total");
        if (print_parts(&printer, STYLE_FAINT, "self", "other") && calls)
            terminal_field(terminal, STYLE_PLAIN, 2, "");
        print_call_titles(terminal, calls);
        terminal_end_line(terminal);
    }
    print_children(&printer, root, 0);
}
