#include "query/compare/comparison.h"

#include "base/memory.h"

#include <stdlib.h>

enum { CALL_ROWS = 10 };

void contrast_add_calls(struct contrast *contrast)
{
    const struct profile *old = contrast->variants[SIDE_OLD]->calls,
                         *new = contrast->variants[SIDE_NEW]->calls;
    struct call_contrast *calls = xmalloc(sizeof *calls);
    if (!old || !new ||
        !query_pair_init(calls->queries, old, new, &(struct query_options){.metric = METRIC_CALLS},
                         &(struct error){0})) {
        free(calls);
        return;
    }
    calls->diff = diff_build(calls->queries,
                             (struct table_options){.by = BY_FUNCTION, .max_rows = CALL_ROWS});
    contrast->calls = calls;
}

static void call_contrast_free(struct call_contrast *calls)
{
    if (!calls)
        return;
    diff_free(&calls->diff);
    EACH_SIDE (side)
        query_free(&calls->queries[side]);
    free(calls);
}

static void trial_free(struct trial *trial)
{
    EACH_SIDE (side)
        variant_free(&trial->runs[side]);
    free(trial->remedy);
    free(trial);
}

void comparison_free(struct comparison *comparison)
{
    VEC_EACH (contrast, comparison->contrasts) {
        call_contrast_free(contrast->calls);
        split_free(&contrast->split);
        VEC_FREE(contrast->hypotheses);
    }
    VEC_FREE(comparison->contrasts);
    VEC_EACH (trial, comparison->trials)
        trial_free(*trial);
    VEC_FREE(comparison->trials);
    VEC_EACH (variant, comparison->variants)
        variant_free(variant);
    VEC_FREE(comparison->variants);
    notes_free(&comparison->notes);
}
