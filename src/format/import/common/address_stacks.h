/* What the files of gperftools and jemalloc have in common: stacks of addresses, and then the
 * process's memory map. The output of `pprof --raw` has a table of names before them instead. */
#pragma once

#include "format/import/common/lines.h"
#include "format/import/common/resolver.h"

/* In the order of the files. */
enum heap_count { LIVE_BLOCKS, LIVE_BYTES, ALL_BLOCKS, ALL_BYTES, HEAP_COUNTS };

struct address_record {
    uint64_t values[HEAP_COUNTS]; /* by entry of `metrics` */
    uint32_t thread;
    size_t first, depth; /* in `addresses`, from the leaf */
};

struct address_stacks {
    struct builder *builder;
    struct resolver resolver;
    VEC(struct address_record) records;
    VEC(uint64_t) addresses;
    uint32_t metrics[HEAP_COUNTS]; /* or PROFILE_NONE */
    bool is_heap;                  /* then the leaf is a return address too */
    bool is_by_jemalloc;
    bool has_names;
    struct map named; /* locations, by address */
};

struct address_stacks address_stacks_begin(struct builder *builder, const char *binary);

/* Adds the records to the profile if `parsed` is true, and frees them. */
bool address_stacks_finish(struct address_stacks *stacks, bool parsed, struct error *error);

/* Like the tools that own the formats, it passes over lines that are no mapping. */
void address_stacks_read_map(struct address_stacks *stacks, struct lines *lines);

/* Whether the line announces that map. */
bool is_start_of_map(char *line);

/* The rest of a line, into `addresses`. It sets the record's place there. */
bool address_stacks_take(struct address_stacks *stacks, char *at, struct address_record *record,
                         struct error *error);

/* With totals, there are metrics for all that was ever allocated. `period` is as for unsample. */
void address_stacks_add_heap_metrics(struct address_stacks *stacks, bool has_totals,
                                     uint64_t period);

/* "1: 808 [8: 4096]" */
bool take_heap_counts(char **at, uint64_t counts[HEAP_COUNTS], struct error *error);

/* What a stack's sampled counts stand for. `period` is the mean number of bytes between samples,
 * or 0 if every block was counted. */
bool unsample(const uint64_t counts[HEAP_COUNTS], uint64_t period, double estimates[HEAP_COUNTS],
              struct error *error);
