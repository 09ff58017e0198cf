#include "query/timeline/bands.h"

#include "base/memory.h"

#include <string.h>
#include <sys/param.h>

struct builder {
    struct bands bands;
    const struct timeline *timeline;
    const struct profile_column *column;
    struct metric peak; /* its total is 0 unless it is among the instants */
    struct places places;
    uint32_t *place_of_row;
};

/* The exact peak is no stored point, but its column gives every row's value. */
static void find_peak(struct builder *builder)
{
    if (metric_named(builder->bands.metric)->id != METRIC_ID_LIVE)
        return;
    builder->peak = query_metric_of_run(builder->timeline->query, METRIC_PEAK);
    const struct timeline *timeline = builder->timeline;
    uint64_t time_ns = builder->peak.instant.time_ns;
    if (time_ns == TIME_UNKNOWN ||
        time_ns < point_time(timeline->query->profile, timeline->origin) ||
        time_ns > timeline->points.items[timeline->points.count - 1].time_ns)
        builder->peak.total = 0;
}

static void add_instants(struct builder *builder)
{
    const struct timeline *timeline = builder->timeline;
    const struct profile *profile = timeline->query->profile;
    struct bands *bands = &builder->bands;
    uint32_t flag = history_flag(profile, builder->column);
    struct bands_instant peak = {PROFILE_NONE, .time_ns = builder->peak.instant.time_ns};
    peak.position = timeline_position_of_time(timeline, peak.time_ns);
    bool peak_due = builder->peak.total;
    if (!bands->amounts && timeline->origin != POINT_START)
        VEC_PUSH(bands->instants, (struct bands_instant){timeline->origin, timeline->start,
                                                         point_time(profile, timeline->origin), 0});
    VEC_EACH (point, timeline->points) {
        if (peak_due && point->position >= peak.position) {
            VEC_PUSH(bands->instants, peak);
            peak_due = false;
        }
        if (profile->points.items[point->stored].flags & flag)
            VEC_PUSH(bands->instants,
                     (struct bands_instant){point->stored, point->position, point->time_ns, 0});
    }
}

static void place_rows(struct builder *builder)
{
    const struct query *query = builder->timeline->query;
    const struct profile *profile = query->profile;
    bool *changes = xcalloc(profile->rows.count, sizeof *changes);
    for (size_t i = 0; i < profile->changes.count; i++)
        changes[profile->changes.items[i].row] |= builder->column->changes[i] != 0;
    builder->place_of_row = xcalloc(profile->rows.count, sizeof(uint32_t));
    for (size_t row = 0; row < profile->rows.count; row++) {
        bool counts = changes[row] || (builder->peak.total && builder->peak.values[row]);
        builder->place_of_row[row] = counts && query->row_selected[row]
                                         ? places_of_row(&builder->places, query, row)
                                         : PROFILE_NONE;
    }
    free(changes);
}

static int64_t *sum_peak(const struct builder *builder, const uint32_t *group_of_row, size_t count)
{
    int64_t *sums = xcalloc(count, sizeof *sums);
    for (size_t row = 0; builder->peak.total && row < builder->places.profile->rows.count; row++)
        if (group_of_row[row] != PROFILE_NONE)
            sums[group_of_row[row]] += builder->peak.values[row];
    return sums;
}

static int64_t *weigh_places(const struct builder *builder)
{
    size_t count = builder->places.all.count;
    int64_t *weights = sum_peak(builder, builder->place_of_row, count);
    struct history_walk walk =
        history_walk_begin(builder->places.profile, builder->column, builder->place_of_row, count);
    if (builder->bands.amounts) {
        history_walk_to(&walk, builder->timeline->origin);
        memset(walk.sums, 0, count * sizeof *walk.sums);
    }
    VEC_EACH (instant, builder->bands.instants) {
        history_walk_to(&walk, instant->stored);
        VEC_EACH (place, walk.changed)
            weights[*place] = MAX(weights[*place], walk.sums[*place]);
    }
    history_walk_free(&walk);
    return weights;
}

/* Chooses the largest places, and returns each row's series: its band's index, or the next one
 * for all others. */
static uint32_t *choose_largest(struct builder *builder, size_t max_count)
{
    struct bands *bands = &builder->bands;
    place_rows(builder);
    size_t count = builder->places.all.count, row_count = builder->places.profile->rows.count;
    int64_t *weights = weigh_places(builder);
    uint32_t *order = places_rank(&builder->places, weights, &bands->other_count);
    size_t kept = MIN(max_count, bands->other_count);
    bands->other_count -= kept;
    uint32_t *series_of_place = xcalloc(count, sizeof *series_of_place);
    for (size_t place = 0; place < count; place++)
        series_of_place[place] = (uint32_t)kept;
    for (uint32_t rank = 0; rank < kept; rank++) {
        series_of_place[order[rank]] = rank;
        VEC_PUSH(bands->largest,
                 (struct band){builder->places.all.items[order[rank]], weights[order[rank]],
                               xcalloc(bands->instants.count, sizeof(int64_t))});
    }
    uint32_t *series_of_row = xcalloc(row_count, sizeof *series_of_row);
    for (size_t row = 0; row < row_count; row++) {
        uint32_t place = builder->place_of_row[row];
        series_of_row[row] = place == PROFILE_NONE ? place : series_of_place[place];
    }
    free(series_of_place);
    free(order);
    free(weights);
    return series_of_row;
}

static int64_t weigh(const struct bands *bands, int64_t weight, int64_t next)
{
    return bands->amounts ? weight + next : MAX(weight, next);
}

/* By stored point and then by series, the sum of the changes there. The caller frees it. */
static int64_t *sum_changes(const struct builder *builder, const uint32_t *series_of_row,
                            size_t count)
{
    const struct profile *profile = builder->places.profile;
    const int64_t *amounts = builder->column->changes;
    int64_t *sums = xcalloc(profile->points.count * count, sizeof *sums);
    VEC_EACH (change, profile->changes) {
        int64_t amount = *amounts++;
        if (series_of_row[change->row] != PROFILE_NONE)
            sums[change->point * count + series_of_row[change->row]] += amount;
    }
    return sums;
}

static void fill_series(struct builder *builder, const uint32_t *series_of_row)
{
    struct bands *bands = &builder->bands;
    size_t count = bands->largest.count + 1;
    struct band *other = &bands->other;
    other->values = xcalloc(bands->instants.count, sizeof(int64_t));
    int64_t *at_peak = sum_peak(builder, series_of_row, count);
    int64_t *changes = sum_changes(builder, series_of_row, count);
    int64_t *running = xcalloc(count, sizeof *running);
    uint32_t next_point = bands->amounts ? builder->timeline->origin + 1 : 0;
    for (size_t i = 0; i < bands->instants.count; i++) {
        struct bands_instant *instant = &bands->instants.items[i];
        if (bands->amounts)
            memset(running, 0, count * sizeof *running);
        for (; instant->stored != PROFILE_NONE && next_point <= instant->stored; next_point++)
            for (size_t series = 0; series < count; series++)
                running[series] += changes[next_point * count + series];
        const int64_t *sums = instant->stored == PROFILE_NONE ? at_peak : running;
        for (size_t series = 0; series < count; series++) {
            struct band *band = series + 1 < count ? &bands->largest.items[series] : other;
            band->values[i] = MAX(sums[series], 0);
            instant->total += band->values[i];
        }
        other->weight = weigh(bands, other->weight, other->values[i]);
    }
    free(running);
    free(changes);
    free(at_peak);
}

static const char *name_of_history(const struct query *query)
{
    return query->metric.id == METRIC_ID_PEAK ? METRIC_LIVE : query->metric.name;
}

const struct profile_column *bands_find_column(const struct query *query)
{
    const struct profile_column *column = query_column(query, name_of_history(query));
    return column && (column->history == HISTORY_LEVEL || column->history == HISTORY_TOTAL) ? column
                                                                                            : NULL;
}

/* One series, with no places behind it. */
static uint32_t *choose_none(const struct query *query)
{
    uint32_t *series_of_row = xcalloc(query->profile->rows.count, sizeof *series_of_row);
    for (size_t row = 0; row < query->profile->rows.count; row++)
        series_of_row[row] = query->row_selected[row] ? 0 : PROFILE_NONE;
    return series_of_row;
}

struct bands bands_build(const struct timeline *timeline, enum grouping by, size_t max_count)
{
    const struct query *query = timeline->query;
    const struct profile *profile = query->profile;
    const struct profile_column *column = bands_find_column(query);
    struct builder builder = {
        .bands = {.metric = name_of_history(query), .unit = query->metric.unit, .by = by},
        .timeline = timeline,
        .column = column,
        .places = {.profile = profile, .by = by},
    };
    if (!timeline->points.count || !column)
        return builder.bands;
    builder.bands.amounts = column->history == HISTORY_TOTAL;
    builder.bands.is_whole_heap =
        column == profile_find_column(profile, METRIC_LIVE) && !query_is_filtered(query);
    find_peak(&builder);
    add_instants(&builder);
    uint32_t *series_of_row = max_count ? choose_largest(&builder, max_count) : choose_none(query);
    fill_series(&builder, series_of_row);
    free(series_of_row);
    free(builder.place_of_row);
    places_free(&builder.places);
    metric_free(&builder.peak);
    return builder.bands;
}

void bands_gather_small(struct bands *bands, double threshold)
{
    int64_t whole = 0;
    VEC_EACH (instant, bands->instants)
        whole = weigh(bands, whole, instant->total);
    while (bands->largest.count) {
        struct band *last = &bands->largest.items[bands->largest.count - 1];
        if (share_of(last->weight, whole) >= threshold)
            break;
        bands->other.weight = 0;
        for (size_t i = 0; i < bands->instants.count; i++) {
            bands->other.values[i] += last->values[i];
            bands->other.weight = weigh(bands, bands->other.weight, bands->other.values[i]);
        }
        free(last->values);
        bands->largest.count--;
        bands->other_count++;
    }
}

void bands_free(struct bands *bands)
{
    VEC_EACH (band, bands->largest)
        free(band->values);
    free(bands->other.values);
    VEC_FREE(bands->largest);
    VEC_FREE(bands->instants);
}
