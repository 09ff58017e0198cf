#include "view/text/text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/chart/chart_text.h"
#include "view/common/call_labels.h"

#include <string.h>
#include <sys/param.h>

enum {
    GAP = 2,
    PERCENT_WIDTH = 5,
    WIDER_WIDTH = 8,
    ERROR_WIDTH = 7,
    MIN_NAME_WIDTH = 20, /* a source is left out rather than go below this */
    MIN_NAME_WIDTH_BESIDE_MODULE = 40,
    MIN_CALLER_WIDTH = 16, /* a caller is left out rather than be cut below this */
    MAX_CALLER_WIDTH = 48,
    MAX_CALLERS_SHOWN = 4,
};

struct cost_columns cost_columns_for(enum profile_unit unit, int64_t total)
{
    /* A part can take more columns than its total: 1023 KiB of 1.0 MiB. */
    bool decimal = unit == PROFILE_UNIT_COUNT || unit == PROFILE_UNIT_MICROSECONDS;
    size_t width = MAX(text_width(figure_value(total, unit).text),
                       text_width(figure_value(decimal ? 10000 : 1023 << 10, unit).text));
    return (struct cost_columns){unit, total, (int)width + 1, 0};
}

size_t print_cost(const struct terminal *terminal, const struct cost_columns *columns,
                  enum style style, int64_t value)
{
    size_t used = terminal_field(terminal, style, columns->value_width,
                                 figure_value(value, columns->unit).text);
    used += terminal_field(terminal, style == STYLE_FAINT ? style : STYLE_PLAIN,
                           GAP + PERCENT_WIDTH, figure_percent(value, columns->total).text);
    if (columns->wider_total)
        used += terminal_field(terminal, STYLE_FAINT, WIDER_WIDTH,
                               figure_percent(value, columns->wider_total).text);
    return used + terminal_field(terminal, STYLE_PLAIN, GAP, "");
}

size_t print_cost_title(const struct terminal *terminal, const struct cost_columns *columns,
                        const char *title)
{
    size_t used = terminal_field(terminal, STYLE_FAINT, columns->value_width, title);
    bool both = columns->wider_total && *title;
    used += terminal_field(terminal, STYLE_FAINT, GAP + PERCENT_WIDTH, both ? "shown" : "");
    if (columns->wider_total)
        used += terminal_field(terminal, STYLE_FAINT, WIDER_WIDTH, both ? "of all" : "");
    return used + terminal_field(terminal, STYLE_PLAIN, GAP, "");
}

static char *shorten_name(const struct place *place, enum grouping by, size_t width)
{
    if (by == BY_FILE || by == BY_MODULE)
        return shorten_path(place_label(place, by), width);
    return grouping_follows_stacks(by) ? shorten_function(place->name, width)
                                       : shorten_text(place_label(place, by), width);
}

/* The columns that a name may take beside a source, which is dropped if they would be too few. */
static size_t room_for_name(size_t room, size_t source_width)
{
    bool fits = source_width && room >= MIN_NAME_WIDTH + GAP + source_width;
    return fits ? room - GAP - source_width : room;
}

/* The name is cut to `name_room`, and padded to `name_field` if a source follows. */
static size_t print_name_and_source(const struct terminal *terminal, size_t used,
                                    const struct place *place, enum grouping by, size_t name_room,
                                    size_t name_field)
{
    char *name = shorten_name(place, by, name_room), *source = label_source(place, by);
    size_t source_start = MAX(text_width(name), name_field) + GAP;
    if (*source && source_start + text_width(source) <= terminal_room(terminal, used)) {
        used += terminal_field(terminal, STYLE_STRONG, -(int)source_start, name);
        used += terminal_field(terminal, STYLE_SOURCE, 0, source);
    } else {
        used += terminal_field(terminal, STYLE_STRONG, 0, name);
    }
    free(source);
    free(name);
    return used;
}

static size_t source_width(const struct place *place, enum grouping by)
{
    char *source = label_source(place, by);
    size_t width = text_width(source);
    free(source);
    return width;
}

size_t print_place(const struct terminal *terminal, size_t used, const struct place *place,
                   enum grouping by)
{
    size_t line_room = terminal_room(terminal, used);
    size_t room = room_for_name(line_room, source_width(place, by));
    if (!*place->file && room < MIN_NAME_WIDTH_BESIDE_MODULE)
        room = line_room;
    return print_name_and_source(terminal, used, place, by, room, 0);
}

/* NULL leaves the column blank. */
static size_t print_error(const struct terminal *terminal, const struct table *table,
                          const struct table_row *row)
{
    if (!table->has_intervals)
        return 0;
    return terminal_field(terminal, STYLE_FAINT, -ERROR_WIDTH,
                          row ? figure_error(interval_reach(row->interval, row->value)).text : "");
}

static void print_other(const struct terminal *terminal, const struct table *table,
                        const struct cost_columns *columns, const struct call_figures *calls)
{
    if (!table->other_count)
        return;
    if (table->options.cumulative) {
        print_cost_title(terminal, columns, "");
        print_error(terminal, table, NULL);
    }
    struct cost_columns self = cost_columns_for(table->unit, table->total);
    print_cost(terminal, table->options.cumulative ? &self : columns, STYLE_FAINT,
               table->other_self);
    if (!table->options.cumulative)
        print_error(terminal, table, NULL);
    print_call_columns(terminal, calls, (struct call_figure){0});
    terminal_line(terminal, STYLE_FAINT, "%s", label_other_places(table->other_count).text);
}

/* It goes before the name, so that no lack of room can drop it. */
static struct figure label_part(const struct table_row *row)
{
    struct figure label = {""};
    if (row->is_partial)
        return (struct figure){"[partial] "};
    if (row->runtime == row->value)
        label = (struct figure){"[runtime's own] "};
    else if (row->runtime)
        snprintf(label.text, sizeof label.text, "[%.12s runtime's] ",
                 figure_bytes((uint64_t)row->runtime).text);
    else if (row->is_foreign && *row->place.name != '[')
        label = (struct figure){"[not mine] "};
    else if (row->indirect == row->value)
        label = (struct figure){"[indirect] "};
    else if (row->indirect)
        snprintf(label.text, sizeof label.text, "[%.12s indirect] ",
                 figure_bytes((uint64_t)row->indirect).text);
    return label;
}

/* Sets the columns that names may take, and returns those that the longest does. */
static size_t measure_names(const struct table *table, size_t room, size_t *name_room)
{
    size_t sources = 0, names = 0;
    VEC_EACH (row, table->rows) {
        size_t width = source_width(&row->place, table->options.by);
        sources = MAX(sources, width);
    }
    *name_room = room_for_name(room, sources);
    VEC_EACH (row, table->rows) {
        char *name = shorten_name(&row->place, table->options.by, *name_room);
        size_t width = text_width(label_part(row).text) + text_width(name);
        names = MAX(names, MIN(width, *name_room));
        free(name);
    }
    return names;
}

void print_table(const struct terminal *terminal, const struct table *table)
{
    struct cost_columns self = cost_columns_for(table->unit, table->total), columns = self;
    columns.wider_total = table->wider_total;
    bool cumulative = table->options.cumulative;
    if (cumulative || columns.wider_total || table->calls) {
        bool is_count = table->calls && table->calls->is_metric;
        print_cost_title(terminal, &columns, cumulative ? "total" : is_count ? "calls" : "self");
        print_error(terminal, table, NULL);
        if (cumulative && table->calls)
            print_cost_title(terminal, &self, "self");
        else if (cumulative)
            terminal_field(terminal, STYLE_FAINT, columns.value_width, "self");
        print_call_titles(terminal, table->calls);
        terminal_end_line(terminal);
    }
    size_t used = (size_t)(columns.value_width + GAP + PERCENT_WIDTH + GAP) * (cumulative ? 2 : 1) +
                  (columns.wider_total ? WIDER_WIDTH : 0) +
                  (table->has_intervals ? ERROR_WIDTH : 0) + call_columns_width(table->calls);
    size_t name_room, name_field = measure_names(table, terminal_room(terminal, used), &name_room);
    VEC_EACH (row, table->rows) {
        print_cost(terminal, &columns, STYLE_FIGURE, row->value);
        print_error(terminal, table, row);
        if (cumulative)
            print_cost(terminal, &self, row->self ? STYLE_PLAIN : STYLE_FAINT, row->self);
        print_call_columns(terminal, table->calls, call_figures_of(table->calls, &row->place));
        size_t label = terminal_field(terminal, STYLE_FAINT, 0, label_part(row).text);
        print_name_and_source(terminal, used + label, &row->place, table->options.by,
                              name_room - MIN(label, name_room),
                              name_field - MIN(label, name_field));
        terminal_end_line(terminal);
        if (table->options.histograms) {
            print_histograms(terminal, &row->histograms, 2 * GAP);
            terminal_end_line(terminal);
        }
    }
    print_other(terminal, table, &columns, table->calls);
}

void print_uncounted(const struct terminal *terminal, const struct call_figures *figures)
{
    if (!figures->uncounted.count)
        return;
    terminal_end_line(terminal);
    terminal_line(terminal, STYLE_STRONG, "Matches that were not counted, or only in part");
    VEC_EACH (function, figures->uncounted) {
        size_t used =
            terminal_print(terminal, STYLE_FAINT, "  %-11s", call_state_names[function->state]);
        char *name = shorten_function(function->name, terminal_room(terminal, used));
        terminal_line(terminal, STYLE_PLAIN, "%s", name);
        free(name);
    }
}

/* One step in a chain of callers, or NULL if it does not fit. A caller that accounts for only a
 * part of the row says which, unless the step before it said the same. */
static char *label_caller(const struct table_row *row, size_t index, int64_t before, size_t room)
{
    const struct table_caller *caller = &row->callers[index];
    char part[16] = "";
    if (share_of(before - caller->value, row->value) >= 0.005)
        snprintf(part, sizeof part, " (%.0f%%)",
                 MIN(99, 100 * share_of(caller->value, row->value)));
    size_t extra = text_width(" ← ") + strlen(part);
    char *name = shorten_function(caller->name, MAX_CALLER_WIDTH), *label = NULL;
    if (text_width(name) + extra > room && room >= MIN_CALLER_WIDTH + extra) {
        free(name);
        name = shorten_function(caller->name, room - extra);
    }
    if (text_width(name) + extra <= room)
        label = xasprintf(" ← %s%s", name, part);
    free(name);
    return label;
}

static void print_callers(const struct terminal *terminal, const struct table_row *row, size_t used)
{
    const char *previous = row->place.name;
    int64_t before = row->value;
    for (size_t i = 0, shown = 0; i < row->caller_count && shown < MAX_CALLERS_SHOWN; i++) {
        if (is_main(previous))
            break;
        if (strcmp(previous, row->callers[i].name) == 0)
            continue;
        char *label = label_caller(row, i, before, terminal_room(terminal, used + !shown));
        if (!label)
            return;
        used += terminal_print(terminal, STYLE_FAINT, "%s%s", shown++ ? "" : " ", label);
        free(label);
        previous = row->callers[i].name;
        before = row->callers[i].value;
    }
}

void print_table_with_callers(const struct terminal *terminal, const struct table *table,
                              int value_width)
{
    struct cost_columns columns = {table->unit, table->total, value_width, 0};
    VEC_EACH (row, table->rows) {
        size_t indent = print_cost(terminal, &columns, STYLE_FIGURE, row->value);
        indent += print_error(terminal, table, row);
        indent += terminal_field(terminal, STYLE_FAINT, 0, label_part(row).text);
        print_callers(terminal, row, print_place(terminal, indent, &row->place, table->options.by));
        terminal_end_line(terminal);
    }
    print_other(terminal, table, &columns, NULL);
}
