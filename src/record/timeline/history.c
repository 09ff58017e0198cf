#include "record/timeline/history.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    MAX_ENTRY_BYTES = sizeof(history_lengths) + sizeof(struct history_entry),
    UNTHINNED_BYTES = 128, /* so short that thinning would gain nothing */
};

struct history {
    uint32_t size, capacity, count;
    uint8_t bytes[];
};

/* Writes 8 bytes, and returns how many of them count. */
static inline unsigned pack_number(uint8_t *at, int64_t number)
{
    uint64_t word = htole64((uint64_t)number);
    memcpy(at, &word, sizeof word);
    uint64_t with_sign = (uint64_t)(number ^ number >> 63) << 1;
    return (unsigned)(63 ^ __builtin_clzll(with_sign | 1)) / 8 + (number != 0);
}

static size_t entry_bytes(history_lengths lengths)
{
    uint32_t pairs = (lengths & 0x0f0f0f0f) + (lengths >> 4 & 0x0f0f0f0f);
    return sizeof lengths + (pairs * 0x01010101 >> 24);
}

static void thin(struct history *history, const struct history_kind *kind)
{
    uint8_t *last = history->bytes, *end = last;
    uint64_t last_cell = UINT64_MAX;
    history->count = 0;
    for (const uint8_t *entry = history->bytes; entry < history->bytes + history->size;) {
        history_lengths lengths;
        memcpy(&lengths, entry, sizeof lengths);
        size_t size = entry_bytes(lengths);
        const uint8_t *stamp = entry + sizeof lengths;
        uint64_t cell =
            kind->cell_of(kind->context, (uint64_t)history_take_number(&stamp, &lengths));
        history->count += cell != last_cell;
        last = cell == last_cell ? last : end;
        if (last != entry)
            memmove(last, entry, size);
        end = last + size;
        entry += size;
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
    size_t capacity = size + wanted + size / 2;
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
    uint8_t packed[MAX_ENTRY_BYTES];
    history_lengths lengths = pack_number(packed + sizeof lengths, (int64_t)entry->stamp);
    size_t size = sizeof lengths + lengths;
    for (unsigned i = 0; i < kind->value_count; i++) {
        unsigned length = pack_number(packed + size, entry->values[i]);
        lengths |= length << 4 * (i + 1);
        size += length;
    }
    memcpy(packed, &lengths, sizeof lengths);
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

struct history_reader history_open(const struct history *history,
                                   const struct history_entry *present)
{
    return history
               ? (struct history_reader){history->bytes, history->bytes + history->size, present}
               : (struct history_reader){.present = present};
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
        ours = strand_of(history_open(old, &old_present));
        *sum = NULL;
        *present = (struct history_entry){0};
    }
    while (ours.has_next || theirs.has_next) {
        bool is_ours = !theirs.has_next || (ours.has_next && ours.next.stamp < theirs.next.stamp);
        take_change(sum, present, kind, is_ours ? &ours : &theirs);
    }
    free(old);
}
