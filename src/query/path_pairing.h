/* Finds which source files, or which modules, of one build are which in another. */
#pragma once

#include "base/string_table.h"
#include "query/pair.h"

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
