/* The sentences of a comparison, which its text and its JSON share. The caller frees each. */
#pragma once

#include "compare/comparison.h"

extern const char *const part_names[PARTS];

/* A variant's command, as it could be pasted into a shell. */
char *describe_command(const struct variant *variant);

/* "2.25× faster (95%: 2.14–2.36)", or "no different (95%: 2% slower to 3% faster)". */
char *describe_speedup(struct speedup speedup);

/* The suspicion must be confirmed. */
char *describe_cause(const struct contrast *contrast, const struct suspicion *suspicion);

/* What the suspicion's trial measured. */
char *describe_trial(const struct suspicion *suspicion);
