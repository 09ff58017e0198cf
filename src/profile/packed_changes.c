#include "profile/packed_changes.h"

#include "base/memory.h"
#include "profile/parts.h"

struct packed_changes *packed_changes_new(struct profile *profile)
{
    struct packed_changes *changes = profile->packed_changes = xmalloc(sizeof *changes);
    *changes = (struct packed_changes){.rows = packed_new(0, true), .points = packed_new(0, true)};
    return changes;
}

static struct packed_history empty_history(string_id column, enum profile_history history)
{
    return (struct packed_history){column, history, packed_new(0, true),
                                   .gaps = packed_new(0, false)};
}

static void free_history(const struct packed_history *history)
{
    free(history->amounts.start);
    free(history->gaps.start);
}

void packed_changes_free(struct packed_changes *changes)
{
    if (!changes)
        return;
    VEC_EACH (history, changes->histories) {
        free_history(*history);
        free(*history);
    }
    VEC_FREE(changes->histories);
    free(changes->rows.start);
    free(changes->points.start);
    free(changes);
}

struct packed_history *packed_history_new(struct profile *profile, const char *column,
                                          enum profile_history history)
{
    const struct profile_column *found = profile_find_column(profile, column);
    if (!found)
        return NULL;
    struct packed_history *added = xmalloc(sizeof *added);
    *added = empty_history(found->name, history);
    VEC_PUSH(profile->packed_changes->histories, added);
    return added;
}

struct packed_history *packed_history_find(const struct packed_changes *changes, string_id column)
{
    VEC_EACH (history, changes->histories)
        if ((*history)->column == column && (*history)->magnitude <= INT64_MAX)
            return *history;
    return NULL;
}

static struct numbers numbers_of(const struct packed *packed)
{
    return (struct numbers){packed->start + PACKED_NUMBER_BYTES, .is_zigzag = packed->is_zigzag};
}

struct change_reader {
    struct numbers rows, points;
    struct profile_change change;
};

static struct change_reader open_changes(const struct packed_changes *changes)
{
    return (struct change_reader){numbers_of(&changes->rows), numbers_of(&changes->points), {0}};
}

static inline struct profile_change next_change(struct change_reader *reader)
{
    reader->change.row += (uint32_t)numbers_next(&reader->rows);
    reader->change.point += (uint32_t)numbers_next(&reader->points);
    return reader->change;
}

void packed_history_revise(const struct profile *profile, const struct profile_column *column,
                           int64_t (*revise)(void *context, struct profile_change change,
                                             int64_t amount),
                           void *context)
{
    const struct packed_changes *changes = profile->packed_changes;
    struct packed_history *history =
        changes && column ? packed_history_find(changes, column->name) : NULL;
    if (!history)
        return;
    struct packed_history revised = empty_history(history->column, history->history);
    struct change_reader reader = open_changes(changes);
    struct numbers amounts = numbers_of(&history->amounts), gaps = numbers_of(&history->gaps);
    for (size_t index = 0; index < history->next; index++) {
        for (uint64_t gap = numbers_next(&gaps); gap--; index++)
            next_change(&reader);
        packed_history_add(&revised, index,
                           revise(context, next_change(&reader), (int64_t)numbers_next(&amounts)));
    }
    free_history(history);
    *history = revised;
}

static void unpack_history(struct profile *profile, const struct packed_history *history)
{
    int64_t *values =
        profile_add_history(profile, profile_text(profile, history->column), history->history);
    struct numbers amounts = numbers_of(&history->amounts), gaps = numbers_of(&history->gaps);
    for (size_t index = 0; index < history->next; index++) {
        index += numbers_next(&gaps);
        values[index] = (int64_t)numbers_next(&amounts);
    }
}

void profile_expand_changes(struct profile *profile, enum profile_extent extent)
{
    struct packed_changes *changes = profile->packed_changes;
    if (!changes)
        return;
    struct change_reader reader = open_changes(changes);
    VEC_RESERVE(profile->changes, changes->count);
    for (size_t i = profile->changes.count; i < changes->count; i++)
        profile->changes.items[i] = next_change(&reader);
    profile->changes.count = changes->count;
    VEC_EACH (column, profile->columns) {
        const struct packed_history *history = packed_history_find(changes, column->name);
        if (history && !column->history &&
            profile_extent_has_history(extent, profile_text(profile, column->name)))
            unpack_history(profile, history);
    }
}

void profile_unpack_changes(struct profile *profile, enum profile_extent extent)
{
    struct packed_changes *changes = profile->packed_changes;
    if (!changes)
        return;
    for (size_t i = changes->histories.count; i--;) {
        struct packed_history *history = changes->histories.items[i];
        if (!profile_extent_has_history(extent, profile_text(profile, history->column))) {
            VEC_SWAP_REMOVE(changes->histories, i);
            free_history(history);
            free(history);
        }
    }
    profile_expand_changes(profile, extent);
    packed_changes_free(changes);
    profile->packed_changes = NULL;
}
