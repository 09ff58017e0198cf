#include "view/tree_text.h"

#include "view/labels.h"
#include "view/table_text.h"

#include <sys/param.h>

/* Only forks indent: an only child stands under its parent, or long chains would leave no room. */
struct printer {
    const struct terminal *terminal;
    struct cost_columns columns;
    struct tree_options options;
    bool continues[TREE_MAX_DEPTH + 1]; /* by level of indentation: a sibling is still to come */
};

static size_t print_figures(const struct printer *printer, enum style style, int64_t value,
                            int64_t self)
{
    size_t used = print_cost(printer->terminal, &printer->columns, style, value);
    if (printer->options.callers)
        return used;
    struct figure figure = self ? figure_value(self, printer->columns.unit) : (struct figure){""};
    used +=
        terminal_field(printer->terminal, STYLE_PLAIN, printer->columns.value_width, figure.text);
    return used + terminal_print(printer->terminal, STYLE_PLAIN, "  ");
}

/* Lines take at most a third of the room; the outer ones give way to their number. */
static size_t print_lines(const struct printer *printer, size_t used, size_t level, bool forks)
{
    size_t fitting = MAX(terminal_room(printer->terminal, used) / 6, 3), first = 0;
    if (level > fitting) {
        first = level - fitting + 2;
        used += terminal_print(printer->terminal, STYLE_FAINT, "+%-3zu", first);
    }
    for (size_t i = first; i < level; i++) {
        const char *passing = printer->continues[i] ? "│ " : "  ";
        const char *joining = printer->continues[i] ? "├ " : "└ ";
        used += terminal_field(printer->terminal, STYLE_FAINT, 0,
                               forks && i + 1 == level ? joining : passing);
    }
    return used;
}

static void print_other(struct printer *printer, const struct tree_node *node, size_t level,
                        bool continues)
{
    if (!node->other_count)
        return;
    printer->continues[level] = continues;
    print_lines(printer, print_figures(printer, STYLE_FAINT, node->other_value, 0), level + 1,
                true);
    terminal_field(printer->terminal, STYLE_FAINT, 0,
                   node->at_max_depth ? "beyond --depth"
                                      : label_other_places(node->other_count).text);
    terminal_end_line(printer->terminal);
}

static void print_children(struct printer *printer, const struct tree_node *node, size_t level)
{
    bool forks = node->child_count > 1;
    if (!forks)
        print_other(printer, node, level, node->child_count);
    for (size_t i = 0; i < node->child_count; i++) {
        const struct tree_node *child = &node->children[i];
        printer->continues[level] = i + 1 < node->child_count || node->other_count;
        size_t used = print_figures(printer, STYLE_FIGURE, child->value, child->self);
        used = print_lines(printer, used, level + forks, forks);
        print_place(printer->terminal, used, &child->place, printer->options.by);
        terminal_end_line(printer->terminal);
        print_children(printer, child, level + forks);
    }
    if (forks)
        print_other(printer, node, level, false);
}

void print_tree(const struct terminal *terminal, const struct tree_node *root,
                struct tree_options options, const struct metric *metric)
{
    struct printer printer = {terminal, cost_columns_for(metric->unit, root->value), options, {0}};
    printer.columns.wider_total = metric_wider_total(metric);
    if (!options.callers || printer.columns.wider_total) {
        print_cost_title(terminal, &printer.columns, "total");
        if (!options.callers)
            terminal_field(terminal, STYLE_FAINT, printer.columns.value_width, "self");
        terminal_end_line(terminal);
    }
    print_children(&printer, root, 0);
}
