#include "view/watch/frame.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/chart/chart_text.h"
#include "view/common/labels.h"

#include <string.h>
#include <sys/param.h>

enum { GUTTER = 14, LINES_BELOW = 3, MIN_NAME_WIDTH = 10 };

static void print_labels(const struct plot *plot, const struct timeline_report *report)
{
    struct label_line line = {plot, {0}};
    struct figure end = figure_duration(report->timeline.end);
    label_line_put(&line, 0, STYLE_FAINT, "0 s");
    label_line_put(&line, plot->width - text_width(end.text), STYLE_FAINT, end.text);
    for (size_t i = report->marks.count; i--;)
        label_line_point(&line, report->marks.items[i].position, STYLE_SOURCE,
                         report->marks.items[i].label);
    plot_begin_line(plot, "", "", "");
    label_line_finish(&line);

    label_line_add_phases(&line, &report->phases, true);
    plot_begin_line(plot, "", "", "");
    label_line_finish(&line);
}

/* Only their ends tell the addresses of one module apart. */
static char *shorten_for_key(const char *name, size_t width)
{
    const char *offset = strstr(name, "+0x");
    if (offset && text_width(name) > width && strlen(offset) < width)
        return xasprintf("…%s", offset);
    return (*name == '/' ? shorten_path : shorten_function)(name, width);
}

static void print_key(const struct plot *plot, const struct bands *bands)
{
    const struct terminal *terminal = plot->terminal;
    size_t count = bands->largest.count, room = terminal_room(terminal, plot->gutter);
    plot_begin_line(plot, "", "", "");
    for (unsigned i = 0; i < count && room >= MIN_NAME_WIDTH + 4; i++) {
        size_t width = MAX(room / (count - i), MIN_NAME_WIDTH + 4) - 4;
        char *name = shorten_for_key(place_label(&bands->largest.items[i].place, bands->by), width);
        room -= terminal_field(terminal, style_of_series(i), 0, chart_glyph(i));
        room -= terminal_print(terminal, STYLE_PLAIN, " %s  ", name);
        free(name);
    }
    terminal_end_line(terminal);
}

void print_frame_chart(const struct terminal *terminal, size_t height,
                       const struct timeline_report *report)
{
    struct plot plot = plot_for(terminal, &report->timeline, GUTTER);
    struct chart chart =
        chart_draw(&report->timeline, &report->bands, plot.width, height - LINES_BELOW);
    for (size_t row = 0; row < chart.height; row++) {
        plot_begin_line(&plot, "", row ? "" : label_height(report, chart.top).text,
                        row ? "│" : "┤");
        plot_print_row(&plot, &chart, row);
    }
    print_labels(&plot, report);
    print_key(&plot, &report->bands);
    chart_free(&chart);
}
