/* The recorded runs that explain a difference, and the profiles that are kept of them. */
#pragma once

#include "compare/split.h"
#include "compare/timing.h"

/* Records each variant's heap once, and checks that its allocator served it. */
bool profiling_check_heaps(const struct bench *bench, variant_list *variants, const char *folder,
                           struct notes *notes, struct error *error);

/* One variant's recordings. */
struct recordings {
    struct profile sum; /* of `count` recordings of time */
    size_t count;
    struct profile heap;
    bool has_heap;
};

/* Records the variants that are OK in turn, until there are enough samples. On success there is one
 * result for each variant, to be freed. */
bool profiling_record_time(const struct bench *bench, variant_list *variants, const char *folder,
                           struct recordings *results, struct notes *notes, struct error *error);

struct split_input recordings_input(const struct recordings *recordings,
                                    const struct variant *variant);
void recordings_free(struct recordings *recordings);
