/* A question put to a valid profile: which rows count, and by which metric. The other folders of
 * query/ answer it. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum time_unit { TIME_UNIT_TIME, TIME_UNIT_BYTES /* allocated plus freed */ };

#define IMAGES_PREFIX "image:"

/* Whether costs are charged to the user's own code, and what that is. */
struct mine_options {
    bool only;
    const char *in, *except; /* patterns, one on each line */
    bool may_match_nothing;  /* as in one profile of a pair */
};

/* Zeroed options ask for the whole run, by the default metric. */
struct query_options {
    const char *metric;
    const char *process, *thread; /* an id or a name; or for processes, IMAGES_PREFIX and a list */
    const char *focus, *ignore;   /* patterns, one on each line, which all apply */
    const char *const *alloc_fns; /* patterns */
    size_t alloc_fn_count;
    bool keep_wrappers; /* fold only what alloc_fns match */
    bool fold_plumbing; /* leave it out of the callers */
    struct mine_options mine;
    const char *pool; /* one of the program's own, in place of the heap */
    const char *at, *from,
        *to; /* a position in time_unit, "peak", "end" or a mark; `at` excludes the others */
    enum time_unit time_unit;
};

/* The points of the timeline after `from`, which may be POINT_START, up to and including `to`. */
struct stretch {
    uint32_t from, to;
};

enum span_kind { SPAN_RUN, SPAN_INSTANT, SPAN_RANGE };

/* The stored instants that stand for --at, which counts from the start, or for --from and --to. */
struct span {
    enum span_kind kind;
    bool at_peak;                 /* so "live" is the exact peak */
    struct stretch heap, samples; /* the two kinds of metric are not always stored together */
};

/* Where a stretch lies on both axes. All 0 for the whole run. */
struct bounds {
    bool limited;
    uint64_t from_ns, to_ns, from_bytes, to_bytes;
};

#define TIME_UNKNOWN UINT64_MAX

/* When a level was taken. */
struct instant {
    uint64_t time_ns;    /* or TIME_UNKNOWN */
    bool highest_stored; /* the true highest of the span may lie between stored instants */
};

/* The name of what has stack 0. */
#define NAME_OF_NO_STACK "[no stack]"

/* One frame of one stack; `frame` indexes profile.frames. Stack 0 has no frame. */
struct call {
    uint32_t stack, frame;
};

/* A column as the selection sees it. */
struct metric {
    const char *name;
    enum metric_id id;
    enum profile_unit unit;
    const int64_t *values; /* by row; 0 outside the selection */
    int64_t *copy;         /* what holds them, unless the profile's column does */
    int64_t total;         /* of `values` */
    int64_t whole;         /* of all rows, in the same span */
    int64_t margin;        /* of an exact heap: the most by which any sum of rows may be off */
    bool is_estimated;     /* from a sampled heap (estimate.h) */
    bool at_instant;       /* it is taken when some total was highest, as "peak" is */
    uint32_t own_instant;  /* the image whose instant that is, or PROFILE_NONE for the tree's */
    struct instant instant;
    /* Of "peak", the bounds of a selection's own (own_peak.h); both 0 where they are not known. */
    int64_t least_peak, most_peak;
    bool is_own_peak; /* --ignore has moved it from the instant of the whole's */
    struct bounds bounds;
    bool unknown; /* it has no history, and the span is not the whole run; the values are 0 */
};

/* Consecutive selected rows of one process image. */
struct row_run {
    size_t first, count;
    uint32_t process;
};

/* With --mine, each cost goes to the innermost call in the user's own code, and the only callers
 * are those in it. Both members are NULL without the option, or if there is no such code. */
struct my_code {
    bool *frames;
    struct call *calls; /* by stack, the innermost; its stack is 0 if there is none */
};

struct query {
    const struct profile *profile;
    struct query_options options;
    bool *process_selected, *thread_selected, *row_selected;
    bool *holding_selected; /* by the filters on stacks alone */
    bool selects_nothing;   /* its filters match only in the other profile of a pair */
    VEC(struct row_run) row_runs;
    struct span span;
    bool *row_truncated; /* its stack is under PROFILE_TRUNCATED */
    /* By row, its innermost call once allocator wrappers are folded. NULL if none are, as for the
     * CPU's metrics, since a function's time is its own. */
    struct call *sites;
    struct call *holding_sites; /* the same by holding */
    uint32_t *plumbing;         /* as find_plumbing gives it */
    bool *standard;             /* as find_standard_functions gives it */
    struct my_code mine;
    struct metric metric;
};

/* Fails, saying what there is, if an option matches nothing; there is then nothing to free. The
 * profile and the options' texts must outlast the query. */
bool query_init(struct query *query, const struct profile *profile,
                const struct query_options *options, struct error *error);
void query_free(struct query *query);

/* As in struct metric. */
int64_t query_margin(const struct query *query, enum metric_id id);

/* Whether any option leaves rows out. */
bool query_is_filtered(const struct query *query);

/* Whether it names its process images by their numbers. */
bool query_lists_images(const struct query *query);

/* The total of which a filtered metric is a part; 0 if it is all, or is taken at its own instant.
 */
static inline int64_t metric_wider_total(const struct metric *metric)
{
    return metric->own_instant == PROFILE_NONE && metric->total != metric->whole ? metric->whole
                                                                                 : 0;
}

/* Whether the query's metric is the peak of what --ignore leaves, with its bounds. */
static inline bool metric_is_peak_of_rest(const struct query *query)
{
    return query->options.ignore && query->metric.most_peak;
}

/* Another metric of the same selection. One that the profile lacks is all zeros. */
struct metric query_metric(const struct query *query, const char *name);
void metric_free(struct metric *metric);
int64_t query_total(const struct query *query, const char *metric_name);

/* Whether the profile has a metric, and can give it for the span. */
bool query_knows(const struct query *query, const char *metric_name);

/* A metric for the whole run, whatever the span. */
struct metric query_metric_of_run(const struct query *query, const char *name);

/* The image at whose own instant the whole run's metric is taken, or PROFILE_NONE. */
uint32_t query_own_instant(const struct query *query, const char *metric_name);

/* With a pool, the heap's metrics are that pool's. NULL if there is no such column. */
const struct profile_column *metric_find_column(const struct profile *profile, const char *pool,
                                                const char *name);
const struct profile_column *metric_find_per_process(const struct profile *profile,
                                                     const char *pool, const char *name);

typedef VEC(char *) pool_names;

pool_names pools_list(const struct profile *profile);
void pools_free(pool_names *names);

/* Fails, saying what there is, unless the profile has the pool and the metric. Either may be NULL.
 */
bool metric_check(const struct profile *profile, const char *pool, const char *name,
                  struct error *error);

/* The gap in a recording that would make a column too low. */
enum gap column_gap(const char *name);

/* As stored, so neither the span nor a filter applies. NULL if there is none. */
static inline const struct profile_column *query_column(const struct query *query, const char *name)
{
    return metric_find_column(query->profile, query->options.pool, name);
}

static inline const struct profile_column *query_per_process_column(const struct query *query,
                                                                    const char *name)
{
    return metric_find_per_process(query->profile, query->options.pool, name);
}

static inline bool recorded_cpu(const struct profile *profile)
{
    return profile_find_column(profile, METRIC_CPU);
}

/* Whether it is an interval that leaves out the start of its run. */
static inline bool is_later_interval(const struct profile *profile)
{
    return profile->interval_of && profile->start_unix_ns > profile->interval_of;
}

/* Whether it was asked for; a process's heap may still not have been seen. */
bool recorded_heap(const struct profile *profile);

/* Whether a metric counts memory, so that allocator wrappers are folded for it. */
bool query_is_of_memory(const struct query *query, const char *metric_name);

/* Sums, by process image, the selected rows of a column in the span. The caller frees the result.
 */
int64_t *query_sum_by_process(const struct query *query, const char *column_name);

/* Likewise for all rows of any values, which may be NULL for zeros. */
int64_t *rows_sum_by_process(const struct profile *profile, const int64_t *values);

static inline uint32_t row_process(const struct profile *profile, size_t row)
{
    return profile->threads.items[profile->rows.items[row].thread].process;
}

/* The stack must not be the empty one. */
static inline const struct profile_location *stack_location(const struct profile *profile,
                                                            uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}

static inline struct call innermost_call(const struct profile *profile, uint32_t stack)
{
    return (struct call){stack, stack ? stack_location(profile, stack)->first_frame : 0};
}

/* That of the function which the code of the stack's location belongs to. */
static inline struct call outermost_call(const struct profile *profile, uint32_t stack)
{
    struct call call = innermost_call(profile, stack);
    call.frame += stack ? stack_location(profile, stack)->frame_count - 1 : 0;
    return call;
}

/* The call itself or its nearest caller in the user's code, which must be known. */
struct call find_my_call(const struct query *query, struct call call);

/* What takes a call's cost: itself, unless --mine finds the user's code among its callers. */
static inline struct call charged_call(const struct query *query, struct call call)
{
    struct call own = query->mine.frames ? find_my_call(query, call) : call;
    return own.stack ? own : call;
}

/* The call that a row's cost is charged to. */
static inline struct call row_site(const struct query *query, size_t row)
{
    return charged_call(
        query, query->sites
                   ? query->sites[row]
                   : innermost_call(query->profile, query->profile->rows.items[row].stack));
}

/* In these two, the call's stack must not be the empty one. */
static inline const struct profile_function *call_function(const struct profile *profile,
                                                           struct call call)
{
    return &profile->functions.items[profile->frames.items[call.frame].function];
}

static inline const char *call_name(const struct profile *profile, struct call call)
{
    return profile_text(profile, call_function(profile, call)->name);
}

/* The next call towards the root, where `stack` is 0. */
static inline struct call caller_of(const struct profile *profile, struct call call)
{
    const struct profile_location *location = stack_location(profile, call.stack);
    if (call.frame + 1 < location->first_frame + location->frame_count)
        return (struct call){call.stack, call.frame + 1};
    return innermost_call(profile, profile->stacks.items[call.stack].parent);
}

static inline bool call_is_plumbing(const struct query *query, struct call call)
{
    return call.frame >= query->plumbing[call.stack];
}

/* Whether a call appears among callers. One that is charged always appears. */
static inline bool query_shows(const struct query *query, struct call call)
{
    if (query->mine.frames)
        return query->mine.frames[call.frame];
    return !query->options.fold_plumbing || !call_is_plumbing(query, call);
}

/* Like caller_of, among those. */
static inline struct call shown_caller(const struct query *query, struct call call)
{
    call = caller_of(query->profile, call);
    if (query->mine.frames)
        return find_my_call(query, call);
    return query_shows(query, call) ? call : (struct call){0};
}

static inline double share_of(int64_t part, int64_t total)
{
    return total ? (double)part / (double)total : 0;
}
