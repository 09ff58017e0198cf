/* Stacked series as a grid of cells, which a terminal or an ncurses screen then draws. */
#pragma once

#include "query/timeline/bands.h"
#include "query/timeline/gauges.h"

/* Series below CHART_MAX_BANDS are indices of bands.largest. */
enum {
    CHART_MAX_BANDS = 5,
    CHART_OTHER = CHART_MAX_BANDS,
    CHART_BETWEEN, /* reached between two stored instants, so by whom is not known */
    CHART_EMPTY,
};

struct chart_cell {
    const char *glyph; /* UTF-8, one column wide */
    unsigned series;
};

struct chart {
    size_t width, height;
    double top;               /* the value at the upper edge; for amounts, per unit of the axis */
    bool has_between;         /* some cell is CHART_BETWEEN */
    struct chart_cell *cells; /* row by row, from the top */
};

/* A column shows the highest value in its part of the axis. Bands past CHART_MAX_BANDS join
 * CHART_OTHER, and if there are none the chart is one solid shape. Neither size may be 0. */
struct chart chart_draw(const struct timeline *timeline, const struct bands *bands, size_t width,
                        size_t height);
void chart_free(struct chart *chart);

static inline struct chart_cell chart_cell(const struct chart *chart, size_t row, size_t column)
{
    return chart->cells[row * chart->width + column];
}

/* What fills a series' cells, so that it is known without colour too. */
const char *chart_glyph(unsigned series);

/* A gauge as one line of bars. */
struct strip {
    char *bars; /* the caller frees them */
    double top; /* the value of a full bar; for what arises in stretches, per unit of the axis */
};

struct strip strip_draw(const struct timeline *timeline, const struct gauge *gauge, size_t width);

size_t chart_column(const struct timeline *timeline, size_t width, uint64_t position);
