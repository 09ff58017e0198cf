/* One of the things that are compared, and what became of it. */
#pragma once

#include "profile/profile.h"
#include "query/compare/run_usage.h"

enum variant_status {
    VARIANT_OK,
    VARIANT_FAILED,
    VARIANT_DIFFERENT_OUTPUT, /* from the first variant's */
    VARIANT_VARYING_OUTPUT,   /* from run to run */
    VARIANT_NOT_SERVED,       /* by the allocator that was asked for */
};

/* What a recording of its heap showed. */
struct heap_facts {
    char *allocator; /* that served most allocations; NULL if none was seen */
    double allocations, bytes;
    /* Of those bytes, which are estimates, the ones in blocks that glibc may map, and that it
     * always maps. */
    double large_bytes, huge_bytes;
};

/* It owns its texts, but for the command. */
struct variant {
    char *name;        /* also fit for a file */
    char *const *argv; /* or else a script for the shell */
    const char *script;
    VEC(char *) settings; /* "NAME=value", up to a NULL */
    char *allocator;      /* as profiles name the one that must serve it; or NULL */
    char *library;        /* the path that is preloaded for that; or NULL */

    enum variant_status status;
    char *problem; /* unless it is OK: lines that follow its name */
    run_usage_list runs;
    struct run_usage typical;
    double spread_us;
    bool was_outlived, had_leftovers, has_other_errors; /* the last: on stderr, than the first */

    char *profile_path, *heap_profile_path; /* NULL if there is none */
    struct heap_facts heap;
    const char *counted;   /* borrowed: the pattern for --count, or NULL */
    struct profile *calls; /* of the run in which they were counted, or NULL */
};

typedef VEC(struct variant) variant_list;

/* A variant that runs the same command with the same settings, and has no results yet. */
struct variant variant_copy(const struct variant *variant);
void variant_free(struct variant *variant);

/* Takes over the text. A later setting overrides an earlier one. */
void variant_add_setting(struct variant *variant, char *setting);

/* Takes over the text. */
void variant_reject(struct variant *variant, enum variant_status status, char *problem);
