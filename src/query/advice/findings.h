/* "Worth a look": the few things in a profile that most likely deserve a change. docs/commands.md
 * gives the rules. */
#pragma once

#include "query/aggregate/places.h"

enum { FINDINGS_MAX = 5 };

enum finding_kind {
    /* `bytes` were gained steadily over `ns`, and `whole` are still held at the end. */
    FINDING_GROWTH,
    /* `count` of the run's `whole` allocations were temporary, at `bytes` each on average. */
    FINDING_SHORT_LIVED,
    /* `count` reallocs added `whole` bytes to blocks that held `bytes` in all. */
    FINDING_REALLOCS,
    /* Of an RSS of `whole` at `ns`, the allocator kept `bytes` beside a heap of `heap`, after the
     * place had freed `count` bytes. The remedy would return `gain`. */
    FINDING_RETAINED,
    /* The same at the process's highest RSS, when the place held `count` bytes. */
    FINDING_OVERHEAD,
    /* Of an RSS of `whole`, malloc had `heap`. The place mapped `bytes`. */
    FINDING_MAPPINGS,
    /* `holder` keeps `bytes` of a scan's `whole` alive, of which the place allocated `count`. */
    FINDING_HOLDER,
    /* Of an RSS of `whole` at `ns`, the place's blocks of `heap` bytes pinned `bytes`, and all
     * blocks `count`. The remedy would return `gain`. */
    FINDING_PINNED,
    /* Threads waited `whole` microseconds, or `ns`, for `lock`, most at `other`. The place's
     * function, called by any `function`, held it for `count` of them. */
    FINDING_CONTENTION,
    /* `count` threads can never go on. The first waits at the place for `lock`, the next at
     * `other`. */
    FINDING_DEADLOCK,
};

enum deadlock_kind { DEADLOCK_CYCLE, DEADLOCK_ABANDONED, DEADLOCK_ALL_BLOCKED };

/* What would give memory back to the kernel. */
enum remedy {
    REMEDY_NONE,
    REMEDY_RELEASE,   /* the allocator's own call for that: a trim or a purge */
    REMEDY_ONE_ARENA, /* that, with no arenas for threads */
    REMEDY_MOVE_LINE, /* that, with the place's blocks apart from the others */
    REMEDY_MOVE_ALL,  /* that, with all long-lived blocks apart */
};

struct finding {
    enum finding_kind kind;
    struct place place;                    /* a line */
    const struct profile_process *process; /* NULL if it is about the whole selection */
    int64_t bytes, count, whole, heap, gain;
    uint64_t ns;
    enum remedy remedy;
    const char *release_call;              /* for any remedy, as a program would write it */
    const struct profile_account *account; /* that it rests on; or NULL */
    char holder[160];                      /* its path */
    const char *function;                  /* whose local that begins with; else empty */
    bool is_near_peak;                     /* the scan; else it was at the end */
    struct place other;
    const char *lock; /* "" if it has no name; NULL unless the finding is about one */
    bool is_holder_known;
    enum wait_kind holder_wait;
    enum deadlock_kind deadlock;
    double weight; /* about the share of the run's memory or time that is at stake */
};

/* The weightiest first. It refers to the query, and owns nothing. */
struct findings {
    const struct query *query;
    struct finding items[FINDINGS_MAX];
    size_t count;
};

/* They are about whole processes, so there are none if the query picks threads, stacks, a pool or a
 * part of the run, and only those about locks if it asks for a metric of time. */
struct findings findings_build(const struct query *query);

/* Adds the columns of growth to a profile that has the snapshot's rows. */
void growth_keep(struct profile *draft, const struct profile *snapshot);
