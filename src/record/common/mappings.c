#include "record/common/mappings.h"

#include "base/memory.h"

#include <search.h>

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static struct mapping *find_overlap(const struct mappings *mappings, uint64_t start, uint64_t end)
{
    void *node = tfind(&(struct mapping){.start = start, .end = end}, &mappings->tree, compare);
    return node ? *(struct mapping **)node : NULL;
}

void mappings_add(struct mappings *mappings, struct mapping mapping)
{
    struct mapping *copy = xmalloc(sizeof *copy);
    *copy = mapping;
    check_allocation(tsearch(copy, &mappings->tree, compare));
}

void mappings_cut(struct mappings *mappings, uint64_t start, uint64_t end, mapping_list *pieces)
{
    for (struct mapping *found; start < end && (found = find_overlap(mappings, start, end));) {
        struct mapping piece = *found;
        tdelete(found, &mappings->tree, compare);
        free(found);
        if (piece.start < start) {
            mappings_add(mappings, (struct mapping){piece.start, start, piece.kind, piece.site});
            piece.start = start;
        }
        if (piece.end > end) {
            mappings_add(mappings, (struct mapping){end, piece.end, piece.kind, piece.site});
            piece.end = end;
        }
        VEC_PUSH(*pieces, piece);
    }
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    return find_overlap(mappings, address, address + 1);
}

static void append_in_order(const void *node, VISIT visit, void *list)
{
    if (visit == postorder || visit == leaf)
        VEC_PUSH(*(mapping_list *)list, **(struct mapping *const *)node);
}

void mappings_list(const struct mappings *mappings, mapping_list *list)
{
    twalk_r(mappings->tree, append_in_order, list);
}

void mappings_free(struct mappings *mappings)
{
    tdestroy(mappings->tree, free);
    mappings->tree = NULL;
}
