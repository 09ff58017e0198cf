/* Gives the places of two profiles one numbering, by name, so that it holds across rebuilds. */
#pragma once

#include "query/aggregate/places.h"
#include "query/diff/pair.h"
#include <regex.h>

/* The one place for all the addresses of a module that was rebuilt. */
#define MATCHING_NAMELESS "[code without symbols]"

/* A place as each profile has it. One that a profile lacks has a NULL name. */
struct match {
    struct place sides[SIDES];
};

/* It has every place of both profiles, whether selected or not. */
struct matching {
    VEC(struct match) all;
    /* The finest places of each side, lines or threads, and by each of them its match. To match a
     * tree, build its paths from these. */
    struct places places[SIDES];
    uint32_t *match_of_place[SIDES];
};

struct matching matching_build(const struct query queries[SIDES], enum grouping by);
void matching_free(struct matching *matching);

/* The steps of matching follow: names of functions, then lines, then files and modules. */

struct stable_names {
    struct string_table texts;
    regex_t unstable;
};

void stable_names_init(struct stable_names *names);
void stable_names_free(struct stable_names *names);

/* Leaves out the suffixes of a compiler's clones, symbol versions, Rust's hashes and Callgrind's
 * depths of recursion. */
string_id stable_name(struct stable_names *names, const char *function_name);

struct weighed_line {
    uint32_t number;
    double weight;
    uint32_t partner; /* the result: its number in the other build, or 0 */
};

/* Both lists ascend, from 1 or more. Very long ones are paired by number. */
void align_lines(struct weighed_line *old, size_t old_count, struct weighed_line *new,
                 size_t new_count);

/* Start with a zeroed one, add what each profile has, then solve it. */
struct path_pairing {
    struct string_table paths[SIDES];
    struct map contents[SIDES]; /* the pairs of a path and a function */
    uint32_t *keys[SIDES];      /* by path */
};

/* `function` is any number for its name that both sides share; 0 if it has none. Returns the path's
 * id on its side. */
string_id path_pairing_add(struct path_pairing *pairing, enum side side, const char *path,
                           uint32_t function);

/* Pairs paths that have one name, whatever their folder or version, and then those that hold
 * mostly the same functions. Afterwards partners have equal keys, and the empty path has 0. */
void path_pairing_solve(struct path_pairing *pairing);
void path_pairing_free(struct path_pairing *pairing);
