/* Times variants in turn, with no profiler, and checks what they print. */
#pragma once

#include "compare/run.h"
#include "query/compare/variant.h"

/* Called before each run. */
typedef void progress_function(const char *task, size_t done, size_t total);

/* What all the runs of a comparison share. */
struct bench {
    int input; /* or -1 */
    bool ignores_output;
    progress_function *on_progress;

    /* The very first run, whose output all others must match, and the name of its variant. */
    struct run reference;
    const char *reference_name;
};

/* After `least` rounds it goes on up to `most`, as far as the first says that the time allows. */
struct rounds {
    const char *task;
    size_t warmup, least, most;
    double budget_us;
};

/* Which of `count` variants has a turn. Within 2 × count rounds each has every turn equally often,
 * and precedes each other one as often as it follows it. */
size_t timing_order(size_t round, size_t turn, size_t count);

/* A variant that fails or prints something else is rejected and runs no more. It ends early if no
 * other is left beside the first. Those that are OK have equally many runs, also after a failure.
 */
bool timing_run(struct bench *bench, const variant_list *list, struct rounds rounds,
                struct error *error);

/* Whether the first variant is OK, and another one too. */
bool variants_are_comparable(const variant_list *variants);

void bench_close(struct bench *bench);
