/* Numbers holders by their paths, so that those of several scans add up, and those of two profiles
 * are paired. It also names them. */
#pragma once

#include "query/aggregate/places.h"

/* So that a tree may be walked by recursion. What lies deeper counts as its ancestor's own. */
#define HOLDER_MAX_DEPTH 100

/* Texts are never NULL, and last as long as the paths and the profiles do. */
struct holder_path {
    uint32_t parent; /* path 0 is above all others */
    uint32_t depth;
    const char *kind; /* "global", "field" and so on, as JSON spells it */
    bool is_variable, is_field, is_lost;
    bool is_crowd;    /* it has many elements or blocks of its own, so its fields are theirs */
    bool is_rest;     /* it stands for small holders that the recorder folded */
    const char *name; /* as it is shown: "book", ".audit", "[lost]" */
    const char *scope, *type, *element_type, *file;
    uint32_t line;
};

/* Start with a zeroed one. */
struct holder_paths {
    bool by_process; /* the first level is the processes, by name */
    VEC(struct holder_path) all;
    struct string_table texts;
    struct map numbers, parts;
};

/* Returns, by holder, its path; 0 unless its scan is chosen. `chosen` may be NULL for all. The
 * caller frees the result. */
uint32_t *holder_paths_add(struct holder_paths *paths, const struct query *query,
                           const bool *chosen);

/* The path right below path 0 that stands for a holding's type. */
uint32_t holder_paths_add_type(struct holder_paths *paths, const struct query *query,
                               size_t holding);
void holder_paths_free(struct holder_paths *paths);

/* "book.audit", "book.by_id[].items" or "registry → Session.buffer". The caller frees it. */
char *holder_path_text(const struct holder_paths *paths, uint32_t path);

/* Whether the chosen scans are of processes with different names. */
bool scans_have_several_programs(const struct profile *profile, const bool *chosen);

/* The call that a holding's blocks are charged to. */
static inline struct call holding_site(const struct query *query, size_t holding)
{
    return charged_call(
        query, query->holding_sites
                   ? query->holding_sites[holding]
                   : innermost_call(query->profile, query->profile->holdings.items[holding].stack));
}
