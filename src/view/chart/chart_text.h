/* Charts and the lines of labels under them, for the terminal. */
#pragma once

#include "query/aggregate/histograms.h"
#include "query/timeline/timeline_report.h"
#include "view/chart/chart.h"
#include "view/common/labels.h"
#include "view/common/terminal.h"

/* Where a chart stands on its lines: after a gutter that ends in the axis. */
struct plot {
    const struct terminal *terminal;
    const struct timeline *timeline;
    size_t gutter, width;
};

struct plot plot_for(const struct terminal *terminal, const struct timeline *timeline,
                     size_t gutter);

/* A title at the left of the gutter, a figure at its right, and then one glyph of the axis. */
void plot_begin_line(const struct plot *plot, const char *title, const char *figure,
                     const char *axis);

void plot_print_row(const struct plot *plot, const struct chart *chart, size_t row);

enum style style_of_series(unsigned series);
/* Amounts are drawn as rates: per second, or per MiB of the axis. */
struct figure label_height(const struct timeline_report *report, double value);

/* A line under a chart. The first label to ask for some columns gets them. */
struct label_line {
    const struct plot *plot;
    VEC(struct placed_label) labels;
};

/* Returns whether there was room, with a space on either side. */
bool label_line_put(struct label_line *line, size_t column, enum style style, const char *text);

/* "↑ text" from the position's column, or "text ↑" up to it, or else the arrow alone. */
void label_line_point(struct label_line *line, uint64_t position, enum style style,
                      const char *text);

/* Names each phase where there is room; `ruled` draws their extents too. */
void label_line_add_phases(struct label_line *line, const struct phases *phases, bool ruled);

/* Prints the labels, ends the line and frees it. */
void label_line_finish(struct label_line *line);

/* "function", or "process: function" where processes have several names. The caller frees it. */
char *label_function_in(const struct profile *profile, uint32_t process, const char *function,
                        size_t width);

/* The summary's three lines. */
void print_small_chart(const struct terminal *terminal, const struct timeline_report *report);

/* One line of bytes over time, above their lowest; none if they never change. */
void print_small_gauge(const struct terminal *terminal, const struct timeline *timeline,
                       const struct gauge *gauge);

/* Histograms as bars. */
void print_histograms(const struct terminal *terminal, const struct histograms *histograms,
                      int indent);
