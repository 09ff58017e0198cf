/* Finds the causes of a contrast, and runs the remedies that would address them. */
#pragma once

#include "compare/comparison.h"

/* Fills in the contrast's slow side, evidence and suspicions. A remedy runs once for a variant,
 * however many contrasts call for it. */
bool trials_explain(struct comparison *comparison, struct contrast *contrast, struct bench *bench,
                    struct error *error);

void trial_free(struct trial *trial);
