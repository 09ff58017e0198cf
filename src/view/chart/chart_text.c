#include "view/chart/chart_text.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"
#include "view/common/labels.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_PLOT_WIDTH = 120, MIN_LABEL_WIDTH = 7, MAX_LABEL_WIDTH = 44 };
enum { SMALL_GUTTER = 12, SMALL_HEIGHT = 2 };

struct placed_label {
    size_t column, width;
    enum style style;
    char *text;
};

struct plot plot_for(const struct terminal *terminal, const struct timeline *timeline,
                     size_t gutter)
{
    return (struct plot){terminal, timeline, gutter,
                         MIN(terminal_room(terminal, gutter), MAX_PLOT_WIDTH)};
}

void plot_begin_line(const struct plot *plot, const char *title, const char *figure,
                     const char *axis)
{
    size_t used = terminal_field(plot->terminal, STYLE_FAINT, 0, title);
    terminal_field(plot->terminal, STYLE_PLAIN, (int)(plot->gutter - MIN(used + 2, plot->gutter)),
                   figure);
    terminal_field(plot->terminal, STYLE_FAINT, 2, axis);
}

struct figure label_height(const struct timeline_report *report, double value)
{
    const struct bands *bands = &report->bands;
    bool in_bytes = report->timeline.unit == TIME_UNIT_BYTES;
    double per = !bands->amounts ? 1 : in_bytes ? 1 << 20 : 1e9;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.30s%s",
             figure_value((int64_t)MIN(value * per + 0.5, 0x1p62), bands->unit).text,
             !bands->amounts ? ""
             : in_bytes      ? "/MiB"
                             : "/s");
    return figure;
}

enum style style_of_series(unsigned series)
{
    return series < CHART_MAX_BANDS ? STYLE_SERIES + series
           : series == CHART_OTHER  ? STYLE_FAINT
                                    : STYLE_PLAIN;
}

void plot_print_row(const struct plot *plot, const struct chart *chart, size_t row)
{
    size_t end = chart->width;
    while (end && chart_cell(chart, row, end - 1).series == CHART_EMPTY)
        end--;
    for (size_t column = 0; column < end;) {
        char run[MAX_PLOT_WIDTH * sizeof "█"], *next = run;
        unsigned series = chart_cell(chart, row, column).series;
        for (; column < end && chart_cell(chart, row, column).series == series; column++)
            next = stpcpy(next, chart_cell(chart, row, column).glyph);
        terminal_field(plot->terminal, style_of_series(series), 0, run);
    }
    terminal_end_line(plot->terminal);
}

static bool is_free(const struct label_line *line, size_t column, size_t width, size_t gap)
{
    VEC_EACH (label, line->labels)
        if (column < label->column + label->width + gap && label->column < column + width + gap)
            return false;
    return column + width <= line->plot->width;
}

static bool place(struct label_line *line, size_t column, enum style style, const char *text,
                  size_t gap)
{
    size_t width = text_width(text);
    if (!is_free(line, column, width, gap))
        return false;
    VEC_PUSH(line->labels, (struct placed_label){column, width, style, xstrdup(text)});
    return true;
}

bool label_line_put(struct label_line *line, size_t column, enum style style, const char *text)
{
    return place(line, column, style, text, 1);
}

static size_t column_of(const struct plot *plot, uint64_t position)
{
    return chart_column(plot->timeline, plot->width, position);
}

void label_line_point(struct label_line *line, uint64_t position, enum style style,
                      const char *text)
{
    size_t column = column_of(line->plot, position);
    size_t room = MAX(column + 1, line->plot->width - column) - text_width("↑ ");
    char *shortened = shorten_text(text, room);
    char *after = xasprintf("↑ %s", shortened), *before = xasprintf("%s ↑", shortened);
    size_t width = text_width(before);
    if (!label_line_put(line, column, style, after) &&
        (width > column + 1 || !label_line_put(line, column + 1 - width, style, before)))
        place(line, column, style, "↑", 0);
    free(before);
    free(after);
    free(shortened);
}

static bool has_several_names(const struct profile *profile)
{
    VEC_EACH (process, profile->processes)
        if (process->name != profile->processes.items[0].name)
            return true;
    return false;
}

/* In a narrow label, the sign of a dropped scope would take the place of the name itself. */
static char *shorten_to_label(const char *function, size_t width)
{
    static const char dropped[] = "…::";
    char *wider = shorten_function(function, width + text_width(dropped));
    char *label = text_starts_with(wider, dropped) ? xstrdup(wider + strlen(dropped))
                                                   : shorten_function(function, width);
    free(wider);
    return label;
}

char *label_function_in(const struct profile *profile, uint32_t process, const char *function,
                        size_t width)
{
    const char *name = profile_text(profile, profile->processes.items[process].name);
    char *prefix = shorten_text(name, MAX_LABEL_WIDTH),
         *shortened = shorten_to_label(function, width);
    bool prefixed = has_several_names(profile) && !text_starts_with(function, name) &&
                    text_width(prefix) + strlen(": ") + text_width(shortened) <= width;
    char *label = prefixed ? xasprintf("%s: %s", prefix, shortened) : xstrdup(shortened);
    free(shortened);
    free(prefix);
    return label;
}

static void add_rule(struct label_line *line, size_t start, size_t end)
{
    for (size_t column = start; column < end; column++)
        place(line, column, STYLE_FAINT, column == start ? "├" : "─", 0);
}

/* In the longest run of columns that other labels have left. */
static void add_phase_name(struct label_line *line, const struct phase *phase, size_t start,
                           size_t end, size_t gap)
{
    size_t best = start, room = 0;
    for (size_t column = start, run = 0; column < end; column++) {
        run = is_free(line, column, 1, gap) ? run + 1 : 0;
        if (run > room) {
            room = run;
            best = column + 1 - run;
        }
    }
    if (!room || room < MIN(text_width(phase->function), MIN_LABEL_WIDTH))
        return;
    char *name = label_function_in(line->plot->timeline->query->profile, phase->process,
                                   phase->function, MIN(room, MAX_LABEL_WIDTH));
    place(line, best, gap ? STYLE_FAINT : STYLE_STRONG, name, gap);
    free(name);
}

void label_line_add_phases(struct label_line *line, const struct phases *phases, bool ruled)
{
    const struct plot *plot = line->plot;
    VEC_EACH (phase, phases->all) {
        size_t start = column_of(plot, phase->start);
        size_t end = phase->end == plot->timeline->end ? plot->width : column_of(plot, phase->end);
        if (ruled) {
            add_phase_name(line, phase, start + 1, end, 0);
            add_rule(line, start, end);
        } else {
            add_phase_name(line, phase, start, end, 2);
        }
    }
}

static int compare_labels(const void *left, const void *right)
{
    const struct placed_label *a = left, *b = right;
    return ORDER(a->column, b->column);
}

void label_line_finish(struct label_line *line)
{
    const struct terminal *terminal = line->plot->terminal;
    if (line->labels.count)
        qsort(line->labels.items, line->labels.count, sizeof *line->labels.items, compare_labels);
    size_t used = 0;
    VEC_EACH (label, line->labels) {
        used += terminal_field(terminal, label->style, (int)(label->column + label->width - used),
                               label->text);
        free(label->text);
    }
    terminal_end_line(terminal);
    VEC_FREE(line->labels);
}

static void point_at_peak(struct label_line *line, const struct timeline_report *report)
{
    const struct query *query = report->timeline.query;
    const struct timeline_report_peak *peak = &report->peak;
    if (!peak->bytes || peak->instant.time_ns == TIME_UNKNOWN)
        return;
    struct call site = peak->where.stack ? sightings_site(query, peak->where) : (struct call){0};
    char *name = site.stack
                     ? label_function_in(query->profile, peak->where.process,
                                         call_name(query->profile, site), line->plot->width / 3)
                     : xstrdup("");
    char *text = xasprintf("%s%s%s", peak->instant.highest_stored ? "highest stored" : "peak",
                           *name ? ", in " : "", name);
    label_line_point(line, peak->position, STYLE_NOTE, text);
    free(text);
    free(name);
}

void print_small_gauge(const struct terminal *terminal, const struct timeline *timeline,
                       const struct gauge *gauge)
{
    size_t count = timeline->points.count;
    struct gauge above = {gauge->kind, .values = xcalloc(count, sizeof(int64_t)), gauge->first};
    int64_t lowest = INT64_MAX;
    for (size_t i = gauge->first; i < count; i++)
        lowest = MIN(lowest, gauge->values[i]);
    for (size_t i = gauge->first; i < count; i++)
        above.values[i] = gauge->values[i] - lowest;
    struct plot plot = plot_for(terminal, timeline, SMALL_GUTTER);
    struct strip strip = strip_draw(timeline, &above, plot.width);
    if (strip.top > 0) {
        char *top = xasprintf("+%s", figure_bytes((uint64_t)strip.top).text);
        plot_begin_line(&plot, "", top, "┤");
        terminal_line(terminal, STYLE_PLAIN, "%s", strip.bars);
        free(top);
    }
    free(strip.bars);
    free(above.values);
}

void print_small_chart(const struct terminal *terminal, const struct timeline_report *report)
{
    struct plot plot = plot_for(terminal, &report->timeline, SMALL_GUTTER);
    struct chart chart = chart_draw(&report->timeline, &report->bands, plot.width, SMALL_HEIGHT);
    for (size_t row = 0; chart.top > 0 && row < chart.height; row++) {
        plot_begin_line(&plot, "", row ? "" : figure_bytes((uint64_t)chart.top).text,
                        row ? "│" : "┤");
        plot_print_row(&plot, &chart, row);
    }
    struct label_line line = {&plot, {0}};
    if (chart.top > 0) {
        point_at_peak(&line, report);
        label_line_add_phases(&line, &report->phases, false);
        plot_begin_line(&plot, "", "", "");
        label_line_finish(&line);
    }
    chart_free(&chart);
}
