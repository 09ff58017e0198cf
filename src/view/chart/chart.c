#include "view/chart/chart.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* By series, what it adds to a column's height. */
struct pile {
    double parts[CHART_EMPTY];
    double total;
};

const char *chart_glyph(unsigned series)
{
    static const char *const glyphs[] = {
        "█", "▒", "▓", "▚", "#", [CHART_OTHER] = "░", [CHART_BETWEEN] = "│", [CHART_EMPTY] = " "};
    return glyphs[series];
}

/* A bar for a share of one cell's height. Any share above 0 shows. */
static const char *chart_bar(double share)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    return bars[share > 0 ? MAX(1, (int)(8 * MIN(share, 1) + 0.5)) : 0];
}

static double place_on_chart(const struct timeline *timeline, size_t width, uint64_t position)
{
    if (position <= timeline->start || timeline->end == timeline->start)
        return 0;
    return (double)(position - timeline->start) / (double)(timeline->end - timeline->start) *
           (double)width;
}

size_t chart_column(const struct timeline *timeline, size_t width, uint64_t position)
{
    return (size_t)MIN(place_on_chart(timeline, width, position), (double)width - 1);
}

static void add_instant(struct pile *pile, const struct bands *bands, size_t instant, double factor)
{
    for (size_t i = 0; i < bands->largest.count; i++)
        pile->parts[MIN(i, CHART_OTHER)] +=
            factor * (double)bands->largest.items[i].values[instant];
    pile->parts[CHART_OTHER] += factor * (double)bands->other.values[instant];
    pile->total += factor * (double)bands->instants.items[instant].total;
}

/* The columns that a stretch of the axis covers. What arose in it is spread over them. */
struct spread {
    double left, right;
    size_t first, end;
    double per_column; /* units of the axis */
};

static struct spread spread_over(const struct timeline *timeline, size_t width, uint64_t start,
                                 uint64_t end)
{
    struct spread spread = {
        place_on_chart(timeline, width, start), place_on_chart(timeline, width, end),
        chart_column(timeline, width, start),
        .per_column = (double)MAX(timeline->end - timeline->start, 1) / (double)width};
    spread.end = MAX(spread.first, chart_column(timeline, width, end)) + 1;
    return spread;
}

/* What turns the stretch's amount into its part of a column's rate. */
static double spread_factor(const struct spread *spread, size_t column)
{
    double overlap = MIN(spread->right, (double)column + 1) - MAX(spread->left, (double)column);
    return (spread->right > spread->left ? overlap / (spread->right - spread->left) : 1) /
           spread->per_column;
}

static void pile_amounts(struct pile *piles, size_t width, const struct timeline *timeline,
                         const struct bands *bands)
{
    const struct bands_instant *instants = bands->instants.items;
    for (size_t i = 0; i < bands->instants.count; i++) {
        struct spread spread = spread_over(
            timeline, width, i ? instants[i - 1].position : timeline->start, instants[i].position);
        for (size_t column = spread.first; column < spread.end; column++)
            add_instant(&piles[column], bands, i, spread_factor(&spread, column));
    }
}

/* A column takes its highest instant. One that has none keeps the last level before it. */
static void pile_levels(struct pile *piles, size_t width, const struct timeline *timeline,
                        const struct bands *bands)
{
    const struct bands_instant *instants = bands->instants.items;
    size_t next = 0, kept = SIZE_MAX;
    for (size_t column = 0; column < width; column++) {
        size_t best = kept;
        for (; next < bands->instants.count &&
               chart_column(timeline, width, instants[next].position) <= column;
             next++) {
            if (best == SIZE_MAX || instants[next].total >= instants[best].total)
                best = next;
            if (instants[next].stored != PROFILE_NONE)
                kept = next;
        }
        if (best != SIZE_MAX)
            add_instant(&piles[column], bands, best, 1);
    }
}

/* Every point knows the highest total of its stretch, though not always who held it. */
static void fit_to_envelope(struct pile *piles, size_t width, const struct timeline *timeline)
{
    const struct profile *profile = timeline->query->profile;
    double *envelope = xcalloc(width, sizeof *envelope);
    uint64_t level =
        timeline->origin == POINT_START ? 0 : profile->points.items[timeline->origin].live_bytes;
    size_t column = 0;
    VEC_EACH (point, timeline->points) {
        size_t last = chart_column(timeline, width, point->position), highest = last;
        if (point->peak)
            highest = chart_column(timeline, width,
                                   timeline_position_of_time(timeline, profile->peak_ns));
        for (; column <= last; column++)
            envelope[column] = MAX(envelope[column], (double)level);
        column = last;
        envelope[highest] = MAX(envelope[highest], (double)point->heap_bytes);
        level = point->live_bytes;
    }
    for (column = 0; column < width; column++) {
        struct pile *pile = &piles[column];
        for (size_t series = 0; pile->total > envelope[column] && series < CHART_BETWEEN; series++)
            pile->parts[series] *= envelope[column] / pile->total;
        pile->parts[CHART_BETWEEN] = MAX(envelope[column] - pile->total, 0);
        pile->total = envelope[column];
    }
    free(envelope);
}

/* From the bottom up: the bands by their area, so that a spike stands on what lasts, then the
 * rest. */
static void order_series(const struct pile *piles, size_t width, unsigned order[CHART_EMPTY])
{
    double areas[CHART_EMPTY] = {0};
    for (unsigned series = 0; series < CHART_EMPTY; series++) {
        for (size_t column = 0; column < width; column++)
            areas[series] += piles[column].parts[series];
        unsigned place = series;
        for (; series < CHART_OTHER && place && areas[order[place - 1]] < areas[series]; place--)
            order[place] = order[place - 1];
        order[place] = series;
    }
}

/* The series that fills most of the heights from `low` to `high`. */
static unsigned find_series(const struct pile *pile, const unsigned *order, double low, double high)
{
    unsigned best = CHART_EMPTY;
    double bottom = 0, most = 0;
    for (size_t i = 0; i < CHART_EMPTY; i++) {
        unsigned series = order[i];
        double overlap = MIN(high, bottom + pile->parts[series]) - MAX(low, bottom);
        if (overlap > most) {
            most = overlap;
            best = series;
        }
        bottom += pile->parts[series];
    }
    return best;
}

static struct chart_cell draw_cell(const struct pile *pile, const unsigned *order, double low,
                                   double step, bool solid)
{
    double share = step > 0 ? (pile->total - low) / step : 0;
    if (share <= 0 || (low > 0 && share < 1.0 / 16))
        return (struct chart_cell){chart_glyph(CHART_EMPTY), CHART_EMPTY};
    /* A sliver above the stored level is only growth since, and is drawn as the series below. */
    struct pile shown = *pile;
    if (pile->parts[CHART_BETWEEN] < step && pile->total > pile->parts[CHART_BETWEEN]) {
        for (unsigned series = 0; series < CHART_BETWEEN; series++)
            shown.parts[series] *= pile->total / (pile->total - pile->parts[CHART_BETWEEN]);
        shown.parts[CHART_BETWEEN] = 0;
    }
    unsigned series = solid ? 0 : find_series(&shown, order, low, low + step);
    bool full = share >= (solid ? 1 : 0.75);
    return (struct chart_cell){full ? chart_glyph(series) : chart_bar(share), series};
}

struct chart chart_draw(const struct timeline *timeline, const struct bands *bands, size_t width,
                        size_t height)
{
    struct chart chart = {width, height, .cells = xcalloc(width * height, sizeof *chart.cells)};
    struct pile *piles = xcalloc(width, sizeof *piles);
    (bands->amounts ? pile_amounts : pile_levels)(piles, width, timeline, bands);
    if (bands->is_whole_heap)
        fit_to_envelope(piles, width, timeline);
    for (size_t column = 0; column < width; column++)
        chart.top = MAX(chart.top, piles[column].total);
    unsigned order[CHART_EMPTY];
    order_series(piles, width, order);
    double step = chart.top / (double)height;
    for (size_t row = 0; row < height; row++) {
        for (size_t column = 0; column < width; column++) {
            struct chart_cell cell =
                draw_cell(&piles[column], order, (double)(height - 1 - row) * step, step,
                          !bands->largest.count);
            chart.cells[row * width + column] = cell;
            chart.has_between |= cell.series == CHART_BETWEEN;
        }
    }
    free(piles);
    return chart;
}

void chart_free(struct chart *chart)
{
    free(chart->cells);
}

/* By column, or NAN where there is no value. */
static double *resample(const struct timeline *timeline, const struct gauge *gauge, size_t width)
{
    double *values = xcalloc(width, sizeof *values);
    bool is_rate = gauge->kind == GAUGE_ALLOCS || gauge->kind == GAUGE_CPU;
    for (size_t column = 0; !is_rate && column < width; column++)
        values[column] = NAN;
    const struct timeline_point *points = timeline->points.items;
    for (size_t i = gauge->first; i < timeline->points.count; i++) {
        uint64_t before = i ? points[i - 1].position : timeline->start;
        uint64_t after = i + 1 < timeline->points.count ? points[i + 1].position : timeline->end;
        struct spread spread = gauge->kind == GAUGE_COUNTER
                                   ? spread_over(timeline, width, points[i].position, after)
                                   : spread_over(timeline, width, before, points[i].position);
        for (size_t column = spread.first; column < spread.end; column++)
            values[column] =
                is_rate ? values[column] + (double)gauge->values[i] * spread_factor(&spread, column)
                        : fmax(values[column], (double)gauge->values[i]);
    }
    return values;
}

struct strip strip_draw(const struct timeline *timeline, const struct gauge *gauge, size_t width)
{
    double *values = resample(timeline, gauge, width), bottom = 0;
    struct strip strip = {xcalloc(width, sizeof "█"), NAN};
    for (size_t column = 0; column < width; column++) {
        strip.top = fmax(strip.top, values[column]);
        bottom = fmin(bottom, values[column]);
    }
    if (gauge->kind == GAUGE_CPU) /* a full bar is one core at least, so that idling looks idle */
        strip.top = fmax(strip.top, 1);
    char *next = strip.bars, *end = next;
    for (size_t column = 0; column < width; column++) {
        double share = strip.top > bottom ? (values[column] - bottom) / (strip.top - bottom) : 0;
        next = stpcpy(next, chart_bar(share));
        end = share > 0 ? next : end;
    }
    *end = 0;
    free(values);
    return strip;
}
