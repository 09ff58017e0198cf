/* The figures of `cairn report`. */
#pragma once

#include "query/advice/findings.h"
#include "query/aggregate/table.h"
#include "query/holders/holder_tree.h"
#include "query/notes/notes.h"
#include "query/select/scan_totals.h"
#include "query/timeline/timeline_report.h"
#include "query/totals/cpu.h"
#include "query/totals/processes.h"
#include "query/waiting/locks.h"
#include "query/waiting/waiting.h"

#define SUMMARY_MAX_TABLES 3

struct summary_options {
    size_t places;       /* rows of the first table and of the CPU's */
    size_t minor_places; /* rows of the others */
    double threshold;
    bool histograms, chart;
    const char *path; /* the profile's, for commands that show more; NULL: the newest one */
    bool brief;       /* for one screen: no table of allocations, and the text says less */
};

/* One of the program's own pools. */
struct summary_pool {
    char *name;
    int64_t peak_bytes, allocations, allocated_bytes, live_bytes;
};

/* A metric that only imported profiles have. */
struct summary_total {
    const char *name;
    enum profile_unit unit;
    int64_t value;
};

/* Figures are those of the query's span. One that query_knows denies is 0. */
struct summary {
    const struct query *query;
    int64_t peak_bytes, allocations, allocated_bytes, temporary_allocations;
    int64_t leaked_bytes, live_bytes, mapped_peak_bytes;
    int64_t runtime_bytes; /* the runtime's own part of leaked_bytes */
    struct scan_totals scan;
    struct instant peak;
    uint64_t duration_ns, cpu_ns; /* the latter by the kernel's count */
    uint64_t process_count;       /* an exec makes a new image, but no new process */
    char *allocators;             /* their names; NULL if no heap was seen */
    bool is_heap_whole;           /* of every selected process, all was seen */
    struct process_list processes;
    VEC(struct summary_pool) pools;
    VEC(struct summary_total) foreign_totals;
    struct timeline_report report; /* with no bands; it has no points unless the heap has a chart */

    /* By line: the query's metric and, unless it was asked for, what is left and, unless it is
     * brief, who allocates.
     * There are none unless the query's metric counts memory. */
    struct table tables[SUMMARY_MAX_TABLES];
    size_t table_count;
    /* By line too. Their metrics are NULL unless something is lost and no metric was asked for. */
    struct table lost, lost_by_head;

    /* The costliest place in the user's own code, if the first table begins with a library's. */
    struct table my_table;

    struct holder_tree *holders; /* NULL unless they go with the query's metric */
    holder_list largest_holders;

    /* The sum over the processes that were there before the recording; 0 for a part of the run. */
    struct profile_attachment attachment;
    struct table faults_table; /* by line, if there are such and the heap was not recorded */

    struct cpu_totals cpu;
    struct table cpu_table; /* by function, for any other metric; else its metric is NULL */

    /* Neither is known if a pool or a metric of memory was asked for. */
    struct waiting waiting;
    struct locks locks;
    size_t waiting_places;

    /* Its metric is NULL unless they were counted, and no metric was asked for. */
    struct table calls_table;

    struct histograms histograms;
    struct findings findings;
    const char *path;
    bool brief;
    struct notes notes;
};

struct summary summary_build(const struct query *query, struct summary_options options);
void summary_free(struct summary *summary);

/* The metric for what is left: "leaked" of a run that ended, else "live". */
const char *summary_remainder(const struct query *query);
