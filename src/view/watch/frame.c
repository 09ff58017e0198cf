#include "view/watch/frame.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/totals/cpu.h"
#include "query/totals/current.h"
#include "view/common/labels.h"
#include "view/text/text.h"

#include <string.h>
#include <sys/param.h>

enum {
    GAP = 2,
    GROWTH_WIDTH = 11,
    MIN_COMMAND_WIDTH = 12,
    MIN_CHART_HEIGHT = 18,
    MAX_CHART_LINES = 14
};

/* The lines that each part takes. A small screen gives up the least needed first. */
struct layout {
    size_t title, figures, chart, heading, titles, rows, others, message, keys;
};

static size_t take(size_t *left, size_t wanted)
{
    size_t taken = wanted <= *left ? wanted : 0;
    *left -= taken;
    return taken;
}

static struct layout lay_out(const struct frame *frame, size_t height)
{
    size_t left = height - 1; /* for one row */
    struct layout layout = {0};
    layout.heading = take(&left, 1);
    layout.title = take(&left, 1);
    layout.others = take(&left, 1);
    layout.message = take(&left, 1);
    layout.keys = take(&left, 1);
    layout.titles = take(&left, 1);
    layout.figures = take(&left, 1);
    if (height >= MIN_CHART_HEIGHT && frame->report.bands.instants.count)
        layout.chart = take(&left, MIN(height * 2 / 5, MAX_CHART_LINES));
    layout.rows = 1 + left;
    return layout;
}

size_t frame_table_rows(const struct frame *frame, size_t height)
{
    return lay_out(frame, height).rows;
}

static void print_title(const struct terminal *terminal, const struct frame *frame)
{
    const struct profile *profile = frame->profile;
    char *facts =
        xasprintf(" · pid %u · %s · ", frame->pid, figure_duration(profile->duration_ns).text);
    size_t room = MAX(terminal_room(terminal, text_width(facts) + text_width(frame->state)),
                      MIN_COMMAND_WIDTH);
    for (size_t i = 0; i < profile->command.count && room > 2; i++) {
        char *word = shorten_text(profile_text(profile, profile->command.items[i]), room - !!i);
        room -= terminal_print(terminal, STYLE_STRONG, "%s%s", i ? " " : "", word);
        free(word);
    }
    terminal_print(terminal, STYLE_PLAIN, "%s", facts);
    terminal_line(terminal, frame->is_state_unusual ? STYLE_NOTE : STYLE_FAINT, "%s", frame->state);
    free(facts);
}

/* Leaves out what does not fit whole. */
static void print_pair(const struct terminal *terminal, size_t *used, const char *strong,
                       enum style style, const char *plain, const char *separator)
{
    separator = *used ? separator : "";
    if (text_width(separator) + text_width(strong) + 1 + text_width(plain) >
        terminal_room(terminal, *used))
        return;
    *used += terminal_print(terminal, STYLE_FAINT, "%s", separator);
    *used += terminal_print(terminal, style, "%s", strong);
    *used += terminal_print(terminal, STYLE_PLAIN, " %s", plain);
}

static void print_figures(const struct terminal *terminal, const struct profile *profile)
{
    struct current_figures current = current_figures_of(profile);
    struct figure cpu;
    snprintf(cpu.text, sizeof cpu.text, "%.0f%%", 100 * current.busy_cpus);
    const struct {
        bool is_known;
        struct figure figure;
        const char *label;
    } figures[] = {
        {recorded_heap(profile), figure_bytes(current.live_bytes), "live"},
        {recorded_heap(profile), figure_bytes(current.peak_bytes), "peak"},
        {current.rss_bytes, figure_bytes(current.rss_bytes), "RSS"},
        {recorded_heap(profile), figure_count((uint64_t)(current.allocs_per_second + 0.5)),
         "allocs/s"},
        {recorded_cpu(profile), cpu, "CPU"},
    };
    for (size_t i = 0, used = 0; i < COUNT_OF(figures); i++)
        if (figures[i].is_known)
            print_pair(terminal, &used, figures[i].figure.text, STYLE_FIGURE, figures[i].label,
                       " · ");
    terminal_end_line(terminal);
}

/* The last steps matter most, so the first are given up. */
static void print_trail(const struct terminal *terminal, const struct frame *frame, size_t used)
{
    used += terminal_print(terminal, STYLE_FAINT, " · in ");
    size_t room = terminal_room(terminal, used + text_width("… ← ")), depth = frame->options.depth;
    size_t first = depth - 1, needed = text_width(frame->trail[first].name);
    while (first &&
           (needed += text_width(frame->trail[first - 1].name) + text_width(" ← ")) <= room)
        first--;
    terminal_print(terminal, STYLE_FAINT, "%s", first ? "… ← " : "");
    for (size_t i = first; i < depth; i++) {
        char *name = shorten_function(frame->trail[i].name, MAX(room, 1));
        terminal_print(terminal, STYLE_FAINT, "%s", i > first ? " ← " : "");
        terminal_print(terminal, STYLE_STRONG, "%s", name);
        free(name);
    }
}

static void print_table_heading(const struct terminal *terminal, const struct frame *frame)
{
    const struct query *query = frame->query;
    const struct metric *metric = &query->metric;
    size_t used = terminal_print(
        terminal, STYLE_STRONG,
        "%s: ", metric->id == METRIC_ID_LIVE ? "Live now" : label_metric(metric->name));
    used += terminal_field(terminal, STYLE_FIGURE, 0,
                           figure_value(frame->growth.value, metric->unit).text);
    used += terminal_print(terminal, STYLE_PLAIN, " · %s since %s",
                           figure_change(frame->growth.growth, metric->unit).text,
                           figure_duration(frame->baseline_ns).text);
    if (query_is_filtered(query) || query->options.pool)
        used += terminal_print(terminal, STYLE_NOTE, " · filtered");
    if (cpu_is_rough(query))
        used += terminal_print(terminal, STYLE_NOTE, " · few samples");
    if (frame->options.depth)
        print_trail(terminal, frame, used);
    terminal_end_line(terminal);
}

static void print_titles(const struct terminal *terminal, const struct frame *frame,
                         const struct cost_columns *columns)
{
    enum growth_order order = frame->options.order;
    bool are_callers = frame->options.depth > !grouping_follows_stacks(frame->options.by);
    char *value = xasprintf("%s%s", order == GROWTH_BY_VALUE ? "▼" : "", frame->query->metric.name);
    print_cost_title(terminal, columns, value);
    terminal_field(terminal, STYLE_FAINT, GROWTH_WIDTH,
                   order == GROWTH_BY_GROWTH ? "▼growth" : "growth");
    terminal_line(terminal, STYLE_FAINT, "%*s%s%s%s", GAP, "", order == GROWTH_BY_NAME ? "▲" : "",
                  are_callers ? "calling " : "", grouping_names[frame->growth.by]);
    free(value);
}

static size_t print_amounts(const struct terminal *terminal, const struct cost_columns *columns,
                            const struct growth_row *row, enum style style)
{
    size_t used = print_cost(terminal, columns, style, row->value);
    used += terminal_field(terminal, row->growth > 0 ? STYLE_NOTE : STYLE_FAINT, GROWTH_WIDTH,
                           row->growth ? figure_change(row->growth, columns->unit).text : "");
    return used + terminal_field(terminal, STYLE_PLAIN, GAP, "");
}

static void print_empty_lines(const struct terminal *terminal, size_t count)
{
    while (count--)
        terminal_end_line(terminal);
}

static void print_rows(const struct terminal *terminal, const struct frame *frame,
                       const struct layout *layout)
{
    const struct growth *growth = &frame->growth;
    struct cost_columns columns = cost_columns_for(frame->query->metric.unit, growth->value);
    columns.value_width = MAX(columns.value_width, (int)strlen(frame->query->metric.name) + 1);
    if (layout->titles)
        print_titles(terminal, frame, &columns);
    size_t shown = MIN(layout->rows, growth->rows.count - frame->first_row);
    struct growth_row others = {.value = growth->value, .growth = growth->growth};
    for (size_t i = 0; i < shown; i++) {
        const struct growth_row *row = &growth->rows.items[frame->first_row + i];
        print_place(terminal, print_amounts(terminal, &columns, row, STYLE_FIGURE), &row->place,
                    growth->by);
        terminal_end_line(terminal);
        others.value -= row->value;
        others.growth -= row->growth;
    }
    if (layout->others && shown < growth->rows.count) {
        print_amounts(terminal, &columns, &others, STYLE_FAINT);
        terminal_field(terminal, STYLE_FAINT, 0,
                       label_other_places(growth->rows.count - shown).text);
    }
    print_empty_lines(terminal, layout->rows - shown + layout->others);
}

static void print_message(const struct terminal *terminal, const struct frame *frame)
{
    if (frame->message) {
        terminal_print(terminal, STYLE_NOTE, "%s", frame->message);
    } else if (frame->notes.count) {
        size_t count = frame->notes.count;
        size_t used = count == 1 ? terminal_print(terminal, STYLE_NOTE, "Note (?): ")
                                 : terminal_print(terminal, STYLE_NOTE, "%zu notes (?): ", count);
        char *note =
            shorten_text(frame->notes.items[0].text, MAX(terminal_room(terminal, used), 1));
        terminal_field(terminal, STYLE_PLAIN, 0, note);
        free(note);
    }
    terminal_end_line(terminal);
}

/* The most needed first, since a narrow screen shows only those. */
static const struct {
    const char *key, *word, *help;
} keys[] = {
    {"q", "quit", "quit; the recording goes on"},
    {"?", "help", "show or hide this page"},
    {"→", "callers", "show the callers of the selected place; also Enter"},
    {"←", "back", "go back; also Backspace and Escape"},
    {"m", "metric", "the next metric; M is the one before"},
    {"s", "sort", "sort by value, growth or name"},
    {"g", "growth", "count growth from now"},
    {"b", "by", "rows by function, line, file, module, thread or process"},
    {"w", "save", "save the snapshot on the screen, in the current folder"},
    {"p", "pause", "hold the screen still, or go on; the program never pauses"},
    {"↑↓", "select", "select a place; also j, k, Page Up, Page Down, Home and End"},
};

static void print_keys(const struct terminal *terminal)
{
    for (size_t i = 0, used = 0; i < COUNT_OF(keys); i++)
        print_pair(terminal, &used, keys[i].key, STYLE_STRONG, keys[i].word, "  ");
    terminal_end_line(terminal);
}

size_t print_frame(const struct terminal *terminal, size_t height, const struct frame *frame)
{
    struct layout layout = lay_out(frame, height);
    size_t first_line =
        layout.title + layout.figures + layout.chart + layout.heading + layout.titles;
    if (layout.title)
        print_title(terminal, frame);
    if (layout.figures)
        print_figures(terminal, frame->profile);
    if (layout.chart)
        print_frame_chart(terminal, layout.chart, &frame->report);
    if (frame->query) {
        if (layout.heading)
            print_table_heading(terminal, frame);
        print_rows(terminal, frame, &layout);
    } else {
        print_empty_lines(terminal, layout.heading + layout.titles + layout.rows + layout.others);
    }
    if (layout.message)
        print_message(terminal, frame);
    if (layout.keys)
        print_keys(terminal);
    return frame->growth.rows.count ? first_line + frame->selected - frame->first_row : SIZE_MAX;
}

void print_frame_help(const struct terminal *terminal, const struct frame *frame)
{
    print_title(terminal, frame);
    if (frame->query)
        print_filters(terminal, frame->query);
    terminal_end_line(terminal);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        terminal_field(terminal, STYLE_STRONG, -4, keys[i].key);
        terminal_line(terminal, STYLE_PLAIN, "%s", keys[i].help);
    }
    print_notes(terminal, &frame->notes);
}
