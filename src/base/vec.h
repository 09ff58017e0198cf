/* Growable arrays. A zeroed one is empty. The macros evaluate `vec` more than once, and growing
 * moves the items. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));

#define VEC_RESERVE(vec, needed)                                               \
    ((needed) > (vec).capacity || !(vec).items                                 \
         ? (void)((vec).items = vec_grow((vec).items, &(vec).capacity, needed, \
                                         sizeof(__typeof__(*(vec).items))))    \
         : (void)0)

/* Appends a value, which may be a compound literal, and gives its index. */
#define VEC_PUSH(vec, ...)                                \
    __extension__({                                       \
        __typeof__(*(vec).items) pushed_ = (__VA_ARGS__); \
        VEC_RESERVE(vec, (vec).count + 1);                \
        (vec).items[(vec).count] = pushed_;               \
        (vec).count++;                                    \
    })

/* Takes out one item by moving the last into its place. */
#define VEC_SWAP_REMOVE(vec, index) \
    ((vec).items[index] = (vec).items[(vec).count - 1], (vec).count--)

/* Takes out one item, and keeps the order of the rest. */
#define VEC_REMOVE(vec, index)                              \
    memmove(&(vec).items[index], &(vec).items[(index) + 1], \
            (--(vec).count - (index)) * sizeof *(vec).items)

/* A pointer to the last item, or NULL. */
#define VEC_LAST(vec) ((vec).count ? &(vec).items[(vec).count - 1] : NULL)

/* `item` points at each item in turn. */
#define VEC_EACH(item, vec)                                                                      \
    for (__typeof__(*(vec).items) *item = (vec).items; item && item < (vec).items + (vec).count; \
         item++)

#define VEC_FREE(vec) (free((vec).items), (vec).items = NULL, (vec).count = (vec).capacity = 0)

/* `compare` is as for qsort, which must not be given the NULL of an empty array. */
#define VEC_SORT(vec, compare)                                                                \
    ((vec).count                                                                              \
         ? qsort((void *)(vec).items, (vec).count, sizeof(__typeof__(*(vec).items)), compare) \
         : (void)0)
