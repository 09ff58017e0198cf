#include "view/text/text.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/chart/chart_text.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    GUTTER = 18,
    VALUE_WIDTH = 12,
    TICK_COLUMNS = 12, /* at least, between two ticks */
    MAX_COUNTERS = 8,
    MAX_LISTED_MARKS = 12,
};

static void print_title(const struct terminal *terminal, const struct timeline_report *report)
{
    const struct bands *bands = &report->bands;
    const struct query *query = report->timeline.query;
    const char *subject = metric_named(bands->metric)->id == METRIC_ID_LIVE
                              ? "Live memory"
                              : label_metric(bands->metric);
    terminal_print(terminal, STYLE_STRONG, "%s %s %s", subject, bands->amounts ? "along" : "over",
                   report->timeline.unit == TIME_UNIT_BYTES ? "bytes allocated and freed"
                   : bands->amounts                         ? "the run"
                                                            : "time");
    bool has_parts =
        metric_named(bands->metric)->id == METRIC_ID_RSS && grouping_follows_stacks(bands->by);
    terminal_line(terminal, STYLE_FAINT, " · by %s",
                  has_parts ? "part" : grouping_names[bands->by]);
    print_filters(terminal, query);
    terminal_end_line(terminal);
}

static void print_chart(const struct plot *plot, const struct timeline_report *report,
                        const struct chart *chart)
{
    for (size_t row = 0; row < chart->height; row++) {
        bool labelled = !row || (row == chart->height / 2 && chart->height > 3 && chart->top > 0);
        double value = chart->top * (double)(chart->height - row) / (double)chart->height;
        plot_begin_line(plot, "", labelled ? label_height(report, value).text : "",
                        labelled ? "┤" : "│");
        plot_print_row(plot, chart, row);
    }
}

/* 1, 2 or 5 times a power of ten nanoseconds, or a power of two bytes. */
static uint64_t find_tick_step(const struct plot *plot)
{
    const struct timeline *timeline = plot->timeline;
    uint64_t least = (timeline->end - timeline->start) / (plot->width / TICK_COLUMNS), step = 1;
    for (int i = 0; step < least; i++)
        step = timeline->unit == TIME_UNIT_TIME && i % 3 == 1 ? step / 2 * 5 : step * 2;
    return step;
}

static struct figure label_tick(const struct timeline *timeline, uint64_t position, uint64_t step)
{
    static const char *const units[][4] = {
        [TIME_UNIT_TIME] = {"ns", "µs", "ms", "s"}, [TIME_UNIT_BYTES] = {"B", "KiB", "MiB", "GiB"}};
    double base = timeline->unit == TIME_UNIT_BYTES ? 1024 : 1000, scale = 1;
    double limit = (double)(timeline->unit == TIME_UNIT_BYTES ? step : timeline->end);
    size_t unit = 0;
    for (; scale * base <= limit && unit + 1 < COUNT_OF(units[0]); unit++)
        scale *= base;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.8g %s", (double)position / scale,
             units[timeline->unit][unit]);
    return figure;
}

static void print_axis(const struct plot *plot)
{
    const struct timeline *timeline = plot->timeline;
    struct label_line ticks = {plot, {0}};
    bool *ticked = xcalloc(plot->width, sizeof *ticked);
    uint64_t step = find_tick_step(plot);
    for (uint64_t i = timeline->start / step + (timeline->start % step != 0);
         i <= timeline->end / step; i++) {
        size_t column = chart_column(timeline, plot->width, i * step);
        ticked[column] |=
            label_line_put(&ticks, column, STYLE_PLAIN, label_tick(timeline, i * step, step).text);
    }
    char *rule = xcalloc(plot->width, sizeof "─"), *end = rule;
    for (size_t column = 0; column < plot->width; column++)
        end = stpcpy(end, ticked[column] ? "┬" : "─");
    plot_begin_line(plot, "", "", "└");
    terminal_line(plot->terminal, STYLE_FAINT, "%s", rule);
    plot_begin_line(plot, "", "", "");
    label_line_finish(&ticks);
    free(rule);
    free(ticked);
}

static void finish_titled(struct label_line *line, const char *title)
{
    if (!line->labels.count)
        return;
    plot_begin_line(line->plot, title, "", "");
    label_line_finish(line);
}

static void print_label_lines(const struct plot *plot, const struct timeline_report *report)
{
    const struct query *query = report->timeline.query;
    struct label_line line = {plot, {0}};
    if (report->peak.bytes && report->peak.instant.time_ns != TIME_UNKNOWN)
        label_line_point(&line, report->peak.position, STYLE_NOTE,
                         report->peak.instant.highest_stored ? "highest stored" : "peak");
    if (query->options.at && !query->span.at_peak)
        label_line_point(&line, timeline_position(plot->timeline, report->at_point), STYLE_FIGURE,
                         "--at");
    finish_titled(&line, "");
    VEC_EACH (mark, report->marks)
        label_line_point(&line, mark->position, STYLE_SOURCE, mark->label);
    finish_titled(&line, "marks");
    label_line_add_phases(&line, &report->phases, true);
    finish_titled(&line, "phases");
}

static struct figure label_gauge(enum gauge_kind kind, double value)
{
    struct figure figure;
    uint64_t size = (uint64_t)MIN(fabs(value) * (kind == GAUGE_ALLOCS ? 1e9 : 1) + 0.5, 0x1p63);
    if (kind == GAUGE_CPU)
        snprintf(figure.text, sizeof figure.text, "%.0f%%", MIN(100 * value, 1e9));
    else if (kind == GAUGE_ALLOCS && size >= 10000)
        snprintf(figure.text, sizeof figure.text, "%.3g %s/s",
                 (double)size / (size < 999500 ? 1e3 : 1e6), size < 999500 ? "k" : "M");
    else if (kind == GAUGE_ALLOCS || kind == GAUGE_COUNTER)
        snprintf(figure.text, sizeof figure.text, "%s%.30s%s", value < 0 ? "-" : "",
                 figure_count(size).text, kind == GAUGE_ALLOCS ? "/s" : "");
    else
        figure = figure_bytes(size);
    return figure;
}

static void print_gauge(const struct plot *plot, const struct gauge *gauge)
{
    static const char *const titles[] = {[GAUGE_RSS] = "RSS",
                                         [GAUGE_MAPPED] = "mmaps",
                                         [GAUGE_ALLOCS] = "allocs",
                                         [GAUGE_CPU] = "CPU"};
    struct strip strip = strip_draw(plot->timeline, gauge, plot->width);
    struct figure top = label_gauge(gauge->kind, strip.top);
    char *title = shorten_text(gauge->kind < GAUGE_COUNTER ? titles[gauge->kind] : gauge->name,
                               plot->terminal->width - sizeof top.text);
    if (text_width(title) + text_width(top.text) + 3 > plot->gutter) {
        terminal_print(plot->terminal, STYLE_FAINT, "%s, up to ", title);
        terminal_line(plot->terminal, STYLE_PLAIN, "%s", top.text);
        plot_begin_line(plot, "", "", "┤");
    } else {
        plot_begin_line(plot, title, top.text, "┤");
    }
    terminal_line(plot->terminal, gauge->name ? STYLE_SOURCE : STYLE_PLAIN, "%s", strip.bars);
    free(title);
    free(strip.bars);
}

static void print_gauges(const struct plot *plot, const struct gauges *gauges)
{
    size_t counters = 0;
    if (gauges->all.count)
        terminal_end_line(plot->terminal);
    VEC_EACH (gauge, gauges->all)
        if (!gauge->name || ++counters <= MAX_COUNTERS)
            print_gauge(plot, gauge);
    if (counters > MAX_COUNTERS)
        terminal_line(plot->terminal, STYLE_FAINT, "%zu more counters are in --json",
                      counters - MAX_COUNTERS);
}

/* The instant whose values stand beside the highest ones: that of --at, or else the peak. */
static size_t find_shown_instant(const struct timeline_report *report, const char **title)
{
    const struct query *query = report->timeline.query;
    bool at_point = query->options.at && !query->span.at_peak;
    uint32_t wanted = at_point ? report->at_point : PROFILE_NONE;
    *title = at_point ? "then" : "at the peak";
    /* At the end "live" is what the processes left, which the chart does not show. */
    if (report->bands.amounts || (at_point && wanted + 1 == query->profile->points.count))
        return SIZE_MAX;
    for (size_t i = 0; i < report->bands.instants.count; i++)
        if (report->bands.instants.items[i].stored == wanted)
            return i;
    return SIZE_MAX;
}

static size_t print_key(const struct terminal *terminal, const struct bands *bands,
                        const struct band *band, unsigned series, size_t instant)
{
    const char *glyph = chart_glyph(series);
    size_t used = terminal_print(terminal, style_of_series(series), "  %s%s", glyph, glyph);
    used += terminal_field(terminal, STYLE_FIGURE, VALUE_WIDTH,
                           figure_value(band->weight, bands->unit).text);
    if (instant != SIZE_MAX)
        used += terminal_field(terminal, STYLE_PLAIN, VALUE_WIDTH + 1,
                               figure_value(band->values[instant], bands->unit).text);
    return used + terminal_field(terminal, STYLE_PLAIN, 2, "");
}

static void print_legend(const struct terminal *terminal, const struct timeline_report *report,
                         bool has_between)
{
    const struct bands *bands = &report->bands;
    const char *title;
    size_t instant = find_shown_instant(report, &title);
    if (!bands->largest.count)
        return;
    terminal_end_line(terminal);
    terminal_field(terminal, STYLE_FAINT, 4 + VALUE_WIDTH, bands->amounts ? "in all" : "highest");
    if (instant != SIZE_MAX)
        terminal_field(terminal, STYLE_FAINT, VALUE_WIDTH + 1, title);
    terminal_end_line(terminal);
    for (unsigned i = 0; i < bands->largest.count; i++) {
        const struct band *band = &bands->largest.items[i];
        print_place(terminal, print_key(terminal, bands, band, i, instant), &band->place,
                    bands->by);
        terminal_end_line(terminal);
    }
    if (bands->other_count) {
        print_key(terminal, bands, &bands->other, CHART_OTHER, instant);
        terminal_line(terminal, STYLE_FAINT, "%s", label_other_places(bands->other_count).text);
    }
    if (has_between) {
        terminal_print(terminal, STYLE_PLAIN, "  %s%s", chart_glyph(CHART_BETWEEN),
                       chart_glyph(CHART_BETWEEN));
        terminal_line(terminal, STYLE_FAINT, "  reached between stored instants; place unknown");
    }
}

static void print_peak(const struct terminal *terminal, const struct timeline_report *report)
{
    const struct query *query = report->timeline.query;
    const struct timeline_report_peak *peak = &report->peak;
    struct facts facts = facts_begin(terminal, "Peak");
    char when[80] = "";
    if (peak->instant.time_ns != TIME_UNKNOWN)
        snprintf(when, sizeof when, " at %s", label_position(query, peak->position).text);
    facts_add(&facts, "", figure_bytes((uint64_t)peak->bytes).text, when);
    if (peak->instant.highest_stored)
        facts_add(&facts, "the highest stored instant", "", "");
    if (peak->where.stack)
        facts_add(&facts, "reached by an allocation in", "", "");
    terminal_end_line(terminal);
    if (peak->where.stack)
        print_stack(terminal, query, sightings_site(query, peak->where));
}

static void print_phases(const struct terminal *terminal, const struct timeline_report *report)
{
    const struct query *query = report->timeline.query;
    VEC_EACH (phase, report->phases.all) {
        size_t used = facts_begin(terminal, phase == report->phases.all.items ? "Phases" : "").used;
        used += terminal_field(terminal, STYLE_PLAIN, -8, label_position(query, phase->start).text);
        used += terminal_field(terminal, STYLE_FAINT, 0, " to ");
        used += terminal_field(terminal, STYLE_PLAIN, -10, label_position(query, phase->end).text);
        char *name = label_function_in(query->profile, phase->process, phase->function,
                                       terminal_room(terminal, used));
        terminal_line(terminal, STYLE_STRONG, "%s", name);
        free(name);
    }
}

static void print_marks(const struct terminal *terminal, const struct timeline_report *report)
{
    struct facts facts = facts_begin(terminal, "Marks");
    for (size_t i = 0; i < MIN(report->marks.count, MAX_LISTED_MARKS); i++) {
        const struct timeline_report_mark *mark = &report->marks.items[i];
        char *name = shorten_text(mark->label, terminal->width / 2);
        char *when =
            xasprintf(" at %s", label_position(report->timeline.query, mark->position).text);
        facts_add(&facts, "", name, when);
        free(when);
        free(name);
    }
    if (report->marks.count > MAX_LISTED_MARKS)
        facts_add(&facts, "", figure_count(report->marks.count - MAX_LISTED_MARKS).text,
                  " more in --json");
    terminal_end_line(terminal);
}

void print_timeline(const struct terminal *terminal, const struct timeline_report *report,
                    size_t height)
{
    const struct query *query = report->timeline.query;
    struct plot plot = plot_for(terminal, &report->timeline, GUTTER);
    struct chart chart = chart_draw(&report->timeline, &report->bands, plot.width, height);
    print_title(terminal, report);
    if (chart.top > 0)
        print_chart(&plot, report, &chart);
    else
        terminal_paragraph(terminal, STYLE_NOTE, FACTS_INDENT, "There is none to draw.");
    print_axis(&plot);
    print_label_lines(&plot, report);
    print_gauges(&plot, &report->gauges);
    print_legend(terminal, report, chart.has_between);
    chart_free(&chart);

    if (report->peak.bytes || report->phases.all.count || report->marks.count)
        terminal_end_line(terminal);
    if (report->peak.bytes)
        print_peak(terminal, report);
    print_phases(terminal, report);
    if (report->marks.count)
        print_marks(terminal, report);
    if (query->options.at) {
        terminal_end_line(terminal);
        print_sightings(terminal, query, report->at_point, &report->threads);
    }
}
