#include "query/select/span.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/suggestion.h"
#include "query/select/moment.h"

#include <string.h>
#include <sys/param.h>

enum role { ROLE_AT, ROLE_FROM, ROLE_TO };

static const char *const role_options[] = {"--at", "--from", "--to"};

bool timeline_require_axis(const struct query *query, struct error *error)
{
    const struct profile *profile = query->profile;
    if (!profile->points.count)
        return FAIL(error, "this profile has no timeline: it was imported, merged or written by an "
                           "older Cairn; 'cairn record' makes one that has");
    return query->options.time_unit == TIME_UNIT_TIME ||
           point_traffic(profile, (uint32_t)profile->points.count - 1) ||
           FAIL(error, "this profile's timeline counts no bytes allocated; leave out --time-unit");
}

int64_t span_highest_heap(const struct query *query)
{
    if (query->span.kind == SPAN_RUN || query_is_filtered(query) || query->options.pool)
        return 0;
    const struct profile_point *points = query->profile->points.items;
    struct stretch stretch = query->span.heap;
    uint64_t most = stretch.from == POINT_START ? 0 : points[stretch.from].live_bytes;
    for (uint32_t point = stretch.from + 1; point < stretch.to + 1; point++)
        most = MAX(most, points[point].heap_bytes);
    return (int64_t)most;
}

uint32_t point_of_peak(const struct profile *profile, uint32_t process)
{
    uint64_t time_ns =
        process == PROFILE_NONE ? profile->peak_ns : profile->processes.items[process].peak_ns;
    for (uint32_t i = 0; time_ns == profile->peak_ns && i < profile->points.count; i++)
        if (profile->points.items[i].flags & POINT_PEAK)
            return i;
    for (uint32_t i = 0; i < profile->points.count; i++)
        if (profile->points.items[i].time_ns >= time_ns)
            return i;
    return PROFILE_NONE;
}

struct bounds span_bounds(const struct query *query, const char *metric_name)
{
    if (query->span.kind == SPAN_RUN)
        return (struct bounds){0};
    const struct profile *profile = query->profile;
    struct stretch stretch = span_stretch(query, metric_name);
    return (struct bounds){true, point_time(profile, stretch.from), point_time(profile, stretch.to),
                           point_traffic(profile, stretch.from),
                           point_traffic(profile, stretch.to)};
}

/* Counts the marks of a name up to the one wanted, from 1, and gives its point. */
static size_t count_marks(const struct profile *profile, const char *name, size_t wanted,
                          uint32_t *point)
{
    size_t count = 0;
    VEC_EACH (mark, profile->marks) {
        if (strcmp(profile_text(profile, mark->name), name) == 0 && ++count == wanted) {
            *point = mark->point;
            break;
        }
    }
    return count;
}

static bool fail_to_find(const struct query *query, const char *text, struct error *error)
{
    const struct profile *profile = query->profile;
    struct suggestion suggestion = {.typed = text};
    struct listing names = {0};
    VEC_EACH (mark, profile->marks) {
        suggestion_consider(&suggestion, profile_text(profile, mark->name));
        listing_add(&names, profile_text(profile, mark->name));
    }
    suggestion_consider(&suggestion, "peak");
    suggestion_consider(&suggestion, "end");
    uint64_t bytes;
    const char *kind = query->options.time_unit == TIME_UNIT_BYTES ? "a size such as 64MiB"
                       : size_parse(text, &bytes)
                           ? "a time such as 1.5s (sizes need --time-unit bytes)"
                           : "a time such as 1.5s or 200ms";
    return FAIL(error, "no instant '%s'%s give %s, peak, end or a mark; marks: %s", text,
                hint_of(suggestion.best).text, kind, listing_finish(&names));
}

static bool find_mark(const struct query *query, const char *text, uint32_t *point,
                      struct error *error)
{
    if (count_marks(query->profile, text, 1, point))
        return true;
    const char *hash = strrchr(text, '#');
    char *end = NULL;
    size_t wanted = hash ? strtoul(hash + 1, &end, 10) : 0;
    if (!wanted || *end)
        return fail_to_find(query, text, error);
    char *name = xasprintf("%.*s", (int)(hash - text), text);
    size_t count = count_marks(query->profile, name, wanted, point);
    if (!count)
        fail_to_find(query, name, error);
    else if (count < wanted)
        error_format(error, "no mark '%s'; the last of that name is '%s#%zu'", text, name, count);
    free(name);
    return count == wanted;
}

typedef uint64_t axis(const struct profile *profile, uint32_t point);

/* Among the start and the points below `limit` that have the flags; the later of two equals. */
static uint32_t find_nearest(const struct profile *profile, axis *position_of, uint64_t wanted,
                             uint32_t flags, size_t limit)
{
    uint32_t best = POINT_START;
    uint64_t least = wanted;
    for (uint32_t i = 0; wanted && i < limit; i++) {
        uint64_t position = position_of(profile, i);
        uint64_t distance = position > wanted ? position - wanted : wanted - position;
        if ((profile->points.items[i].flags & (flags | POINT_POOL_TOP)) == flags &&
            distance <= least) {
            least = distance;
            best = i;
        }
    }
    return best;
}

static bool find_position(const struct query *query, const char *text, uint64_t wanted,
                          enum role role, uint32_t *point, struct error *error)
{
    const struct profile *profile = query->profile;
    bool bytes = query->options.time_unit == TIME_UNIT_BYTES;
    axis *position_of = bytes ? point_traffic : point_time;
    uint32_t last = (uint32_t)profile->points.count - 1;
    uint64_t end = position_of(profile, last);
    /* The end is printed to three digits, so what is typed back may be a little past it. */
    if (role != ROLE_TO && wanted > end + end / 200)
        return bytes ? FAIL(error, "%s is after the end of the run, at %ju bytes", text,
                            (uintmax_t)end)
                     : FAIL(error, "%s is after the end of the run, at %.3g s", text,
                            (double)end / 1e9);
    uint32_t flags = recorded_heap(profile) ? POINT_HAS_HEAP : POINT_HAS_SAMPLES;
    /* Processes are gone at the last point, so it does not stand for an instant before it. */
    *point = wanted >= end
                 ? last
                 : find_nearest(profile, position_of, wanted, flags | (bytes ? POINT_ON_BYTES : 0),
                                last + (role == ROLE_TO));
    return true;
}

/* The peak lies between two stored instants; a range takes the one that keeps the peak inside. */
static bool find_peak(const struct query *query, enum role role, uint32_t *point,
                      struct error *error)
{
    const struct profile *profile = query->profile;
    const struct profile_column *peak = query_column(query, METRIC_PEAK);
    if (!peak)
        return FAIL(error, "this profile has no peak, since it has no heap");
    if (query->options.pool) {
        *point = span_find_highest(query, peak);
        return true;
    }
    uint32_t after = point_of_peak(profile, query_own_instant(query, METRIC_PEAK));
    after = after == PROFILE_NONE ? (uint32_t)profile->points.count - 1 : after;
    *point = role == ROLE_FROM ? after - 1 : after;
    while (*point != POINT_START && (profile->points.items[*point].flags &
                                     (POINT_HAS_HEAP | POINT_POOL_TOP)) != POINT_HAS_HEAP)
        *point += role == ROLE_FROM ? -1 : 1;
    return true;
}

/* Leaves the point as it is without a text. */
static bool find_point(const struct query *query, const char *text, enum role role, uint32_t *point,
                       struct error *error)
{
    if (!text)
        return true;
    uint64_t position;
    bool ok = true;
    if (strcmp(text, "end") == 0)
        *point = (uint32_t)query->profile->points.count - 1;
    else if (strcmp(text, "peak") == 0)
        ok = find_peak(query, role, point, error);
    else if (!count_marks(query->profile, text, 1, point) &&
             (query->options.time_unit == TIME_UNIT_BYTES ? size_parse : duration_parse)(text,
                                                                                         &position))
        ok = find_position(query, text, position, role, point, error);
    else
        ok = find_mark(query, text, point, error);
    if (!ok)
        error_add_context(error, "%s", role_options[role]);
    return ok;
}

static uint32_t find_samples_near(const struct profile *profile, uint32_t point)
{
    if (point == POINT_START || profile->points.items[point].flags & POINT_HAS_SAMPLES)
        return point;
    return find_nearest(profile, point_time, point_time(profile, point), POINT_HAS_SAMPLES,
                        profile->points.count);
}

bool select_span(struct query *query, struct error *error)
{
    const struct profile *profile = query->profile;
    const struct query_options *options = &query->options;
    bool at_peak = options->at && strcmp(options->at, "peak") == 0;
    if (options->at ? strcmp(options->at, "end") == 0 : !options->from && !options->to)
        return true;
    if (at_peak && !profile->points.count && options->metric && metric_is_of_pages(options->metric))
        return true;
    if (!timeline_require_axis(query, error))
        return false;

    struct stretch heap = {POINT_START, (uint32_t)profile->points.count - 1};
    if (!find_point(query, options->at, ROLE_AT, &heap.to, error) ||
        !find_point(query, options->from, ROLE_FROM, &heap.from, error) ||
        !find_point(query, options->to, ROLE_TO, &heap.to, error))
        return false;
    if (!options->at && heap.from + 1 >= heap.to + 1)
        return FAIL(
            error,
            "the range is empty: the stored instants nearest to its start and its end are at "
            "%.3g s and %.3g s; 'cairn timeline' shows the run",
            (double)point_time(profile, heap.from) / 1e9,
            (double)point_time(profile, heap.to) / 1e9);
    query->span = (struct span){
        .kind = options->at ? SPAN_INSTANT : SPAN_RANGE,
        .at_peak = at_peak,
        .heap = heap,
        .samples = {find_samples_near(profile, heap.from), find_samples_near(profile, heap.to)},
    };
    return true;
}
