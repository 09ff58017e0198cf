/* Rules that excuse known leaks, in LeakSanitizer's format. docs/check.md describes it. */
#pragma once

#include "query/select/query.h"

#define SUPPRESSIONS_MAX_BYTES ((size_t)1 << 20)

struct suppression {
    char *pattern;    /* as written */
    const char *path; /* of its file */
    size_t line;
    char *glob, *function_glob; /* the second is NULL unless the pattern has parameters */
};

/* A zeroed one is empty. */
struct suppressions {
    VEC(struct suppression) rules;
};

/* Adds a file's rules. `path` must outlast them. */
bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error);
void suppressions_free(struct suppressions *suppressions);

/* By stack, the rule that matches the innermost frame that any does, or PROFILE_NONE. The caller
 * frees the result. */
uint32_t *suppressions_match(const struct suppressions *suppressions,
                             const struct profile *profile);
