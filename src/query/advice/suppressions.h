/* Rules that excuse known leaks, in LeakSanitizer's format. docs/check.md describes it. */
#pragma once

#include "query/select/query.h"

#define SUPPRESSIONS_MAX_BYTES ((size_t)1 << 20)

struct suppression {
    char *pattern;    /* as written */
    const char *path; /* of its file */
    size_t line;
    bool is_built_in;           /* that file is a module, and the line is one of its text's */
    char *glob, *function_glob; /* the second is NULL unless the pattern has parameters */
};

/* A zeroed one is empty. */
struct suppressions {
    VEC(struct suppression) rules;
};

/* Adds a file's rules. `path` must outlast them. */
bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error);

/* Adds the rules that are built into the profile's modules, and a note for what cannot be used. The
 * profile must outlast them. */
void suppressions_add_built_in(struct suppressions *suppressions, const struct profile *profile,
                               struct notes *notes);
void suppressions_free(struct suppressions *suppressions);

/* By stack, the rule that matches the innermost frame that any does, or PROFILE_NONE. The caller
 * frees the result. */
uint32_t *suppressions_match(const struct suppressions *suppressions,
                             const struct profile *profile);
