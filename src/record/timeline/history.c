#include "record/timeline/history.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    MAX_ENTRY_BYTES = 10 * (1 + HISTORY_MAX_VALUES),
    SHORT_BYTES = 256,    /* most histories stay below this, and get less room to spare */
    UNTHINNED_BYTES = 64, /* so short that thinning would gain nothing */
};

/* An entry is its stamp and its values, each a signed LEB128 number. */
struct history {
    uint32_t size, capacity, count;
    uint8_t bytes[];
};

static uint8_t *pack_number(uint8_t *at, int64_t number)
{
    for (; number < -0x40 || number >= 0x40; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)(number & 0x7f);
    return at;
}

static struct cursor cursor_of(const struct history *history)
{
    return history ? (struct cursor){history->bytes, history->bytes + history->size, false}
                   : (struct cursor){0};
}

static void thin(struct history *history, const struct history_kind *kind)
{
    struct cursor cursor = cursor_of(history);
    uint8_t *last = history->bytes, *end = last;
    history->count = 0;
    for (uint64_t last_cell = UINT64_MAX; cursor.at < cursor.end;) {
        const uint8_t *entry = cursor.at;
        uint64_t cell = kind->cell_of(kind->context, (uint64_t)cursor_sleb128(&cursor));
        for (unsigned left = kind->value_count; left;)
            left -= *cursor.at++ < 0x80;
        history->count += cell != last_cell;
        last = cell == last_cell ? last : end;
        end = (uint8_t *)memmove(last, entry, (size_t)(cursor.at - entry)) + (cursor.at - entry);
        last_cell = cell;
    }
    history->size = (uint32_t)(end - history->bytes);
}

static struct history *make_room(struct history *history, const struct history_kind *kind,
                                 size_t wanted)
{
    if (history && history->size > UNTHINNED_BYTES)
        thin(history, kind);
    uint32_t size = history ? history->size : 0, count = history ? history->count : 0;
    size_t capacity = size + wanted + (size + wanted) / (size < SHORT_BYTES ? 4 : 2);
    if (history && capacity <= history->capacity)
        return history;
    /* glibc's blocks have 8 bytes more than a multiple of 16. */
    capacity = ((sizeof *history + capacity + 7) & ~(size_t)15) + 8 - sizeof *history;
    history = xreallocarray(history, 1, sizeof *history + capacity);
    *history = (struct history){size, (uint32_t)capacity, count};
    return history;
}

void history_add(struct history **history, const struct history_kind *kind,
                 const struct history_entry *entry)
{
    uint8_t packed[MAX_ENTRY_BYTES], *end = pack_number(packed, (int64_t)entry->stamp);
    for (unsigned i = 0; i < kind->value_count; i++)
        end = pack_number(end, entry->values[i]);
    size_t size = (size_t)(end - packed);
    if (!*history || (*history)->size + size > (*history)->capacity)
        *history = make_room(*history, kind, size);
    memcpy((*history)->bytes + (*history)->size, packed, size);
    (*history)->size += (uint32_t)size;
    (*history)->count++;
}

size_t history_count(const struct history *history)
{
    return 1 + (history ? history->count : 0);
}

struct history_reader history_open(const struct history *history, unsigned value_count,
                                   const struct history_entry *present)
{
    return (struct history_reader){cursor_of(history), value_count, present};
}

bool history_next(struct history_reader *reader, struct history_entry *entry)
{
    if (reader->packed.at != reader->packed.end) {
        *entry = (struct history_entry){.stamp = (uint64_t)cursor_sleb128(&reader->packed)};
        for (unsigned i = 0; i < reader->value_count; i++)
            entry->values[i] = cursor_sleb128(&reader->packed);
        return true;
    }
    if (!reader->present)
        return false;
    *entry = *reader->present;
    reader->present = NULL;
    return true;
}

/* One of two histories that are being merged. */
struct strand {
    struct history_reader reader;
    struct history_entry taken, next;
    bool has_next;
};

static struct strand strand_of(struct history_reader reader)
{
    struct strand strand = {.reader = reader};
    strand.has_next = history_next(&strand.reader, &strand.next);
    return strand;
}

/* Adds the strand's next change to the present entry. */
static void take_change(struct history **sum, struct history_entry *present,
                        const struct history_kind *kind, struct strand *strand)
{
    if (present->stamp && present->stamp != strand->next.stamp)
        history_add(sum, kind, present);
    present->stamp = strand->next.stamp;
    for (unsigned i = 0; i < kind->value_count; i++)
        present->values[i] =
            (int64_t)((uint64_t)present->values[i] + (uint64_t)strand->next.values[i] -
                      (uint64_t)strand->taken.values[i]);
    strand->taken = strand->next;
    strand->has_next = history_next(&strand->reader, &strand->next);
}

void history_merge(struct history **sum, struct history_entry *present,
                   const struct history_kind *kind, struct history_reader other)
{
    struct strand theirs = strand_of(other), ours = {0};
    struct history *old = NULL;
    struct history_entry old_present = *present;
    if (theirs.next.stamp < present->stamp) { /* they overlap, so start again */
        old = *sum;
        ours = strand_of(history_open(old, kind->value_count, &old_present));
        *sum = NULL;
        *present = (struct history_entry){0};
    }
    while (ours.has_next || theirs.has_next) {
        bool is_ours = !theirs.has_next || (ours.has_next && ours.next.stamp < theirs.next.stamp);
        take_change(sum, present, kind, is_ours ? &ours : &theirs);
    }
    free(old);
}
