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

static void print_children(struct printer *printer, const struct tree_node *node, size_t level)
{
    const struct terminal *terminal = printer->terminal;
    size_t count = node->child_count + (node->other_count > 0);
    bool forks = count > 1 || node->other_count;
    for (size_t i = 0; i < count; i++) {
        printer->continues[level] = i + 1 < count;
        if (i == node->child_count) {
            size_t used = print_figures(printer, STYLE_FAINT, node->other_value, 0);
            print_lines(printer, used, level + forks, forks);
            terminal_field(terminal, STYLE_FAINT, 0,
                           node->at_max_depth ? "beyond --depth"
                                              : label_other_places(node->other_count).text);
            terminal_end_line(terminal);
            break;
        }
        const struct tree_node *child = &node->children[i];
        size_t used = print_figures(printer, STYLE_FIGURE, child->value, child->self);
        used = print_lines(printer, used, level + forks, forks);
        print_place(terminal, used, &child->place, printer->options.by);
        terminal_end_line(terminal);
        print_children(printer, child, level + forks);
    }
}

void print_tree(const struct terminal *terminal, const struct tree_node *root,
                struct tree_options options, enum profile_unit unit)
{
    struct printer printer = {terminal, cost_columns_for(unit, root->value), options, {0}};
    if (!options.callers) {
        print_cost_title(terminal, &printer.columns, "total");
        terminal_field(terminal, STYLE_FAINT, printer.columns.value_width, "self");
        terminal_end_line(terminal);
    }
    print_children(&printer, root, 0);
}
