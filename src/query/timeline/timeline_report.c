#include "query/timeline/timeline_report.h"

#include "base/listing.h"
#include "base/memory.h"

bool timeline_report_check(const struct query *query, struct error *error)
{
    const struct profile *profile = query->profile;
    if (!timeline_require_axis(query, error))
        return false;
    if (!query->options.metric || bands_find_column(query))
        return true;
    struct listing names = {0};
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name);
        if (column_base_name(name) == name &&
            (column->history == HISTORY_LEVEL || column->history == HISTORY_TOTAL))
            listing_add(&names, name);
    }
    return FAIL(error, "'%s' has no chart; these have one: %s", query->metric.name,
                listing_finish(&names));
}

/* Only for that is it known which allocation reached it. */
static bool is_peak_of_run(const struct query *query, struct metric peak)
{
    if (query->span.kind != SPAN_RANGE)
        return true;
    struct metric of_run = query_metric_of_run(query, METRIC_PEAK);
    metric_free(&of_run);
    return of_run.instant.time_ns == peak.instant.time_ns && of_run.total == peak.total;
}

static struct timeline_report_peak find_peak(const struct timeline_report *report)
{
    const struct timeline *timeline = &report->timeline;
    const struct query *query = timeline->query;
    if (metric_named(report->bands.metric)->id != METRIC_ID_LIVE)
        return (struct timeline_report_peak){0};
    struct metric metric = query->span.kind == SPAN_RANGE ? query_metric(query, METRIC_PEAK)
                                                          : query_metric_of_run(query, METRIC_PEAK);
    metric_free(&metric);
    struct timeline_report_peak peak = {metric.total, metric.instant, .where = {0, PROFILE_NONE}};
    if (peak.instant.time_ns == TIME_UNKNOWN)
        return peak;
    peak.position = timeline_position_of_time(timeline, peak.instant.time_ns);
    if (!peak.instant.highest_stored && !metric.is_own_peak && is_peak_of_run(query, metric))
        peak.where = sightings_of_peak(query);
    return peak;
}

static void add_marks(struct timeline_report *report)
{
    const struct timeline *timeline = &report->timeline;
    const struct profile *profile = timeline->query->profile;
    uint32_t last = timeline->points.items[timeline->points.count - 1].stored;
    struct map counts = {0};
    VEC_EACH (mark, profile->marks) {
        uint64_t count = map_get(&counts, mark->name) + 1;
        map_put(&counts, mark->name, count);
        if (mark->point + 1 < timeline->origin + 1 || mark->point > last)
            continue;
        const char *name = profile_text(profile, mark->name);
        char *label = count > 1 ? xasprintf("%s#%ju", name, (uintmax_t)count) : xstrdup(name);
        VEC_PUSH(report->marks, (struct timeline_report_mark){
                                    label, mark->point, timeline_position(timeline, mark->point)});
    }
    map_free(&counts);
}

/* Threads are seen at every point, so the peak need not wait for one that has the heap. */
static uint32_t find_at_point(const struct query *query)
{
    if (query->span.kind == SPAN_RUN)
        return (uint32_t)query->profile->points.count - 1;
    if (query->span.at_peak && !query->options.pool)
        return point_of_peak(query->profile, query_own_instant(query, METRIC_PEAK));
    return span_stretch(query, query->metric.name).to;
}

struct timeline_report timeline_report_build(const struct query *query,
                                             struct timeline_report_options options)
{
    const struct profile *profile = query->profile;
    struct timeline_report report = {.timeline = timeline_build(query)};
    const struct timeline *timeline = &report.timeline;
    report.bands = bands_build(timeline, options.by, options.bands);
    bands_gather_small(&report.bands, options.threshold);
    report.along = sightings_along(timeline);
    report.phases = phases_find(timeline, report.along);
    for (size_t i = 0; profile->peak_stack && i < timeline->points.count; i++)
        if (timeline->points.items[i].peak)
            report.along[i] = (struct whereabouts){profile->peak_stack, profile->peak_process};
    report.gauges = gauges_build(timeline);
    report.peak = find_peak(&report);
    if (timeline->points.count)
        add_marks(&report);
    if (query->options.at) {
        report.at_point = find_at_point(query);
        report.threads = sightings_at(query, report.at_point);
    }
    return report;
}

void timeline_report_free(struct timeline_report *report)
{
    VEC_EACH (mark, report->marks)
        free(mark->label);
    VEC_FREE(report->marks);
    VEC_FREE(report->threads.threads);
    VEC_FREE(report->phases.all);
    gauges_free(&report->gauges);
    free(report->along);
    bands_free(&report->bands);
    timeline_free(&report->timeline);
}

struct notes timeline_report_notes(const struct timeline_report *report)
{
    const struct query *query = report->timeline.query;
    struct notes notes = notes_collect(query);
    if (query_is_filtered(query) || query->options.pool)
        notes_add(&notes, NOTE_SELECTION,
                  "The chart is the selection's at the stored instants, and may miss a brief "
                  "spike. The rows under it are the whole run's.");
    return notes;
}
