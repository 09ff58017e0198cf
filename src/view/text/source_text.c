#include "view/text/text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/call_labels.h"

#include <string.h>
#include <sys/param.h>

enum { GAP = 2, TAB_WIDTH = 8, MIN_NUMBER_WIDTH = 4, MIN_CALLEE_WIDTH = 16, MAX_CALLEE_WIDTH = 60 };

#define NOTABLE_PART 0.1 /* of a function's or a line's cost */

char *expand_tabs(const char *text)
{
    char *result = xcalloc(strlen(text) * TAB_WIDTH + 1, 1), *end = result;
    for (;;) {
        char *start = end;
        size_t length = strcspn(text, "\t");
        end = mempcpy(end, text, length);
        if (!text[length])
            return result;
        size_t spaces = TAB_WIDTH - text_width(start) % TAB_WIDTH;
        end = (char *)memset(end, ' ', spaces) + spaces;
        text += length + 1;
    }
}

void print_listing_title(const struct terminal *terminal, const char *function, const char *origin)
{
    char *name = shorten_function(function, terminal->width);
    size_t used = terminal_field(terminal, STYLE_STRONG, 0, name);
    free(name);
    if (*origin) {
        if (GAP + text_width(origin) > terminal_room(terminal, used))
            terminal_end_line(terminal);
        terminal_print(terminal, STYLE_SOURCE, "%*s%s", GAP, "", origin);
    }
    terminal_end_line(terminal);
}

static void print_title(const struct terminal *terminal, const struct annotated_function *function,
                        const struct excerpt *excerpt)
{
    const struct place *place = &function->place;
    print_listing_title(terminal, place->name,
                        excerpt->path  ? excerpt->path
                        : *place->file ? place->file
                                       : place->module);
    char *calls = label_calls(function->calls);
    if (*calls)
        terminal_line(terminal, STYLE_PLAIN, "%*s%s", GAP, "", calls);
    free(calls);
    if (excerpt->remark) {
        bool has_changed = excerpt->state == SOURCE_CHANGED;
        terminal_wrap(
            terminal, has_changed ? STYLE_NOTE : STYLE_FAINT, excerpt->remark,
            terminal_field(terminal, STYLE_NOTE, 0, has_changed ? "Warning  " : "Note   "));
    }
}

struct layout {
    const struct terminal *terminal;
    struct cost_columns columns;
    int number_width;
};

size_t print_total_and_self(const struct terminal *terminal, const struct cost_columns *columns,
                            enum style style, int64_t value, int64_t self)
{
    size_t used = value ? print_cost(terminal, columns, style, value)
                        : print_cost_title(terminal, columns, "");
    return used + terminal_field(terminal, style, columns->value_width,
                                 self ? figure_value(self, columns->unit).text : "");
}

void print_listing_totals(const struct terminal *terminal, const struct cost_columns *columns,
                          int64_t value, int64_t self, int number_width)
{
    print_cost_title(terminal, columns, "total");
    terminal_field(terminal, STYLE_FAINT, columns->value_width, "self");
    terminal_end_line(terminal);
    print_total_and_self(terminal, columns, STYLE_FIGURE, value, self);
    terminal_line(terminal, STYLE_FAINT, "%*s", number_width, "all");
}

/* Where the cost goes, unless the source says so itself. */
static bool callee_is_news(const struct excerpt_line *line)
{
    if (!line->cost.callee || !line->text)
        return line->cost.callee;
    char *bare = strip_template_arguments(function_last_part(line->cost.callee));
    bool named = strstr(line->text, bare);
    free(bare);
    double part = share_of(line->cost.callee_value, line->cost.value - line->cost.self);
    return !named || part < 1 - NOTABLE_PART;
}

static void print_callee(const struct layout *layout, const struct excerpt_line *line, size_t used)
{
    const struct line_cost *cost = &line->cost;
    char part[16] = "";
    if (cost->callee_value != cost->value)
        snprintf(part, sizeof part, " (%.8s)",
                 figure_percent(cost->callee_value, cost->value).text);
    const char *arrow = line->text ? "  → " : " → ";
    size_t room = terminal_room(layout->terminal, used + text_width(arrow) + strlen(part));
    if (room < MIN_CALLEE_WIDTH)
        return;
    char *name = shorten_function(cost->callee, line->text ? MIN(room, MAX_CALLEE_WIDTH) : room);
    terminal_print(layout->terminal, STYLE_FAINT, "%s%s%s", arrow, name, part);
    free(name);
}

static void print_line(const struct layout *layout, const struct excerpt_line *line, bool notable)
{
    const struct terminal *terminal = layout->terminal;
    size_t used =
        print_total_and_self(terminal, &layout->columns, notable ? STYLE_FIGURE : STYLE_PLAIN,
                             line->cost.value, line->cost.self);
    if (line->cost.line)
        used +=
            terminal_print(terminal, STYLE_FAINT, "%*u │", layout->number_width, line->cost.line);
    else
        used += terminal_print(terminal, STYLE_FAINT, "%*s │", layout->number_width, "?");
    char calls[56] = "";
    if (line->cost.calls)
        snprintf(calls, sizeof calls, "  [%s call%s]",
                 figure_count((uint64_t)line->cost.calls).text, line->cost.calls == 1 ? "" : "s");
    if (line->text && *line->text) {
        char *spaced = expand_tabs(line->text);
        char *text = shorten_text(spaced, terminal_room(terminal, used + 1 + strlen(calls)));
        used += terminal_print(terminal, notable ? STYLE_STRONG : STYLE_PLAIN, " %s", text);
        free(text);
        free(spaced);
    }
    used += terminal_field(terminal, STYLE_FIGURE, 0, calls);
    if (callee_is_news(line))
        print_callee(layout, line, used);
    terminal_end_line(terminal);
}

void print_excerpt(const struct terminal *terminal, const struct metric *metric,
                   const struct annotated_function *function, const struct excerpt *excerpt)
{
    uint32_t last = excerpt->lines.items[excerpt->lines.count - 1].cost.line;
    struct layout layout = {terminal, cost_columns_for(metric->unit, metric->total),
                            GAP + MAX(MIN_NUMBER_WIDTH, snprintf(NULL, 0, "%u", last))};
    print_title(terminal, function, excerpt);
    print_listing_totals(terminal, &layout.columns, function->value, function->self,
                         layout.number_width);

    VEC_EACH (line, excerpt->lines) {
        if (line > excerpt->lines.items && line[-1].text &&
            line[-1].cost.line + 1 != line->cost.line) {
            print_total_and_self(terminal, &layout.columns, STYLE_PLAIN, 0, 0);
            terminal_line(terminal, STYLE_FAINT, "%*s ⋮", layout.number_width, "");
        }
        print_line(&layout, line, share_of(line->cost.value, function->value) >= NOTABLE_PART);
    }
}
