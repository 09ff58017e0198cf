/* Finds which source files, or which modules, of one build are which in another. */
#include "query/diff/matching.h"

#include "base/memory.h"
#include "base/order.h"

#include <string.h>
#include <sys/param.h>

/* A function or a name that more paths share says little, and would cost their square. */
enum { MAX_SHARERS = 256 };

string_id path_pairing_add(struct path_pairing *pairing, enum side side, const char *path,
                           uint32_t function)
{
    string_id id = string_table_add(&pairing->paths[side], path);
    if (id && function)
        map_put(&pairing->contents[side], map_pair(id, function), true);
    return id;
}

struct candidate {
    size_t score;
    string_id old, new;
};

struct link {
    string_id path;
    uint32_t next;
};

/* Lists of the old side's paths, by some key. */
struct lists {
    struct map heads;
    VEC(struct link) links; /* referred to from 1 */
};

struct solver {
    struct path_pairing *pairing;
    size_t counts[SIDES];
    bool *taken; /* by old path */
    VEC(struct candidate) candidates;
};

static void lists_add(struct lists *lists, uint64_t key, string_id path)
{
    struct link link = {path, (uint32_t)map_get(&lists->heads, key)};
    map_put(&lists->heads, key, VEC_PUSH(lists->links, link) + 1);
}

static size_t lists_get(const struct lists *lists, uint64_t key, string_id paths[MAX_SHARERS])
{
    size_t count = 0;
    for (uint64_t at = map_get(&lists->heads, key); at && count < MAX_SHARERS;
         at = lists->links.items[at - 1].next)
        paths[count++] = lists->links.items[at - 1].path;
    return count;
}

static void lists_free(struct lists *lists)
{
    map_free(&lists->heads);
    VEC_FREE(lists->links);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = ORDER(b->score, a->score);
    return order ? order : ORDER(map_pair(a->old, a->new), map_pair(b->old, b->new));
}

static void accept_best(struct solver *solver)
{
    VEC_RESERVE(solver->candidates, 1);
    qsort(solver->candidates.items, solver->candidates.count, sizeof(struct candidate),
          compare_candidates);
    uint32_t *keys = solver->pairing->keys[SIDE_NEW];
    VEC_EACH (candidate, solver->candidates) {
        if (!solver->taken[candidate->old] && !keys[candidate->new]) {
            solver->taken[candidate->old] = true;
            keys[candidate->new] = candidate->old;
        }
    }
    solver->candidates.count = 0;
}

/* "libfoo.so" for /usr/lib/libfoo.so.1.2. */
static string_id number_name(struct string_table *names, const char *path)
{
    char *name = xstrdup(basename(path)), *version = strstr(name, ".so.");
    if (version)
        version[strlen(".so")] = '\0';
    string_id id = string_table_add(names, name);
    free(name);
    return id;
}

/* The number of bytes that both end in. */
static size_t shared_ending(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b), shared = 0;
    while (shared < MIN(a_length, b_length) && a[a_length - shared - 1] == b[b_length - shared - 1])
        shared++;
    return shared;
}

static void propose_by_name(struct solver *solver, bool whole_path)
{
    const struct string_table *paths = solver->pairing->paths;
    struct string_table names = {0};
    struct lists lists = {0};
    EACH_SIDE (side) {
        for (string_id id = 1; id < solver->counts[side]; id++) {
            const char *path = string_table_get(&paths[side], id);
            string_id name =
                whole_path ? string_table_add(&names, path) : number_name(&names, path);
            if (side == SIDE_OLD && !solver->taken[id])
                lists_add(&lists, name, id);
            string_id olds[MAX_SHARERS];
            for (size_t i = side == SIDE_NEW ? lists_get(&lists, name, olds) : 0; i--;) {
                size_t score = shared_ending(string_table_get(&paths[SIDE_OLD], olds[i]), path);
                VEC_PUSH(solver->candidates, (struct candidate){score, olds[i], id});
            }
        }
    }
    lists_free(&lists);
    string_table_free(&names);
}

static void propose_by_content(struct solver *solver)
{
    const struct path_pairing *pairing = solver->pairing;
    struct lists lists = {0};
    struct map shared = {0};
    size_t *sizes[SIDES];
    EACH_SIDE (side) {
        sizes[side] = xcalloc(solver->counts[side], sizeof(size_t));
        MAP_EACH (entry, pairing->contents[side]) {
            string_id id = (string_id)(entry->key >> 32), olds[MAX_SHARERS];
            uint32_t function = (uint32_t)entry->key;
            sizes[side][id]++;
            if (side == SIDE_OLD && !solver->taken[id])
                lists_add(&lists, function, id);
            if (side == SIDE_OLD || pairing->keys[SIDE_NEW][id])
                continue;
            for (size_t i = lists_get(&lists, function, olds); i--;)
                map_put(&shared, map_pair(olds[i], id),
                        map_get(&shared, map_pair(olds[i], id)) + 1);
        }
    }
    MAP_EACH (entry, shared) {
        struct candidate pair = {entry->value, (string_id)(entry->key >> 32),
                                 (string_id)entry->key};
        if (2 * pair.score >= MIN(sizes[SIDE_OLD][pair.old], sizes[SIDE_NEW][pair.new]))
            VEC_PUSH(solver->candidates, pair);
    }
    EACH_SIDE (side)
        free(sizes[side]);
    map_free(&shared);
    lists_free(&lists);
}

void path_pairing_solve(struct path_pairing *pairing)
{
    struct solver solver = {.pairing = pairing};
    EACH_SIDE (side) {
        solver.counts[side] = MAX(1, pairing->paths[side].texts.count);
        pairing->keys[side] = xcalloc(solver.counts[side], sizeof(uint32_t));
    }
    solver.taken = xcalloc(solver.counts[SIDE_OLD], sizeof(bool));
    propose_by_name(&solver, true);
    accept_best(&solver);
    propose_by_name(&solver, false);
    accept_best(&solver);
    propose_by_content(&solver);
    accept_best(&solver);
    for (string_id id = 1; id < solver.counts[SIDE_OLD]; id++)
        pairing->keys[SIDE_OLD][id] = id;
    for (string_id id = 1; id < solver.counts[SIDE_NEW]; id++)
        if (!pairing->keys[SIDE_NEW][id])
            pairing->keys[SIDE_NEW][id] = (uint32_t)solver.counts[SIDE_OLD] + id;
    VEC_FREE(solver.candidates);
    free(solver.taken);
}

void path_pairing_free(struct path_pairing *pairing)
{
    EACH_SIDE (side) {
        string_table_free(&pairing->paths[side]);
        map_free(&pairing->contents[side]);
        free(pairing->keys[side]);
    }
}
