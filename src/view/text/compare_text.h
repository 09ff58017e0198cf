/* A comparison of variants, for the terminal. */
#pragma once

#include "query/compare/comparison.h"
#include "view/common/terminal.h"

void print_comparison(const struct terminal *terminal, const struct comparison *comparison);

/* Where the difference between two variants went, for the terminal. */
void print_split(const struct terminal *terminal, const struct contrast *contrast);

/* The sentences of a comparison, which its text and its JSON share. The caller frees each. */
extern const char *const part_names[PARTS];

/* A variant's command, as it could be pasted into a shell. */
char *describe_command(const struct variant *variant);

/* "2.25× faster (95%: 2.14–2.36)", or "no different (95%: 2% slower to 3% faster)". */
char *describe_speedup(struct speedup speedup);

/* The hypothesis must be confirmed. */
char *describe_cause(const struct contrast *contrast, const struct hypothesis *hypothesis);

/* What the hypothesis's trial measured. */
char *describe_trial(const struct hypothesis *hypothesis);
