/* Perf maps: lines of "START SIZE name" that a JIT compiler writes about its code. */
#pragma once

#include <stdint.h>

typedef void perf_map_visitor(void *context, uint64_t start, uint64_t end, const char *name);

/* Visits the lines of a regular file in order, leaving out damaged ones and an unfinished last. */
void perf_map_read(int file, perf_map_visitor *visit, void *context);
