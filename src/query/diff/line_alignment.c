/* Finds which lines of a function in one build are which in another. A profile has no source, but
 * lines keep their order, neighbours move by the same distance, and most keep their cost. */
#include "query/diff/matching.h"

#include "base/map.h"
#include "base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_CELLS = 1 << 20 };

/* A pair scores 1, and up to LIKENESS more for equal weights. So a change of distance pays for
 * itself with one pair, but a detour and its return do not. */
#define LIKENESS 0.5
#define FIRST_SHIFT 0.2
#define LATER_SHIFT 0.8

/* Cell 0 is the empty chain, and each other stands for one old line with one new line. */
struct cell {
    double score;      /* of the best chain of pairs that ends in this one */
    uint32_t previous; /* in that chain */
    uint32_t best;     /* the best chain's end among these lines and those before them */
};

static double score_pair(double a, double b)
{
    return 1 + LIKENESS * (a == b ? 1 : MIN(a, b) / MAX(a, b));
}

static uint32_t better(const struct cell *cells, uint32_t a, uint32_t b)
{
    return cells[b].score > cells[a].score ? b : a;
}

static void pair_by_number(struct weighed_line *old, size_t old_count, struct weighed_line *new,
                           size_t new_count)
{
    for (size_t i = 0, j = 0; i < old_count; i++) {
        while (j < new_count && new[j].number < old[i].number)
            j++;
        if (j < new_count && new[j].number == old[i].number)
            old[i].partner = new[j].partner = old[i].number;
    }
}

void align_lines(struct weighed_line *old, size_t old_count, struct weighed_line *new,
                 size_t new_count)
{
    if (!old_count || !new_count || old_count * new_count > MAX_CELLS) {
        pair_by_number(old, old_count, new, new_count);
        return;
    }
    struct cell *cells = xcalloc(1 + old_count * new_count, sizeof *cells);
    struct map last_by_shift = {0};
    uint32_t at = 1, width = (uint32_t)new_count;
    for (size_t i = 0; i < old_count; i++) {
        for (size_t j = 0; j < new_count; j++, at++) {
            uint32_t shift = new[j].number - old[i].number;
            uint32_t same = (uint32_t)map_get(&last_by_shift, shift);
            uint32_t any = i && j ? cells[at - width - 1].best : 0;
            double keeping = same || !shift ? cells[same].score : -FIRST_SHIFT;
            double changing = cells[any].score - LATER_SHIFT;
            cells[at].previous = keeping >= changing ? same : any;
            cells[at].score = MAX(keeping, changing) + score_pair(old[i].weight, new[j].weight);
            uint32_t before =
                better(cells, i ? cells[at - width].best : 0, j ? cells[at - 1].best : 0);
            cells[at].best = better(cells, before, at);
            map_put(&last_by_shift, shift, at);
        }
    }
    for (at = cells[at - 1].best; at; at = cells[at].previous) {
        struct weighed_line *a = &old[(at - 1) / width], *b = &new[(at - 1) % width];
        a->partner = b->number;
        b->partner = a->number;
    }
    map_free(&last_by_shift);
    free(cells);
}
