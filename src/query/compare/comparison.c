#include "query/compare/comparison.h"

#include <stdlib.h>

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
