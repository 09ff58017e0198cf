/* Times and records variants, and explains their difference. */
#pragma once

#include "compare/timing.h"
#include "query/compare/comparison.h"

struct comparison_options {
    /* Either a program to run under each allocator, or commands for the shell. Each list ends in
     * NULL. */
    char *const *program, *const *allocators, *const *commands;
    size_t runs; /* 0: as many as suit the program */
    size_t warmup;
    const char *input;   /* or NULL */
    const char *folder;  /* for the profiles */
    const char *counted; /* the pattern of the functions whose calls are compared, or NULL */
    bool ignores_output;
    progress_function *on_progress;
};

/* A variant's failure is a result, and so is an interruption. Free it in every case. */
bool comparison_run(struct comparison *comparison, const struct comparison_options *options,
                    struct error *error);

/* Fills in the contrast's slow side, evidence and hypotheses. A remedy runs once for a variant,
 * however many contrasts call for it. */
bool trials_explain(struct comparison *comparison, struct contrast *contrast, struct bench *bench,
                    struct error *error);

enum { MAX_VARIANTS = 26 }; /* commands are named by letters */

/* Makes the variants that the user asked for, each with a name of its own. Call between runs_begin
 * and runs_end. Free the variants even after a failure. */
bool variants_make(variant_list *variants, const struct comparison_options *options,
                   struct error *error);

/* Names a variant and makes it use an allocator: a known name, "default" for whichever the program
 * has, or a library's path. The library is tried on a shell, which writes and removes a profile at
 * `scratch_path`. Call between runs_begin and runs_end. */
bool allocator_apply(struct variant *variant, const char *wanted, const char *scratch_path,
                     struct error *error);

/* Whether it is worth looking for. */
bool allocator_check_name(const char *wanted, struct error *error);
