/* What a few running figures were at earlier times, packed. NULL is an empty history.
 *
 * Its owner holds the present entry, and adds that here only when a figure changes under a later
 * stamp. So figures that do not change cost nothing, however many points go by. */
#pragma once

#include "base/cursor.h"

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
    struct cursor packed;
    unsigned value_count;
    const struct history_entry *present; /* NULL once it has been given */
};

struct history_reader history_open(const struct history *history, unsigned value_count,
                                   const struct history_entry *present);
bool history_next(struct history_reader *reader, struct history_entry *entry);

/* Makes `sum` and its present entry those of both together. */
void history_merge(struct history **sum, struct history_entry *present,
                   const struct history_kind *kind, struct history_reader other);
