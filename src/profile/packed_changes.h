/* A profile's changes as its file stores them, in a fifth of the memory. A recording has millions,
 * and most of its profiles are only written. Until they are unpacked, a profile that has these
 * looks like one without histories to all but profile_write. */
#pragma once

#include "profile/file.h"
#include "profile/packed.h"

/* One column's amounts that are not 0. */
struct packed_history {
    string_id column;
    enum profile_history history;
    struct packed amounts, gaps;
    size_t next;           /* the index of the change after that of the last amount */
    __uint128_t magnitude; /* of all amounts, without their signs */
};

struct packed_changes {
    size_t count;
    struct profile_change last;
    struct packed rows, points;
    VEC(struct packed_history *) histories;
};

/* Gives them to a profile that has no changes. */
struct packed_changes *packed_changes_new(struct profile *profile);
void packed_changes_free(struct packed_changes *changes);

/* NULL if the profile has no such column. The history lasts as long as the changes. */
struct packed_history *packed_history_new(struct profile *profile, const char *column,
                                          enum profile_history history);

/* In order of row, and then of point. */
static inline void packed_changes_add(struct packed_changes *changes, struct profile_change change)
{
    packed_append(&changes->rows, (uint64_t)change.row - changes->last.row);
    packed_append(&changes->points, (uint64_t)change.point - changes->last.point);
    changes->last = change;
    changes->count++;
}

/* Sets the amount of the change with that index, which is later than the history's last. */
static inline void packed_history_add(struct packed_history *history, size_t index, int64_t amount)
{
    if (!amount)
        return;
    packed_append(&history->amounts, (uint64_t)amount);
    packed_append(&history->gaps, index - history->next);
    history->next = index + 1;
    history->magnitude += amount < 0 ? -(uint64_t)amount : (uint64_t)amount;
}

/* NULL if the column has none, or one whose sums would not fit in a profile. */
struct packed_history *packed_history_find(const struct packed_changes *changes, string_id column);

/* Replaces each of a column's amounts that is not 0 by what `revise` makes of it. The column may be
 * NULL, and need not have a history. */
void packed_history_revise(const struct profile *profile, const struct profile_column *column,
                           int64_t (*revise)(void *context, struct profile_change change,
                                             int64_t amount),
                           void *context);

/* From here on, the memory that saving them takes matters more than the time. */
enum { MANY_CHANGES = 1 << 20 };

/* The profile keeps its packed changes too, and another thread may be writing it meanwhile. */
void profile_expand_changes(struct profile *profile, enum profile_extent extent);

/* Makes it an ordinary profile, without the histories that lie outside the extent. */
void profile_unpack_changes(struct profile *profile, enum profile_extent extent);
