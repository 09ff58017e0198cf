/* The figures of `cairn report`. */
#pragma once

#include "query/cpu.h"
#include "query/notes.h"
#include "query/processes.h"
#include "query/table.h"

#define SUMMARY_MAX_TABLES 3

struct summary_options {
    size_t places;       /* rows of the first table and of the CPU's */
    size_t minor_places; /* rows of the others */
    double threshold;
    bool histograms;
};

struct summary {
    const struct query *query;
    int64_t peak_bytes, allocations, allocated_bytes, temporary_allocations;
    int64_t leaked_bytes, live_bytes, mapped_peak_bytes;
    uint64_t peak_ns;
    uint64_t process_count; /* an exec makes a new image, but no new process */
    char *allocators;       /* their names; NULL if no heap was seen */
    struct process_list processes;

    /* By line: the query's metric and, unless it was asked for, what is left and who allocates.
     * There are none if the query's metric is the CPU's. */
    struct table tables[SUMMARY_MAX_TABLES];
    size_t table_count;

    struct cpu_totals cpu;
    struct table cpu_table; /* by function; its metric is NULL if another one was asked for */

    struct histograms histograms;
    struct notes notes;
};

struct summary summary_build(const struct query *query, struct summary_options options);
void summary_free(struct summary *summary);
