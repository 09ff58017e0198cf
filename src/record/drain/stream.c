#include "record/drain/stream.h"

#include "base/memory.h"
#include "record/drain/lanes.h"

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
    ring_stack_free(&stream->ring_stack);
    for (size_t slot = 0; stream->known && slot < KNOWN_SLOTS; slot++)
        free(stream->known->stacks[slot]);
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

uint64_t stream_next_rank(struct stream *stream, struct ledger *ledger, uint64_t latest)
{
    if (stream->ahead)
        return journal_next_rank(stream->ahead);
    size_t available;
    const struct wire_event *event = ring_peek(&stream->reader, &available);
    uint64_t head = event ? READ_ONCE(event->head) : 0, last_rank = wire_rank(latest, true);
    uint64_t rank = wire_is_stamp((uint8_t)head) ? wire_stamp_rank(head, last_rank) : stream->rank;
    if (event && rank <= last_rank)
        return rank;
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

void stream_forget_sites(struct stream *stream)
{
    if (!stream->known)
        return;
    memset(stream->known->sites, 0xff, sizeof stream->known->sites);
    stream->known->unloads = stream->image->unloads;
}

bool stream_remember(struct stream *stream, uint64_t slot)
{
    if (slot >= KNOWN_SLOTS || stream->ring_stack.depth > KNOWN_MAX_WORDS)
        return false;
    if (!stream->known) {
        stream->known = xcalloc(1, sizeof *stream->known);
        stream_forget_sites(stream);
    }
    uint32_t depth = stream->ring_stack.depth;
    struct remembered_stack **stack = &stream->known->stacks[slot];
    if (!*stack || (*stack)->capacity < depth) {
        *stack = xreallocarray(*stack, 1 + depth, sizeof(uint64_t));
        (*stack)->capacity = depth;
    }
    (*stack)->depth = depth;
    for (uint32_t i = 0; i < depth; i++)
        (*stack)->addresses[i] = stream->ring_stack.frames.items[i + 1].address;
    stream->known->sites[slot] =
        ring_stack_known_site(&stream->ring_stack, stream->thread, SPACE_HEAP);
    return true;
}

static uint32_t find_remembered_site(struct stream *stream, struct ledger *ledger,
                                     const struct remembered_stack *remembered)
{
    struct ring_stack stack;
    ring_stack_init(&stack);
    ring_stack_update(&stack, 0, remembered->addresses, remembered->depth);
    uint32_t site =
        ring_stack_site(&stack, &ledger->stacks, stream->image, stream->thread, SPACE_HEAP);
    ring_stack_free(&stack);
    return site;
}

static void allocate(struct stream *stream, struct ledger *ledger, uint32_t site, uint64_t address,
                     uint64_t size)
{
    stream_count_realloc(stream, &stream->image->tally.sites.items[site], size);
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

static size_t apply_call(struct stream *stream, struct ledger *ledger, uint64_t head,
                         const struct wire_call *call, size_t available)
{
    size_t bytes = stream_read_stack(stream, call, available);
    if (!bytes)
        return 0;
    uint64_t address = head >> 8, size = READ_ONCE(call->size);
    enum wire_kind kind = (uint8_t)head;
    if (kind == WIRE_POOL_ALLOCATE) {
        allocate_in_pool(stream, ledger, address, size);
        return bytes;
    }
    /* Only a call that is going to fail asks for that much. */
    if (size >> MAX_SIZE_BITS)
        return kind == WIRE_REMAP_BEGIN || kind == WIRE_REMAP_FAILED ? bytes : 0;
    if (kind == WIRE_ALLOCATE)
        allocate(stream, ledger, site_in(stream, ledger, SPACE_HEAP), address, size);
    else if (kind == WIRE_ALLOCATE_SAMPLED)
        weights_allocate(ledger, stream->image, site_in(stream, ledger, SPACE_HEAP), address, size);
    else if (kind == WIRE_FREE_WITHIN)
        ledger_release_within(ledger, stream->image, address, size);
    else if (kind == WIRE_LOCK_HOLDER)
        samples_pass_holder_on(stream, ledger, address, (uint32_t)size);
    else if (kind >= WIRE_SAMPLE)
        samples_apply(stream, ledger, kind, address, size);
    else if (kind != WIRE_FRAMES)
        apply_mapping(stream, ledger, kind,
                      (struct mapping){.start = address, .end = address + size});
    return bytes;
}

static size_t apply_known_call(struct stream *stream, struct ledger *ledger, uint64_t head,
                               const struct wire_known_call *call, size_t available)
{
    if (available < sizeof *call || !stream->known)
        return 0;
    uint64_t size_and_stack = READ_ONCE(call->size_and_stack);
    uint32_t slot = size_and_stack % KNOWN_SLOTS;
    if (!stream->known->stacks[slot])
        return 0;
    stream->known->sites[slot] = find_remembered_site(stream, ledger, stream->known->stacks[slot]);
    allocate(stream, ledger, stream->known->sites[slot], head >> 8,
             size_and_stack >> WIRE_KNOWN_BITS);
    return sizeof *call;
}

static size_t apply_event(struct stream *stream, struct ledger *ledger, uint64_t head,
                          const struct wire_event *event, size_t available)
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
    if (kind == WIRE_ALLOCATE_KNOWN)
        return apply_known_call(stream, ledger, head, (const struct wire_known_call *)event,
                                available);
    if (kind >= WIRE_ALLOCATE)
        return apply_call(stream, ledger, head, (const struct wire_call *)event, available);
    if (kind == WIRE_FREE)
        ledger_release(ledger, stream->image, value);
    else if (kind == WIRE_REPLACE)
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

void stream_take_digest(struct stream *stream, struct digest *digest)
{
    struct image *image = stream->image;
    image->unknown_frees += digest->unknown_frees;
    digest->unknown_frees = 0;
    image->last_time = MAX(image->last_time, stream->time);
    stream->has_used_heap |= digest->journal.changes.count > 0;
}

void stream_settle(struct stream *stream, struct ledger *ledger, uint64_t limit)
{
    struct journal *journal = stream->ahead;
    journal_settle(journal, ledger, limit);
    stream->ahead = journal->image ? journal : NULL;
}

/* Takes the next stamp or event by itself. False if the turn must end there. */
static bool apply_next(struct stream *stream, struct ledger *ledger, struct lanes *lanes,
                       uint64_t limit)
{
    size_t available, size = sizeof(struct wire_event);
    const struct wire_event *event = ring_peek(&stream->reader, &available);
    if (!event)
        return false;
    uint64_t head = READ_ONCE(event->head);
    enum wire_kind kind = (uint8_t)head;
    if (wire_is_stamp(kind)) {
        uint64_t rank = wire_stamp_rank(head, limit), start = ledger->clock.start_ticks;
        if (rank > limit)
            return false;
        stream->rank = rank;
        stream->unused_stamp = kind;
        stream->time = rank >> 1 > start + stream->time ? (rank >> 1) - start : stream->time;
    } else {
        if (ledger->open_journals &&
            (wire_is_barrier(kind) || kind == WIRE_POOL_FREE || kind == WIRE_POOL_RESET)) {
            /* What the lanes have left is concurrent with it, and must keep its own order. */
            stream->rank = MAX(stream->rank, lanes_last_rank(lanes));
            if (stream->rank > limit)
                return false;
            lanes_settle_all(lanes);
        }
        ledger->now = MAX(ledger->now, stream->time);
        stream->unused_stamp = 0;
        size = apply_event(stream, ledger, head, event, available);
        stream->image->last_time = MAX(stream->image->last_time, ledger->now);
    }
    if (size)
        stream_advance(stream, size);
    else
        give_up(stream, ledger);
    return size && !stream->wants_last_reading && kind != WIRE_JITDUMP;
}

static enum digest_end digest_alone(struct stream *stream, struct ledger *ledger,
                                    struct digest *digest, uint64_t limit)
{
    if (stream->thread == PROFILE_NONE)
        return DIGEST_REFUSED;
    digest_begin(digest, stream, ledger);
    enum digest_end end = digest_events(digest, stream, ledger, limit);
    stream_take_digest(stream, digest);
    ledger->now = MAX(ledger->now, stream->time);
    journal_settle(&digest->journal, ledger, UINT64_MAX);
    return end;
}

/* A lane may have passed the stamp of an event that it then refused. */
static bool has_passed_limit(struct stream *stream, uint64_t limit)
{
    size_t available;
    const struct wire_event *event =
        stream->rank > limit ? ring_peek(&stream->reader, &available) : NULL;
    return event && !wire_is_stamp((uint8_t)READ_ONCE(event->head));
}

void stream_apply(struct stream *stream, struct ledger *ledger, struct digest *digest,
                  struct lanes *lanes, uint64_t limit)
{
    if (stream->ahead) {
        stream_settle(stream, ledger, limit);
        return;
    }
    if (has_passed_limit(stream, limit))
        return;
    for (size_t last = stream->bytes_read + BYTES_PER_TURN; stream->bytes_read < last;) {
        enum digest_end end = digest_alone(stream, ledger, digest, limit);
        if (end == DIGEST_DONE ||
            (end == DIGEST_REFUSED && !apply_next(stream, ledger, lanes, limit)))
            return;
    }
}
