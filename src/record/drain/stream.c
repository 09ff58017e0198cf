#include "record/drain/stream.h"

#include "base/memory.h"
#include "record/heap/ledger.h"
#include "unwind/known_stacks.h"

#include <sys/param.h>

enum { MAX_SIZE_BITS = 56, BYTES_PER_TURN = 64 << 10 };

void stream_init(struct stream *stream, struct wire_ring *ring, struct image *image,
                 struct requests *requests)
{
    *stream = (struct stream){.reader.ring = ring,
                              .image = image,
                              .thread = PROFILE_NONE,
                              .replaced = LEDGER_NO_BLOCK,
                              .requests = requests};
    ring_stack_init(&stream->ring_stack);
}

void stream_free(struct stream *stream)
{
    VEC_FREE(stream->ring_stack.frames);
    for (size_t slot = 0; stream->known && slot < KNOWN_SLOTS; slot++)
        VEC_FREE(stream->known[slot].ring_stack.frames);
    free(stream->known);
    VEC_FREE(stream->remapped);
}

static void give_up(struct stream *stream, struct ledger *ledger)
{
    if (!stream->is_damaged && !headroom_is_short) { /* or its buffer could not be mapped */
        pending_notes_add(&ledger->notes, REASON_DAMAGED_RING, image_name(stream->image), 1);
        ledger->lost_events++;
    }
    stream->is_damaged = true;
    ring_discard(&stream->reader);
}

void stream_refresh(struct stream *stream, struct ledger *ledger)
{
    if (stream->is_damaged || !ring_refresh(&stream->reader))
        give_up(stream, ledger);
}

static uint64_t event_rank(uint64_t head, uint64_t ticks)
{
    return rank_of(ticks, (uint8_t)head >= WIRE_ALLOCATE);
}

uint64_t stream_next_rank(struct stream *stream, struct ledger *ledger, uint64_t latest)
{
    size_t available;
    const struct wire_event *event = ring_peek(&stream->reader, &available);
    uint64_t ticks = event ? READ_ONCE(event->time) : 0;
    if (event && ticks <= latest)
        return event_rank(event->head, ticks);
    if (available)
        give_up(stream, ledger);
    return STREAM_EMPTY;
}

static uint32_t site_in(struct stream *stream, struct ledger *ledger, enum space space)
{
    return ring_stack_site(&stream->ring_stack, &ledger->stacks, stream->image, stream->thread,
                           space);
}

static void apply_map(struct stream *stream, struct ledger *ledger, struct mapping mapping,
                      enum mapping_kind kind)
{
    mapping.kind = kind;
    if (kind == MAPPING_ANONYMOUS || kind == MAPPING_FILE)
        mapping.site = site_in(stream, ledger, kind == MAPPING_FILE ? SPACE_FILES : SPACE_MAPPED);
    ledger_map(ledger, stream->image, mapping);
}

static void apply_mapping(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                          struct mapping range)
{
    struct image *image = stream->image;
    const struct mapping *origin;
    switch (kind) {
    case WIRE_MAP_ANONYMOUS:
        apply_map(stream, ledger, range, MAPPING_ANONYMOUS);
        break;
    case WIRE_MAP_RESERVED:
        apply_map(stream, ledger, range, MAPPING_RESERVED);
        break;
    case WIRE_MAP_FILE:
        apply_map(stream, ledger, range, MAPPING_FILE);
        break;
    case WIRE_MAP_FOR_ALLOCATOR:
        apply_map(stream, ledger, range, MAPPING_ALLOCATOR);
        break;
    case WIRE_PERMIT:
        range.kind = MAPPING_ANONYMOUS;
        range.site = site_in(stream, ledger, SPACE_MAPPED);
        ledger_protect(ledger, image, MAPPING_RESERVED, range);
        break;
    case WIRE_FORBID:
        range.kind = MAPPING_RESERVED;
        ledger_protect(ledger, image, MAPPING_ANONYMOUS, range);
        break;
    case WIRE_REMAP_END:
        if (stream->remap_origin.end)
            apply_map(stream, ledger, range, stream->remap_origin.kind);
        break;
    case WIRE_REMAP_FAILED:
        VEC_EACH (piece, stream->remapped)
            ledger_map(ledger, image, *piece);
        break;
    default: /* WIRE_UNMAP and WIRE_REMAP_BEGIN */
        origin = mappings_find(&image->mappings, range.start);
        stream->remap_origin = origin ? *origin : (struct mapping){0};
        stream->remapped.count = 0;
        ledger_unmap(ledger, image, range.start, range.end, &stream->remapped);
    }
}

static bool remember(struct stream *stream, uint64_t slot)
{
    if (slot >= KNOWN_SLOTS || stream->ring_stack.depth > KNOWN_MAX_WORDS)
        return false;
    if (!stream->known)
        stream->known = xcalloc(KNOWN_SLOTS, sizeof *stream->known);
    ring_stack_copy(&stream->known[slot].ring_stack, &stream->ring_stack);
    stream->known[slot].valid_for = 0;
    return true;
}

static inline __attribute__((always_inline)) void allocate(struct stream *stream,
                                                           struct ledger *ledger, uint32_t site,
                                                           uint64_t address, uint64_t size)
{
    if (__builtin_expect(stream->replaced != LEDGER_NO_BLOCK, 0)) {
        struct site_extras *extras = site_extras(&stream->image->tally.sites.items[site]);
        extras->reallocs++;
        extras->realloc_bytes += stream->replaced;
        stream->replaced = LEDGER_NO_BLOCK;
    }
    ledger_allocate(ledger, stream->image, site, address, size);
}

static void allocate_in_pool(struct stream *stream, struct ledger *ledger, uint64_t address,
                             uint64_t size)
{
    enum space space = pool_names_find(&ledger->pool_names, stream->pool, NULL);
    pools_allocate(ledger, stream->image, stream->pool, site_in(stream, ledger, space), address,
                   size);
}

static void end_move(struct stream *stream, struct ledger *ledger, enum wire_kind kind,
                     uint64_t address)
{
    uint64_t size =
        ledger_end_move(ledger, stream->image, stream->thread, address, kind != WIRE_MOVE_FAILED);
    stream->replaced = kind == WIRE_MOVE_REPLACE ? size : LEDGER_NO_BLOCK;
}

/* Each of these returns the event's size, or 0 for junk. */

static inline __attribute__((always_inline)) size_t apply_call(struct stream *stream,
                                                               struct ledger *ledger, uint64_t head,
                                                               const struct wire_call *call,
                                                               size_t available)
{
    if (available < sizeof *call)
        return 0;
    uint64_t address = head >> 8, size = READ_ONCE(call->size);
    uint32_t shared = READ_ONCE(call->shared), fresh = READ_ONCE(call->fresh);
    size_t bytes = sizeof *call + (size_t)fresh * sizeof *call->frames;
    if (bytes > available || shared > stream->ring_stack.depth ||
        (size_t)shared + fresh > UNWIND_MAX_DEPTH + 1)
        return 0;
    ring_stack_update(&stream->ring_stack, shared, call->frames, fresh);

    enum wire_kind kind = (uint8_t)head;
    if (kind == WIRE_POOL_ALLOCATE) {
        allocate_in_pool(stream, ledger, address, size);
        return bytes;
    }
    /* Only a call that is going to fail asks for that much. */
    if (__builtin_expect(size >> MAX_SIZE_BITS != 0, 0))
        return kind == WIRE_REMAP_BEGIN || kind == WIRE_REMAP_FAILED ? bytes : 0;
    if (kind == WIRE_ALLOCATE)
        allocate(stream, ledger, site_in(stream, ledger, SPACE_HEAP), address, size);
    else if (kind == WIRE_ALLOCATE_SAMPLED)
        weights_allocate(ledger, stream->image, site_in(stream, ledger, SPACE_HEAP), address, size);
    else if (kind == WIRE_FREE_WITHIN)
        ledger_release_within(ledger, stream->image, address, size);
    else if (kind >= WIRE_SAMPLE)
        samples_apply(stream, ledger, kind, address, size);
    else if (kind != WIRE_FRAMES)
        apply_mapping(stream, ledger, kind,
                      (struct mapping){.start = address, .end = address + size});
    return bytes;
}

static inline __attribute__((always_inline)) size_t
apply_known_call(struct stream *stream, struct ledger *ledger, uint64_t head,
                 const struct wire_known_call *call, size_t available)
{
    if (available < sizeof *call || !stream->known)
        return 0;
    uint64_t size_and_stack = READ_ONCE(call->size_and_stack);
    struct known_stack_copy *known = &stream->known[size_and_stack % KNOWN_SLOTS];
    if (__builtin_expect(known->valid_for != stream->image->unloads + 1, 0)) {
        if (!known->ring_stack.depth)
            return 0;
        known->site = ring_stack_site(&known->ring_stack, &ledger->stacks, stream->image,
                                      stream->thread, SPACE_HEAP);
        known->valid_for = stream->image->unloads + 1;
    }
    allocate(stream, ledger, known->site, head >> 8, size_and_stack >> 8);
    return sizeof *call;
}

static __attribute__((noinline)) size_t apply_rare(struct stream *stream, struct ledger *ledger,
                                                   uint64_t head, const struct wire_event *event,
                                                   size_t available)
{
    enum wire_kind kind = (uint8_t)head;
    uint64_t value = head >> 8;
    if (kind >= WIRE_IMAGE)
        return value % 8 == 0 && value <= available - sizeof *event &&
                       metadata_apply(stream, ledger, kind, event + 1, value)
                   ? sizeof *event + value
                   : 0;
    bool is_sampled = kind == WIRE_ALLOCATE_SAMPLED || kind == WIRE_FREE_SAMPLED;
    if (stream->thread == PROFILE_NONE || (is_sampled && !ledger->settings.sample_bytes))
        return 0;
    if (kind >= WIRE_ALLOCATE)
        return apply_call(stream, ledger, head, (const struct wire_call *)event, available);
    if (kind == WIRE_REMEMBER)
        return remember(stream, value) ? sizeof *event : 0;
    if (kind == WIRE_REPLACE)
        stream->replaced = ledger_release(ledger, stream->image, value);
    else if (kind == WIRE_FREE_SAMPLED)
        weights_release(ledger, stream->image, value);
    else if (kind == WIRE_TEMPORARY)
        stream->image->tally.threads.items[stream->thread].last_block = value;
    else if (kind == WIRE_MOVE_BEGIN)
        ledger_begin_move(stream->image, stream->thread, value);
    else if (kind == WIRE_MOVE_END || kind == WIRE_MOVE_REPLACE || kind == WIRE_MOVE_FAILED)
        end_move(stream, ledger, kind, value);
    else if (kind == WIRE_UNSAMPLED)
        samples_apply(stream, ledger, kind, value, 0);
    else if (!metadata_apply_value(stream, ledger, kind, value))
        return 0;
    return sizeof *event;
}

void stream_apply(struct stream *stream, struct ledger *ledger, uint64_t limit)
{
    size_t available;
    const uint8_t *first = ring_peek(&stream->reader, &available);
    if (!first)
        return;
    const uint8_t *at = first, *end = first + available;
    const uint8_t *last = first + MIN(available - sizeof(struct wire_event), BYTES_PER_TURN);
    uint64_t position = stream->reader.position, start = ledger->clock.start_ticks;
    const uint8_t *prefetched =
        prefetch_pays_off(stream->image)
            ? first + MIN(MAX(stream->prefetched, position) - position, available)
            : end;
    do {
        if (at >= prefetched) {
            prefetched = at + prefetch_events(stream, ledger, at, (size_t)(end - at));
            stream->prefetched = position + (uint64_t)(prefetched - first);
        }
        __builtin_prefetch(at + RING_PREFETCH_BYTES);
        const struct wire_event *event = (const struct wire_event *)at;
        uint64_t head = READ_ONCE(event->head), ticks = READ_ONCE(event->time);
        if (ticks > limit >> 1 || event_rank(head, ticks) > limit || (uint8_t)head == WIRE_WRAP) {
            if (at == first) /* it changed since it was ranked */
                give_up(stream, ledger);
            break;
        }
        /* A late event was concurrent with those before it. */
        ledger->now = ticks > start + ledger->now ? ticks - start : ledger->now;

        size_t size = sizeof *event;
        if ((uint8_t)head == WIRE_FREE) {
            ledger_release(ledger, stream->image, head >> 8);
        } else if ((uint8_t)head == WIRE_ALLOCATE_KNOWN) {
            size = apply_known_call(stream, ledger, head, (const struct wire_known_call *)at,
                                    (size_t)(end - at));
        } else if ((uint8_t)head == WIRE_ALLOCATE && stream->thread != PROFILE_NONE) {
            size =
                apply_call(stream, ledger, head, (const struct wire_call *)at, (size_t)(end - at));
        } else {
            size = apply_rare(stream, ledger, head, event, (size_t)(end - at));
            last = stream->wants_last_reading || (uint8_t)head == WIRE_JITDUMP ? at : last;
        }
        if (!size) {
            give_up(stream, ledger);
            break;
        }
        at += size;
    } while (at <= last);
    if (!stream->is_damaged)
        stream->reader.position += (uint64_t)(at - first);
    stream->bytes_read += (size_t)(at - first);
    stream->image->last_time = ledger->now;
}
