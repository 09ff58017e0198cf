/* What each metric is and how it behaves. metric_rows.h has the table. */
#pragma once

#include "base/listing.h"
#include "profile/note.h"
#include "profile/timeline.h"

enum profile_unit {
    PROFILE_UNIT_COUNT,
    PROFILE_UNIT_BYTES,
    PROFILE_UNIT_BYTE_MILLISECONDS,
    PROFILE_UNIT_MICROSECONDS,
};

/* By enum profile_unit, as JSON and exports spell them. */
extern const char *const unit_names[];

/* What has to be recorded for a profile to have the metric. */
enum metric_family {
    FAMILY_FOREIGN,    /* it is another tool's, or a later release's */
    FAMILY_HEAP,       /* the heap; if that is sampled, the metric is an estimate */
    FAMILY_EXACT_HEAP, /* the heap, and not sampled */
    FAMILY_SCAN,       /* that too, and a scan of it */
    FAMILY_MAPPINGS,   /* the heap, with which the agent reports mappings */
    FAMILY_PAGES,      /* the exact heap, and a count of its pages */
    FAMILY_KERNEL,     /* nothing: it is no stored column, but follows from the processes */
    /* These are about threads, and all but the last come from samples of them. */
    FAMILY_CPU,
    FAMILY_PERF, /* the CPU, by perf events */
    FAMILY_WALL,
    FAMILY_CALLS, /* the functions that --count names */
};

/* When the values are taken, which decides what intervals do with them. Separate runs add up. */
enum metric_taken {
    TAKEN_AS_SUM, /* an interval has what was added in it, and joined intervals add up */
    TAKEN_AT_END, /* joined intervals have the last one's */
    /* When the total was highest; joined intervals have the highest one's. Such a metric also has a
     * per-process column, in which each process is taken at its own highest. */
    TAKEN_AT_HIGHEST,
};

enum metric_id {
    METRIC_ID_FOREIGN,
    METRIC_ID_LIVE_BLOCKS, /* foreign too, but pprof's formats have a place for it */
#define METRIC(id, ...) METRIC_ID_##id,
#include "profile/metric_rows.h"
#undef METRIC
    METRIC_IDS,
};

#define METRIC(id, ...) extern const char METRIC_##id[];
#include "profile/metric_rows.h"
#undef METRIC
#define METRIC_LIVE_BLOCKS "live_blocks"

struct metric_info {
    enum metric_id id;
    const char *name, *label; /* NULL for a foreign one, which goes by its column's name */
    enum profile_unit unit;   /* a foreign one has its column's */
    enum metric_family family;
    enum gap gap; /* the one that would make it too low */
    enum metric_taken taken;
    enum profile_history history; /* what a recording stores of it along the timeline */
    bool in_pools;                /* each of the program's own pools has a column of it */
    bool has_leaks;               /* suppressions and the runtime's own blocks can excuse it */
    bool is_optional;             /* a profile may lack it and still have all of its heap */
    bool is_rescaled;             /* each snapshot scales it afresh, so it drifts between them */
    bool folds_libraries;         /* it is charged to the caller of libc, as waits are */
    bool is_headline;             /* the page gives it a tile */
    bool is_watched;              /* `cairn watch` turns to it */
    const char *page_label;       /* unless NULL, a shorter one for that tile */
    const char *help;             /* unless NULL, what follows its name in help */
};

extern const struct metric_info metric_table[METRIC_IDS];

/* Those of the table, up to a NULL. */
extern const char *const metric_names[];

/* Never NULL: any other name, also one with a prefix, gets the row of METRIC_ID_FOREIGN. */
const struct metric_info *metric_named(const char *name);

/* As in "a, b and c". */
struct listing metric_list(bool (*is_wanted)(const struct metric_info *metric));

static inline bool metric_is_of_threads(const char *name)
{
    return metric_named(name)->family >= FAMILY_CPU;
}

/* Those of them that are estimates. */
static inline bool metric_is_sampled(const char *name)
{
    return metric_is_of_threads(name) && metric_named(name)->family != FAMILY_CALLS;
}

/* Whether it is bytes held at an instant, and not a sum. */
static inline bool metric_is_level(const struct metric_info *metric)
{
    return metric->taken != TAKEN_AS_SUM;
}

/* A column has the name of its metric, perhaps after these: "process:pool:nodes:peak". */
#define PER_PROCESS_PREFIX "process:"
#define POOL_PREFIX "pool:"
/* With a sampled heap: the variance of each row's allocs, or of its bytes over sample_bytes. */
#define VARIANCE_PREFIX "variance:"
#define INTERVAL_PREFIX "interval:"
#define MOMENT_PREFIX "at:"
/* Only with that prefix: the part of "pinned" in pages that hold no other stack's blocks. */
#define COLUMN_PINNED_ALONE "pinned_alone"

/* The pool may be NULL. The caller frees the result. */
char *column_name(const char *prefix, const char *pool, const char *metric);

/* The name without those prefixes. */
const char *column_base_name(const char *name);

/* The metric of that base name. */
const struct metric_info *column_metric(const char *name);

bool column_is_per_process(const char *name);
