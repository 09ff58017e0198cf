/* Perf maps: lines of "START SIZE name" that a JIT compiler writes about its code. */
#pragma once

#include <stdint.h>

struct perf_map_line {
    uint64_t start, end;
    uint64_t offset; /* in the file */
    const char *name;
};

typedef void perf_map_visitor(void *context, const struct perf_map_line *line);

/* Visits the lines of a regular file that begin from one offset and before another, in order. It
 * leaves out damaged ones and an unfinished last. Returns the offset from which to go on. */
uint64_t perf_map_read(int file, uint64_t from, uint64_t before, perf_map_visitor *visit,
                       void *context);
