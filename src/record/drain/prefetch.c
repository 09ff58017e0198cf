/* Looks a few events ahead in a ring and fetches what they will touch. In a large ledger an event
 * misses the cache several times, each miss waiting for the last; here those of many events
 * overlap. It changes nothing, so junk in the ring costs only time. */
#include "record/drain/stream.h"

#include <sys/param.h>

enum { EVENTS_AHEAD = 48, KEPT_HASHES = 256, CACHE_LINE = 64 };

/* What is on its way into the cache, and leads to more. */
struct leads {
    size_t key_count, slot_count;
    uint64_t keys[EVENTS_AHEAD]; /* of stacks */
    const bucket *slots[EVENTS_AHEAD];
};

/* The hashes of a ring's stack further on: the ring's own up to `unchanged`, and these beyond. */
struct future_stack {
    const struct ring_stack *ring_stack;
    uint32_t unchanged;
    uint64_t hashes[KEPT_HASHES]; /* by depth, wrapping round; a wrong one only wastes a fetch */
};

static uint64_t follow(struct future_stack *future, uint32_t shared, const uint64_t *addresses,
                       uint32_t fresh)
{
    future->unchanged = MIN(shared, future->unchanged);
    uint64_t hash = shared == future->unchanged ? future->ring_stack->frames.items[shared].hash
                                                : future->hashes[shared % KEPT_HASHES];
    for (uint32_t i = 0; i < fresh; i++)
        future->hashes[(shared + 1 + i) % KEPT_HASHES] = hash = ring_stack_hash(hash, addresses[i]);
    return hash;
}

static size_t read_events(struct leads *leads, const struct stream *stream,
                          struct zone *const *zones, const uint8_t *events, size_t available)
{
    struct future_stack future; /* its hashes are written before they are read */
    future.ring_stack = &stream->ring_stack;
    future.unchanged = stream->ring_stack.depth;
    size_t used = 0;
    for (int i = 0; i < EVENTS_AHEAD && used + sizeof(struct wire_call) <= available; i++) {
        const struct wire_call *call = (const struct wire_call *)(events + used);
        __builtin_prefetch(events + used + 2 * RING_PREFETCH_BYTES);
        uint64_t head = READ_ONCE(call->event.head);
        enum wire_kind kind = (uint8_t)head;
        if (kind == WIRE_WRAP || kind >= WIRE_IMAGE)
            break;
        if (wire_is_stamp(kind)) {
            used += sizeof(struct wire_event);
            i--;
            continue;
        }
        struct zone *zone = zones[wire_zone(head >> 8)];
        const bucket *slot = zone ? zone_bucket(zone, head >> 8) : NULL;
        __builtin_prefetch(zone ? zone_cached(zone, head >> 8) : NULL);
        __builtin_prefetch(slot);
        leads->slots[leads->slot_count] = slot;
        leads->slot_count += slot != NULL;
        if (kind < WIRE_ALLOCATE || kind == WIRE_ALLOCATE_KNOWN) {
            used +=
                kind < WIRE_ALLOCATE ? sizeof(struct wire_event) : sizeof(struct wire_known_call);
            continue;
        }
        uint32_t fresh = READ_ONCE(call->fresh);
        size_t size = sizeof *call + (size_t)fresh * sizeof *call->frames;
        if (size > available - used)
            break;
        uint64_t key = ring_stack_key(follow(&future, READ_ONCE(call->shared), call->frames, fresh),
                                      stream->thread, SPACE_HEAP);
        map_prefetch(&stream->ring_stack.sites_by_hash, key);
        leads->keys[leads->key_count++] = key;
        used += size;
    }
    return used;
}

static inline __attribute__((always_inline)) void fetch(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        __builtin_prefetch((const char *)start + offset);
}

size_t prefetch_events(const struct stream *stream, const struct ledger *ledger,
                       struct zone *const *zones, const uint8_t *events, size_t available)
{
    const struct image *image = stream->image;
    struct leads leads;
    leads.key_count = leads.slot_count = 0;
    size_t used = read_events(&leads, stream, zones, events, available);

    for (size_t i = 0; i < leads.slot_count; i++) {
        bucket page = *leads.slots[i];
        if (!page)
            continue;
        fetch(bucket_keys(page), 2 * CACHE_LINE);
        __builtin_prefetch(bucket_blocks(page) + bucket_count(page));
    }
    const struct site *sites[EVENTS_AHEAD];
    size_t site_count = 0;
    for (size_t i = 0; i < leads.key_count; i++) {
        uint64_t number = map_get(&stream->ring_stack.sites_by_hash, leads.keys[i]);
        if (number)
            fetch(sites[site_count++] = &image->tally.sites.items[number - 1], sizeof(struct site));
    }
    for (size_t i = 0; i < site_count; i++)
        if (sites[i]->stamp != ledger->timeline.epoch)
            __builtin_prefetch(sites[i]->history);
    return used;
}

size_t prefetch_ahead(struct stream *stream, const struct ledger *ledger, struct zone *const *zones,
                      const uint8_t *events, size_t available, size_t most)
{
    uint64_t position = stream->reader.position;
    if (stream->prefetched <= position)
        stream->prefetched = position + prefetch_events(stream, ledger, zones, events, available);
    return MIN(stream->prefetched - position - (stream->prefetched > position), most);
}
