/* The page's data: a JSON document whose long arrays of numbers lie beside it, in binary.
 * web/payload.js reads it. */
#pragma once

#include "view/json/json_values.h"

typedef VEC(int64_t) number_list;

/* A zeroed one is empty. */
struct packer {
    VEC(uint8_t) bytes;
};

/* Puts a reference to the numbers in the object. */
void pack_numbers(struct packer *packer, json_object *object, const char *key,
                  const int64_t *numbers, size_t count);

/* The same, and empties the list. */
void pack_list(struct packer *packer, json_object *object, const char *key, number_list *list);

/* Packs an expression of `item`, which points at each item of a VEC in turn. */
#define PACK_EACH(packer, object, key, item, vec, expression) \
    do {                                                      \
        number_list numbers_ = {0};                           \
        VEC_EACH (item, vec)                                  \
            VEC_PUSH(numbers_, (int64_t)(expression));        \
        pack_list(packer, object, key, &numbers_);            \
    } while (0)

/* Which of the page's entries each of the profile's is added to. */
struct slots {
    uint32_t *of_entry;
    size_t entry_count, count;
};

void pack_sums(struct packer *packer, json_object *object, const char *key,
               const struct slots *slots, const int64_t *values);

/* Packs the layout of a sparse table. Each entry is a map_pair of a row and a column, and equal
 * ones share a slot. The caller frees `of_entry`. */
struct slots pack_cells(struct packer *packer, json_object *object, const uint64_t *entries,
                        size_t entry_count, size_t row_count);

/* The page has -1 for PROFILE_NONE and POINT_START. */
static inline int64_t page_index(uint32_t index)
{
    return index == PROFILE_NONE ? -1 : (int64_t)index;
}

/* Frees the packer and the document, and returns them compressed. The caller frees the result. */
uint8_t *packer_finish(struct packer *packer, json_object *document, size_t *size);
