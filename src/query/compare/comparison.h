/* A whole comparison: timed runs, recorded runs, the split, its causes and their remedies. */
#pragma once

#include "query/compare/causes.h"
#include "query/compare/variant.h"
#include "query/diff/diff.h"

/* A variant, run again in turn with itself under a remedy. */
struct trial {
    const struct variant *of;
    char *remedy;
    struct variant runs[SIDES]; /* without it and with it; the rest holds if both are OK */
    struct speedup speedup;
};

/* A possible cause of the difference, and what came of trying its remedy. */
struct hypothesis {
    enum cause cause;
    bool is_confirmed;
    const struct place *site;  /* where it costs most; or NULL */
    const struct trial *trial; /* or NULL */
};

struct call_contrast {
    struct query queries[SIDES];
    struct diff diff;
};

/* The first variant against another. */
struct contrast {
    const struct variant *variants[SIDES];
    struct speedup speedup;
    struct split split;
    enum side slow; /* by elapsed time, or else by CPU time; SIDES if neither differs */
    struct evidence evidence;
    VEC(struct hypothesis) hypotheses;
    struct call_contrast *calls; /* NULL unless those of both were counted */
};

void contrast_add_calls(struct contrast *contrast);

struct comparison {
    variant_list variants;
    VEC(struct contrast) contrasts; /* for those that are OK, if the first is */
    VEC(struct trial *) trials;
    size_t runs;      /* timed, of each */
    int interruption; /* the signal that cut it short, or 0 */
    struct notes notes;
};

void comparison_free(struct comparison *comparison);

static inline bool trial_has_result(const struct trial *trial)
{
    return trial && trial->runs[SIDE_NEW].runs.count > 1;
}

/* What a reader should know before trusting it. */
void comparison_add_notes(struct comparison *comparison);
