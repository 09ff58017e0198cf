/* The recorded runs that explain a difference, and the profiles that are kept of them. */
#pragma once

#include "compare/timing.h"
#include "query/compare/split.h"

/* Records each variant's heap once, and checks that its allocator served it. */
bool profiling_check_heaps(const struct bench *bench, variant_list *variants, const char *folder,
                           struct notes *notes, struct error *error);

/* Counts each variant's calls, in a run that is not timed. */
bool profiling_count_calls(const struct bench *bench, variant_list *variants, const char *folder,
                           const char *pattern, struct notes *notes, struct error *error);

/* One variant's recordings. */
struct recordings {
    struct profile sum; /* of `count` recordings of time */
    size_t count;
    struct profile heap;
    bool has_heap;
    struct merger *merger; /* these three serve while it is being recorded */
    int64_t samples;
    bool has_failed;
};

/* Records the variants that are OK in turn, until there are enough samples. The results, one for
 * each variant, start zeroed. On success, free them. */
bool profiling_record_time(const struct bench *bench, variant_list *variants, const char *folder,
                           struct recordings *results, struct notes *notes, struct error *error);

struct split_input recordings_input(const struct recordings *recordings,
                                    const struct variant *variant);
void recordings_free(struct recordings *recordings);
