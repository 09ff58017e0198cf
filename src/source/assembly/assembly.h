/* The instructions of routines, with their source lines and their costs. */
#pragma once

#include "source/assembly/routines.h"
#include "source/finder.h"

/* A line of a routine, or of a function that was inlined at the line `caller`. */
struct code_line {
    uint32_t caller; /* an earlier one, or PROFILE_NONE */
    uint32_t depth;
    const char *function, *file;
    uint32_t number;  /* 0: unknown */
    const char *text; /* without its indentation; NULL if the source lacks it */
};

struct code_callee {
    const char *name;
    bool is_named; /* otherwise that is its file */
    int64_t value;
};

struct code_row {
    uint64_t address;
    const char *text;
    const char *target; /* the name of what it refers to outside the routine; or NULL */
    int8_t jump;        /* within the routine: -1 back, 1 ahead; otherwise 0 */
    bool is_jumped_to, calls_target;
    uint32_t skipped;   /* instructions that are left out before it */
    uint32_t line;      /* the innermost, or PROFILE_NONE */
    uint32_t heading;   /* that, or for people a caller of it, where the rest would be clutter */
    uint32_t new_lines; /* how many of that and its callers the row before did not have */
    struct code_cost cost;
    VEC(struct code_callee) callees; /* the costliest first */
};

struct code_listing {
    const struct routine *routine;
    const char *title; /* its name, and what tells a part or a clone from the function itself */
    size_t first_row, row_count;
    uint32_t skipped; /* instructions that are left out after the last row */
    VEC(const char *) remarks;
};

/* Start with the first four members set. Texts last as long as it and the routines. */
struct assembly {
    struct routines *routines;
    struct source_finder *finder;
    size_t context;     /* instructions around each one that has a cost */
    size_t whole_limit; /* a routine with no more instructions is shown whole */

    VEC(struct code_listing) listings;
    VEC(struct code_row) rows;
    VEC(struct code_line) lines;
    uint32_t *row_of_location; /* PROFILE_NONE for those in no listing */
    struct string_table texts;
    struct map line_numbers, line_keys;
};

#define ASSEMBLY_WHOLE_LIMIT 150

/* The routine must be readable. Fails if its file has been overwritten meanwhile. */
bool assembly_add(struct assembly *assembly, const struct routine *routine, struct error *error);

/* Takes out all listings but the first. */
void assembly_keep_first(struct assembly *assembly, size_t count);

/* After the last addition. `values` are by row of the profile. */
void assembly_charge(struct assembly *assembly, const int64_t *values);

/* The line `steps` callers up from another. */
static inline const struct code_line *assembly_line_above(const struct assembly *assembly,
                                                          uint32_t line, uint32_t steps)
{
    while (steps--)
        line = assembly->lines.items[line].caller;
    return &assembly->lines.items[line];
}

void assembly_free(struct assembly *assembly);
