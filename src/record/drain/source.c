#include "record/drain/source.h"

#include "base/memory.h"
#include "record/drain/notes.h"
#include "record/drain/samples.h"
#include "record/drain/scout.h"
#include "record/ledger/weights.h"
#include "unwind/known_stacks.h"

#include <sys/param.h>

enum { MAX_SIZE_BITS = 56, BYTES_PER_TURN = 64 << 10 };

void source_init(struct source *source, struct wire_ring *ring, struct image *image,
                 struct requests *requests)
{
    *source = (struct source){.reader.ring = ring,
                              .image = image,
                              .thread = PROFILE_NONE,
                              .replaced = LEDGER_NO_BLOCK,
                              .requests = requests};
    trail_init(&source->trail);
}

void source_free(struct source *source)
{
    VEC_FREE(source->trail.frames);
    for (size_t slot = 0; source->known && slot < KNOWN_SLOTS; slot++)
        VEC_FREE(source->known[slot].trail.frames);
    free(source->known);
    VEC_FREE(source->remapped);
}

static void give_up(struct source *source, struct ledger *ledger)
{
    if (!source->is_damaged) {
        concerns_add(&ledger->concerns, CONCERN_DAMAGED_RING, image_name(source->image), 1);
        ledger->lost_events++;
    }
    source->is_damaged = true;
    ring_discard(&source->reader);
}

void source_refresh(struct source *source, struct ledger *ledger)
{
    if (source->is_damaged || !ring_refresh(&source->reader))
        give_up(source, ledger);
}

static uint64_t event_rank(uint64_t head, uint64_t ticks)
{
    return rank_of(ticks, (uint8_t)head >= WIRE_ALLOCATE);
}

uint64_t source_next_rank(struct source *source, struct ledger *ledger, uint64_t latest)
{
    size_t available;
    const struct wire_event *event = ring_peek(&source->reader, &available);
    uint64_t ticks = event ? READ_ONCE(event->time) : 0;
    if (event && ticks <= latest)
        return event_rank(event->head, ticks);
    if (available)
        give_up(source, ledger);
    return SOURCE_EMPTY;
}

static uint32_t site_in(struct source *source, struct ledger *ledger, enum space space)
{
    return trail_site(&source->trail, &ledger->stacks, source->image, source->thread, space);
}

static void apply_map(struct source *source, struct ledger *ledger, struct mapping mapping,
                      enum mapping_kind kind)
{
    mapping.kind = kind;
    if (kind == MAPPING_ANONYMOUS || kind == MAPPING_FILE)
        mapping.site = site_in(source, ledger, kind == MAPPING_FILE ? SPACE_FILES : SPACE_MAPPED);
    ledger_map(ledger, source->image, mapping);
}

static void apply_mapping(struct source *source, struct ledger *ledger, enum wire_kind kind,
                          struct mapping range)
{
    struct image *image = source->image;
    const struct mapping *origin;
    switch (kind) {
    case WIRE_MAP_ANONYMOUS:
        apply_map(source, ledger, range, MAPPING_ANONYMOUS);
        break;
    case WIRE_MAP_RESERVED:
        apply_map(source, ledger, range, MAPPING_RESERVED);
        break;
    case WIRE_MAP_FILE:
        apply_map(source, ledger, range, MAPPING_FILE);
        break;
    case WIRE_MAP_FOR_ALLOCATOR:
        apply_map(source, ledger, range, MAPPING_ALLOCATOR);
        break;
    case WIRE_PERMIT:
        range.kind = MAPPING_ANONYMOUS;
        range.site = site_in(source, ledger, SPACE_MAPPED);
        ledger_protect(ledger, image, MAPPING_RESERVED, range);
        break;
    case WIRE_FORBID:
        range.kind = MAPPING_RESERVED;
        ledger_protect(ledger, image, MAPPING_ANONYMOUS, range);
        break;
    case WIRE_REMAP_END:
        if (source->remap_origin.end)
            apply_map(source, ledger, range, source->remap_origin.kind);
        break;
    case WIRE_REMAP_FAILED:
        VEC_EACH (piece, source->remapped)
            ledger_map(ledger, image, *piece);
        break;
    default: /* WIRE_UNMAP and WIRE_REMAP_BEGIN */
        origin = mappings_find(&image->mappings, range.start);
        source->remap_origin = origin ? *origin : (struct mapping){0};
        source->remapped.count = 0;
        ledger_unmap(ledger, image, range.start, range.end, &source->remapped);
    }
}

static bool remember(struct source *source, uint64_t slot)
{
    if (slot >= KNOWN_SLOTS || source->trail.depth > KNOWN_MAX_WORDS)
        return false;
    if (!source->known)
        source->known = xcalloc(KNOWN_SLOTS, sizeof *source->known);
    trail_copy(&source->known[slot].trail, &source->trail);
    source->known[slot].valid_for = 0;
    return true;
}

static inline __attribute__((always_inline)) void allocate(struct source *source,
                                                           struct ledger *ledger, uint32_t site,
                                                           uint64_t address, uint64_t size)
{
    if (__builtin_expect(source->replaced != LEDGER_NO_BLOCK, 0)) {
        source->image->tally.sites.items[site].reallocs++;
        source->image->tally.sites.items[site].realloc_bytes += source->replaced;
        source->replaced = LEDGER_NO_BLOCK;
    }
    ledger_allocate(ledger, source->image, site, address, size);
}

static void allocate_in_pool(struct source *source, struct ledger *ledger, uint64_t address,
                             uint64_t size)
{
    enum space space = pool_names_find(&ledger->pool_names, source->pool, NULL);
    pools_allocate(ledger, source->image, source->pool, site_in(source, ledger, space), address,
                   size);
}

static void end_move(struct source *source, struct ledger *ledger, enum wire_kind kind,
                     uint64_t address)
{
    uint64_t size =
        ledger_end_move(ledger, source->image, source->thread, address, kind != WIRE_MOVE_FAILED);
    source->replaced = kind == WIRE_MOVE_REPLACE ? size : LEDGER_NO_BLOCK;
}

/* Each of these returns the event's size, or 0 for junk. */

static inline __attribute__((always_inline)) size_t apply_call(struct source *source,
                                                               struct ledger *ledger, uint64_t head,
                                                               const struct wire_call *call,
                                                               size_t available)
{
    if (available < sizeof *call)
        return 0;
    uint64_t address = head >> 8, size = READ_ONCE(call->size);
    uint32_t shared = READ_ONCE(call->shared), fresh = READ_ONCE(call->fresh);
    size_t bytes = sizeof *call + (size_t)fresh * sizeof *call->frames;
    if (bytes > available || shared > source->trail.depth ||
        (size_t)shared + fresh > UNWIND_MAX_DEPTH + 1)
        return 0;
    trail_update(&source->trail, shared, call->frames, fresh);

    enum wire_kind kind = (uint8_t)head;
    if (kind == WIRE_POOL_ALLOCATE) {
        allocate_in_pool(source, ledger, address, size);
        return bytes;
    }
    /* Only a call that is going to fail asks for that much. */
    if (__builtin_expect(size >> MAX_SIZE_BITS != 0, 0))
        return kind == WIRE_REMAP_BEGIN || kind == WIRE_REMAP_FAILED ? bytes : 0;
    if (kind == WIRE_ALLOCATE)
        allocate(source, ledger, site_in(source, ledger, SPACE_HEAP), address, size);
    else if (kind == WIRE_ALLOCATE_SAMPLED)
        weights_allocate(ledger, source->image, site_in(source, ledger, SPACE_HEAP), address, size);
    else if (kind >= WIRE_SAMPLE)
        samples_apply(source, ledger, kind, address, size);
    else
        apply_mapping(source, ledger, kind,
                      (struct mapping){.start = address, .end = address + size});
    return bytes;
}

static inline __attribute__((always_inline)) size_t
apply_known_call(struct source *source, struct ledger *ledger, uint64_t head,
                 const struct wire_known_call *call, size_t available)
{
    if (available < sizeof *call || !source->known)
        return 0;
    uint64_t size_and_stack = READ_ONCE(call->size_and_stack);
    struct known_trail *known = &source->known[size_and_stack % KNOWN_SLOTS];
    if (__builtin_expect(known->valid_for != source->image->unloads + 1, 0)) {
        if (!known->trail.depth)
            return 0;
        known->site =
            trail_site(&known->trail, &ledger->stacks, source->image, source->thread, SPACE_HEAP);
        known->valid_for = source->image->unloads + 1;
    }
    allocate(source, ledger, known->site, head >> 8, size_and_stack >> 8);
    return sizeof *call;
}

static __attribute__((noinline)) size_t apply_rare(struct source *source, struct ledger *ledger,
                                                   uint64_t head, const struct wire_event *event,
                                                   size_t available)
{
    enum wire_kind kind = (uint8_t)head;
    uint64_t value = head >> 8;
    if (kind >= WIRE_IMAGE)
        return value % 8 == 0 && value <= available - sizeof *event &&
                       notes_apply(source, ledger, kind, event + 1, value)
                   ? sizeof *event + value
                   : 0;
    bool is_sampled = kind == WIRE_ALLOCATE_SAMPLED || kind == WIRE_FREE_SAMPLED;
    if (source->thread == PROFILE_NONE || (is_sampled && !ledger->settings.sample_bytes))
        return 0;
    if (kind >= WIRE_ALLOCATE)
        return apply_call(source, ledger, head, (const struct wire_call *)event, available);
    if (kind == WIRE_REMEMBER)
        return remember(source, value) ? sizeof *event : 0;
    if (kind == WIRE_REPLACE)
        source->replaced = ledger_release(ledger, source->image, value);
    else if (kind == WIRE_FREE_SAMPLED)
        weights_release(ledger, source->image, value);
    else if (kind == WIRE_TEMPORARY)
        source->image->tally.threads.items[source->thread].last_block = value;
    else if (kind == WIRE_MOVE_BEGIN)
        ledger_begin_move(source->image, source->thread, value);
    else if (kind == WIRE_MOVE_END || kind == WIRE_MOVE_REPLACE || kind == WIRE_MOVE_FAILED)
        end_move(source, ledger, kind, value);
    else if (kind == WIRE_UNSAMPLED)
        samples_apply(source, ledger, kind, value, 0);
    else if (!notes_apply_value(source, ledger, kind, value))
        return 0;
    return sizeof *event;
}

void source_apply(struct source *source, struct ledger *ledger, uint64_t limit)
{
    size_t available;
    const uint8_t *first = ring_peek(&source->reader, &available);
    if (!first)
        return;
    const uint8_t *at = first, *end = first + available;
    const uint8_t *last = first + MIN(available - sizeof(struct wire_event), BYTES_PER_TURN);
    uint64_t position = source->reader.position, start = ledger->clock.start_ticks;
    const uint8_t *scouted = scout_is_of_use(source->image)
                                 ? first + MIN(MAX(source->scouted, position) - position, available)
                                 : end;
    do {
        if (at >= scouted) {
            scouted = at + scout_ahead(source, ledger, at, (size_t)(end - at));
            source->scouted = position + (uint64_t)(scouted - first);
        }
        __builtin_prefetch(at + RING_PREFETCH_BYTES);
        const struct wire_event *event = (const struct wire_event *)at;
        uint64_t head = READ_ONCE(event->head), ticks = READ_ONCE(event->time);
        if (ticks > limit >> 1 || event_rank(head, ticks) > limit || head == WIRE_WRAP) {
            if (at == first) /* it changed since it was ranked */
                give_up(source, ledger);
            break;
        }
        /* A late event was concurrent with those before it. */
        ledger->now = ticks > start + ledger->now ? ticks - start : ledger->now;

        size_t size = sizeof *event;
        if ((uint8_t)head == WIRE_FREE) {
            ledger_release(ledger, source->image, head >> 8);
        } else if ((uint8_t)head == WIRE_ALLOCATE_KNOWN) {
            size = apply_known_call(source, ledger, head, (const struct wire_known_call *)at,
                                    (size_t)(end - at));
        } else if ((uint8_t)head == WIRE_ALLOCATE && source->thread != PROFILE_NONE) {
            size =
                apply_call(source, ledger, head, (const struct wire_call *)at, (size_t)(end - at));
        } else {
            size = apply_rare(source, ledger, head, event, (size_t)(end - at));
            last = source->wants_farewell || (uint8_t)head == WIRE_JITDUMP ? at : last;
        }
        if (!size) {
            give_up(source, ledger);
            break;
        }
        at += size;
    } while (at <= last);
    if (!source->is_damaged)
        source->reader.position += (uint64_t)(at - first);
    source->bytes_read += (size_t)(at - first);
    source->image->last_time = ledger->now;
}
