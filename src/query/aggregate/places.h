/* A place is what costs are grouped by: a function, a line, a thread and so on. */
#pragma once

#include "query/select/query.h"

enum grouping {
    BY_FUNCTION,
    BY_LINE,
    BY_FILE,
    BY_MODULE,
    BY_THREAD,
    BY_PROCESS,
    BY_NAME, /* functions, whatever their module */
};

/* By grouping, what users call it. BY_NAME has NULL, which ends the list. */
extern const char *const grouping_names[];

/* Texts are the profile's. What is unknown, or differs within the place, is empty or 0. */
struct place {
    const char *name;
    const char *file;
    uint32_t line;
    const char *module;
    const char
        *alias; /* of its process, or else of its module (profile/aliases/aliases.h); or NULL */
    const struct profile_process *process; /* by thread and by process */
    const struct profile_thread *thread;   /* by thread */
};

/* The places met so far, numbered from 0. Start with the first two members set. */
struct places {
    const struct profile *profile;
    enum grouping by;
    VEC(struct place) all;
    struct map numbers, parts; /* the second squeezes two numbers into one, for longer keys */
    struct place_memo *memos;  /* by frame */
};

static inline bool grouping_follows_stacks(enum grouping by)
{
    return by != BY_THREAD && by != BY_PROCESS;
}

uint32_t places_of_call(struct places *places, struct call call);
uint32_t places_of_row(struct places *places, const struct query *query, size_t row);
void places_free(struct places *places);

/* "+0x1a2b" of a name that is only an address in a module; or NULL. */
const char *place_offset(const struct place *place);

/* What people are shown as its name. */
static inline const char *place_label(const struct place *place, enum grouping by)
{
    return place->alias && (by == BY_MODULE || !grouping_follows_stacks(by)) ? place->alias
                                                                             : place->name;
}

/* The order of every table and tree: the costliest first, and equals by their names. */
int compare_costs(int64_t a_value, const struct place *a, int64_t b_value, const struct place *b);

/* The numbers of the places whose value is not 0, in that order. The caller frees the result. */
uint32_t *places_rank(const struct places *places, const int64_t *values, size_t *count);
