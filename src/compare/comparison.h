/* A whole comparison: timed runs, recorded runs, the split, its causes and their remedies. */
#pragma once

#include "compare/causes.h"
#include "compare/timing.h"

struct comparison_options {
    /* Either a program to run under each allocator, or commands for the shell. Each list ends in
     * NULL. */
    char *const *program, *const *allocators, *const *commands;
    size_t runs; /* 0: as many as suit the program */
    size_t warmup;
    const char *input;  /* or NULL */
    const char *folder; /* for the profiles */
    bool ignores_output;
    progress_function *on_progress;
};

/* A variant, run again in turn with itself under a remedy. */
struct trial {
    const struct variant *of;
    char *remedy;
    struct variant runs[SIDES]; /* without it and with it; the rest holds if both are OK */
    struct speedup speedup;
};

struct suspicion {
    enum cause cause;
    bool is_confirmed;
    const struct place *site;  /* where it costs most; or NULL */
    const struct trial *trial; /* or NULL */
};

/* The first variant against another. */
struct contrast {
    const struct variant *variants[SIDES];
    struct speedup speedup;
    struct split split;
    enum side slow; /* by elapsed time, or else by CPU time; SIDES if neither differs */
    struct evidence evidence;
    VEC(struct suspicion) suspicions;
};

struct comparison {
    variant_list variants;
    VEC(struct contrast) contrasts; /* for those that are OK, if the first is */
    VEC(struct trial *) trials;
    size_t runs;      /* timed, of each */
    int interruption; /* the signal that cut it short, or 0 */
    struct notes notes;
};

/* A variant's failure is a result, and so is an interruption. Free it in every case. */
bool comparison_run(struct comparison *comparison, const struct comparison_options *options,
                    struct error *error);
void comparison_free(struct comparison *comparison);

static inline bool trial_has_result(const struct trial *trial)
{
    return trial && trial->runs[SIDE_NEW].runs.count > 1;
}
