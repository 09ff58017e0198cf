/* What a few running figures were at earlier times, packed. NULL is an empty history.
 *
 * Its owner holds the present entry, and adds that here only when a figure changes under a later
 * stamp. So figures that do not change cost nothing, however many points go by. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { HISTORY_MAX_VALUES = 6 };

struct history;

/* The figures after the last change under a stamp. Stamps never go back, and 0 is no entry. */
struct history_entry {
    uint64_t stamp;
    int64_t values[HISTORY_MAX_VALUES];
};

/* How many figures a kind of history has, and which of its entries can still be told apart. */
struct history_kind {
    unsigned value_count;
    uint64_t (*cell_of)(const void *context, uint64_t stamp); /* only a cell's last entry is kept */
    const void *context;
};

/* Free the history with free(). */
void history_add(struct history **history, const struct history_kind *kind,
                 const struct history_entry *entry);

/* With the present one. */
size_t history_count(const struct history *history);

/* Goes through a history and then its present entry. */
struct history_reader {
    const uint8_t *at, *end;
    const struct history_entry *present; /* NULL once it has been given */
};

struct history_reader history_open(const struct history *history,
                                   const struct history_entry *present);

/* A packed entry starts with the lengths of its stamp and its values, in 4 bits each. Those numbers
 * follow, in 0 to 8 bytes, so no branch depends on them. */
typedef uint32_t history_lengths;
_Static_assert(1 + HISTORY_MAX_VALUES <= 2 * sizeof(history_lengths), "each needs its 4 bits");

/* Reads the 8 bytes that end with the number. A history's header lies before its first. */
static inline int64_t history_take_number(const uint8_t **at, history_lengths *lengths)
{
    unsigned length = *lengths % 16;
    uint64_t word;
    *lengths /= 16;
    *at += length;
    memcpy(&word, *at - sizeof word, sizeof word);
    return (int64_t)le64toh(word) >> (-8 * length % 64) & -(int64_t)(length != 0);
}

static inline bool history_next(struct history_reader *reader, struct history_entry *entry)
{
    const uint8_t *at = reader->at;
    if (at != reader->end) {
        history_lengths lengths;
        memcpy(&lengths, at, sizeof lengths);
        at += sizeof lengths;
        entry->stamp = (uint64_t)history_take_number(&at, &lengths);
#pragma GCC unroll 8
        for (unsigned i = 0; i < HISTORY_MAX_VALUES; i++)
            entry->values[i] = history_take_number(&at, &lengths);
        reader->at = at;
        return true;
    }
    if (!reader->present)
        return false;
    *entry = *reader->present;
    reader->present = NULL;
    return true;
}

/* Makes `sum` and its present entry those of both together. */
void history_merge(struct history **sum, struct history_entry *present,
                   const struct history_kind *kind, struct history_reader other);
