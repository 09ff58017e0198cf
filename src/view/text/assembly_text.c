#include "view/text/assembly_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/text/text.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    GAP = 2,
    MIN_ADDRESS_WIDTH = 4,
    CODE_INDENT = 4,
    MAX_DEPTH = 8,     /* of indentation */
    MAX_NEW_LINES = 4, /* above one instruction */
    MAX_CALLEES = 4,
    NAME_WIDTH = 48,
};

#define NOTABLE_PART 0.1 /* of a routine's cost */

struct layout {
    const struct terminal *terminal;
    const struct assembly *assembly;
    struct cost_columns columns;
    int address_width;
};

static size_t print_margin(const struct layout *layout)
{
    size_t used = print_total_and_self(layout->terminal, &layout->columns, STYLE_PLAIN, 0, 0);
    return used +
           terminal_print(layout->terminal, STYLE_FAINT, "%*s │ ", layout->address_width, "");
}

/* Frees the text. */
static size_t print_cut(const struct terminal *terminal, enum style style, size_t used, char *text)
{
    char *cut = shorten_text(text, terminal_room(terminal, used));
    used += terminal_print(terminal, style, "%s", cut);
    free(cut);
    free(text);
    return used;
}

static void print_line(const struct layout *layout, const struct code_line *line)
{
    const struct terminal *terminal = layout->terminal;
    size_t used = print_margin(layout);
    if (line->depth) {
        char *name = shorten_function(line->function, NAME_WIDTH);
        used += terminal_print(terminal, STYLE_FAINT, "%*s↳ ", (int)MIN(line->depth - 1, MAX_DEPTH),
                               "");
        used = print_cut(terminal, STYLE_FAINT, used, xasprintf("%s  ", name));
        free(name);
    }
    const char *file = *line->file ? basename(line->file) : "?";
    used =
        print_cut(terminal, STYLE_SOURCE, used,
                  line->number ? xasprintf("%s:%u", file, line->number) : xasprintf("%s:?", file));
    if (line->text && *line->text) {
        char *spaced = expand_tabs(line->text);
        print_cut(terminal, STYLE_SOURCE, used, xasprintf("  %s", spaced));
        free(spaced);
    }
    terminal_end_line(terminal);
}

/* Of a long chain of inlined calls, the outermost and the innermost say most. */
static void print_new_lines(const struct layout *layout, const struct code_row *row)
{
    for (uint32_t steps = row->new_lines; steps--;)
        if (steps < MAX_NEW_LINES / 2 || row->new_lines - steps <= MAX_NEW_LINES / 2)
            print_line(layout, assembly_line_above(layout->assembly, row->heading, steps));
}

static void print_gap(const struct layout *layout, uint32_t count)
{
    if (!count)
        return;
    print_total_and_self(layout->terminal, &layout->columns, STYLE_PLAIN, 0, 0);
    terminal_line(layout->terminal, STYLE_FAINT, "%*s ⋮ %*s%s instruction%s", layout->address_width,
                  "", CODE_INDENT, "", figure_count(count).text, count == 1 ? "" : "s");
}

/* Unless the instruction itself says where all of its cost goes. */
static bool callees_are_news(const struct code_row *row)
{
    if (row->callees.count != 1 || !row->target)
        return row->callees.count;
    const struct code_callee *callee = row->callees.items;
    size_t length = strcspn(row->target, "@");
    return callee->is_named
               ? strlen(callee->name) != length || strncmp(callee->name, row->target, length) != 0
               : !row->calls_target;
}

static void print_callees(const struct layout *layout, const struct code_row *row)
{
    const struct terminal *terminal = layout->terminal;
    for (size_t i = 0; i < MIN(row->callees.count, MAX_CALLEES); i++) {
        const struct code_callee *callee = &row->callees.items[i];
        size_t used = print_margin(layout), others = row->callees.count - i;
        used += terminal_print(terminal, STYLE_FAINT, "%*s→ ", CODE_INDENT + GAP, "");
        if (i + 1 == MAX_CALLEES && others > 1) {
            terminal_line(terminal, STYLE_FAINT, "%s other callees", figure_count(others).text);
            break;
        }
        used += terminal_print(terminal, STYLE_FAINT, "%s  %s",
                               figure_value(callee->value, layout->columns.unit).text,
                               callee->is_named ? "" : "code in ");
        char *name = shorten_function(callee->name, MAX(terminal_room(terminal, used), GAP));
        terminal_line(terminal, STYLE_FAINT, "%s", name);
        free(name);
    }
}

static void print_row(const struct layout *layout, const struct code_row *row, bool is_notable)
{
    const struct terminal *terminal = layout->terminal;
    print_gap(layout, row->skipped);
    print_new_lines(layout, row);
    size_t used =
        print_total_and_self(terminal, &layout->columns, is_notable ? STYLE_FIGURE : STYLE_PLAIN,
                             row->cost.value, row->cost.self);
    used += terminal_print(terminal, STYLE_FAINT, "%*" PRIx64 " %s %*s%s ", layout->address_width,
                           row->address, row->is_jumped_to ? "├" : "│", CODE_INDENT - 2, "",
                           row->jump < 0 ? "↑"
                           : row->jump   ? "↓"
                                         : " ");
    used = print_cut(terminal, is_notable ? STYLE_STRONG : STYLE_PLAIN, used, xstrdup(row->text));
    if (row->target && terminal_room(terminal, used) > NAME_WIDTH / 4) {
        char *name = shorten_function(row->target, terminal_room(terminal, used + strlen("  <>")));
        terminal_print(terminal, STYLE_FAINT, "  <%s>", name);
        free(name);
    }
    terminal_end_line(terminal);
    if (callees_are_news(row))
        print_callees(layout, row);
}

void print_assembly(const struct terminal *terminal, const struct metric *metric,
                    const struct assembly *assembly)
{
    struct string_table remarks = {0};
    VEC_EACH (listing, assembly->listings) {
        const struct code_row *rows = &assembly->rows.items[listing->first_row];
        const struct code_cost *cost = &listing->routine->cost;
        int digits = snprintf(NULL, 0, "%" PRIx64, rows[listing->row_count - 1].address);
        struct layout layout = {terminal, assembly, cost_columns_for(metric->unit, metric->total),
                                GAP + MAX(MIN_ADDRESS_WIDTH, digits)};
        terminal_end_line(terminal);
        print_listing_title(terminal, listing->title, listing->routine->module_path);
        VEC_EACH (remark, listing->remarks) {
            if (!string_table_find(&remarks, *remark))
                terminal_wrap(terminal, STYLE_FAINT, *remark,
                              terminal_field(terminal, STYLE_NOTE, 0, "Note   "));
            string_table_add(&remarks, *remark);
        }
        print_listing_totals(terminal, &layout.columns, cost->value, cost->self,
                             layout.address_width);
        for (size_t i = 0; i < listing->row_count; i++)
            print_row(&layout, &rows[i], share_of(rows[i].cost.value, cost->value) >= NOTABLE_PART);
        print_gap(&layout, listing->skipped);
    }
    string_table_free(&remarks);
}
