#include "view/json/json.h"

#include "base/memory.h"
#include "view/json/json_values.h"

/* What does not repeat from run to run is null on the axis of bytes. */
static bool has_clock(const struct timeline_report *report)
{
    return report->timeline.unit == TIME_UNIT_TIME;
}

static void put_clock(json_object *object, const struct timeline_report *report, const char *key,
                      uint64_t ns)
{
    json_put_fraction_if(object, key, has_clock(report) && ns != TIME_UNKNOWN, (double)ns / 1e9);
}

static void put_instant(json_object *object, const struct timeline_report *report, uint32_t point)
{
    const struct profile *profile = report->timeline.query->profile;
    put_clock(object, report, "seconds", point_time(profile, point));
    json_put_number(object, "traffic_bytes", point_traffic(profile, point));
}

static void put_position(json_object *object, const struct timeline_report *report, const char *key,
                         uint64_t position)
{
    if (has_clock(report))
        json_put_seconds(object, key, position);
    else
        json_put_number(object, key, position);
}

/* Names from the root. */
static void put_stack(json_object *object, const struct query *query, uint32_t innermost)
{
    const struct profile *profile = query->profile;
    struct call call = charged_call(query, innermost_call(profile, innermost));
    VEC(struct call) calls = {0};
    for (; call.stack; call = shown_caller(query, call))
        VEC_PUSH(calls, call);
    json_object *names = json_put_array(object, "where");
    while (calls.count)
        json_append(names, json_new_text(call_name(profile, calls.items[--calls.count])));
    VEC_FREE(calls);
}

static void put_process(json_object *object, const struct profile *profile, uint32_t process)
{
    json_put_text(object, "process",
                  process == PROFILE_NONE
                      ? ""
                      : profile_text(profile, profile->processes.items[process].name));
}

static void put_points(json_object *document, const struct timeline_report *report)
{
    const struct timeline *timeline = &report->timeline;
    const struct profile *profile = timeline->query->profile;
    json_object *points = json_put_array(document, "points");
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct timeline_point *point = &timeline->points.items[i];
        json_object *object = json_append(points, json_new_object());
        put_instant(object, report, point->stored);
        json_put_number(object, "heap_bytes", point->heap_bytes);
        json_put_number(object, "live_bytes", point->live_bytes);
        json_put_number(object, "mapped_bytes", point->mapped_bytes);
        json_put_number_if(object, "rss_bytes", has_clock(report) && point->rss_bytes,
                           point->rss_bytes);
        json_put_number(object, "allocations", point->allocs);
        json_put_number(object, "allocated_bytes", point->allocated_bytes);
        put_clock(object, report, "cpu_seconds", point->cpu_ns);
        json_put_flag(object, "peak", point->peak);
        put_process(object, profile, report->along[i].process);
        put_stack(object, report->timeline.query, report->along[i].stack);
    }
}

static void put_values(json_object *object, const int64_t *values, size_t first, size_t count)
{
    json_object *array = json_put_array(object, "values");
    for (size_t i = 0; i < count; i++)
        json_append(array, i < first ? NULL : check_allocation(json_object_new_int64(values[i])));
}

static void put_bands(json_object *document, const struct timeline_report *report)
{
    const struct bands *bands = &report->bands;
    json_object *instants = json_put_array(document, "instants");
    VEC_EACH (instant, bands->instants) {
        json_object *object = json_append(instants, json_new_object());
        put_position(object, report, "position", instant->position);
        json_put_number(object, "total", instant->total);
        json_put_flag(object, "peak", instant->stored == PROFILE_NONE);
    }
    json_object *series = json_put_array(document, "holders");
    VEC_EACH (band, bands->largest)
        put_values(json_append(series, json_new_place(&band->place, band->weight, band->weight)),
                   band->values, 0, bands->instants.count);
    if (bands->other_count)
        put_values(json_append(series, json_new_other(bands->other_count, bands->other.weight)),
                   bands->other.values, 0, bands->instants.count);
}

static json_object *new_peak(const struct timeline_report *report)
{
    const struct profile *profile = report->timeline.query->profile;
    const struct timeline_report_peak *peak = &report->peak;
    if (!peak->bytes)
        return NULL;
    json_object *object = json_new_object();
    json_put_number(object, "bytes", peak->bytes);
    put_clock(object, report, "seconds", peak->instant.time_ns);
    json_put_flag(object, "exact", !peak->instant.highest_stored);
    put_process(object, profile, peak->where.process);
    put_stack(object, report->timeline.query, peak->where.stack);
    return object;
}

static void put_labels(json_object *document, const struct timeline_report *report)
{
    json_object *phases = json_put_array(document, "phases");
    VEC_EACH (phase, report->phases.all) {
        json_object *object = json_append(phases, json_new_object());
        put_position(object, report, "start", phase->start);
        put_position(object, report, "end", phase->end);
        json_put_text(object, "function", phase->function);
        put_process(object, report->timeline.query->profile, phase->process);
    }
    json_object *marks = json_put_array(document, "marks");
    VEC_EACH (mark, report->marks) {
        json_object *object = json_append(marks, json_new_object());
        json_put(object, "name", json_new_text(mark->label));
        put_instant(object, report, mark->stored);
    }
    json_object *counters = json_put_array(document, "counters");
    VEC_EACH (gauge, report->gauges.all) {
        if (gauge->kind != GAUGE_COUNTER)
            continue;
        json_object *object = json_append(counters, json_new_object());
        json_put(object, "name", json_new_text(gauge->name));
        put_values(object, gauge->values, gauge->first, report->timeline.points.count);
    }
}

static json_object *new_at(const struct timeline_report *report)
{
    const struct query *query = report->timeline.query;
    const struct profile *profile = query->profile;
    if (!query->options.at)
        return NULL;
    json_object *at = json_new_object();
    put_instant(at, report, report->at_point);
    json_object *threads = json_put_array(at, "threads");
    VEC_EACH (sighting, report->threads.threads) {
        const struct profile_thread *thread = &profile->threads.items[sighting->thread];
        json_object *object = json_append(threads, json_new_object());
        json_put_number(object, "pid", profile->processes.items[thread->process].pid);
        json_put_number(object, "tid", thread->tid);
        json_put_text(object, "name", profile_text(profile, thread->name));
        put_process(object, profile, thread->process);
        json_put_text(object, "state",
                      sighting->activity == ACTIVITY_RUNNING ? "running" : "blocked");
        put_stack(object, query, sighting->stack);
    }
    return at;
}

void json_print_timeline(FILE *stream, const struct timeline_report *report,
                         const struct notes *notes)
{
    json_object *document = json_new_object();
    json_put_text(document, "metric", report->bands.metric);
    json_put_unit(document, report->bands.unit);
    json_put_text(document, "time_unit", has_clock(report) ? "time" : "bytes");
    put_position(document, report, "start", report->timeline.start);
    put_position(document, report, "end", report->timeline.end);
    json_put(document, "peak", new_peak(report));
    put_points(document, report);
    put_bands(document, report);
    put_labels(document, report);
    json_put(document, "at", new_at(report));
    json_finish(stream, document, notes);
}
