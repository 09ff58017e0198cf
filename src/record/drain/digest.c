#include "record/drain/digest.h"

#include <sys/param.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { LEAST_NOTABLE_BYTES = 1 << 20 };
enum { BLOCK_PREFETCH_BYTES = 96 };

/* For a site's share of the second bin of lifetimes. Its memory counts timed blocks. */
enum { LEAST_MEMORY = 8, BLOCKS_PER_MEMORY = 512, MOST_MEMORY = 48, FEW_BLOCKS = 256 };

/* What changes from event to event. It stays in registers. */
struct progress {
    const uint8_t *at, *end; /* the present event, and the end of those that may be read */
    struct change *change;   /* the next in the journal */
    struct run *run;         /* the present one */
    struct site *sites;
    uint64_t time;              /* of the run */
    const struct change *timed; /* the run's first, if all events have lately had stamps; or NULL */
    uint32_t dither;
    uint64_t last_block;
    int64_t bytes_left;
};

/* What does not. */
struct context {
    struct digest *digest;
    struct stream *stream;
    struct ledger *ledger;
    struct image *image;
    bool is_ahead;
};

void digest_begin(struct digest *digest, struct stream *stream, struct ledger *ledger)
{
    journal_open(&digest->journal, ledger, stream->image, stream->thread);
    digest->last_block = stream->image->tally.threads.items[stream->thread].last_block;
    digest->prefetches = prefetch_pays_off(stream->image);
    /* A block that the timeline's axis of bytes should show must not wait for a lane's end. */
    uint64_t notable =
        digest->lease ? MAX(ledger->timeline.byte_step, LEAST_NOTABLE_BYTES) : UINT64_MAX;
    digest->size_limit = MIN(notable, (uint64_t)1 << CHANGE_SIZE_BITS);
}

/* A later event is likely to be in the same zone. If the word is no event's, little is lost. */
ALWAYS_INLINE void prefetch_block(const struct zone *zone, const uint8_t *at, const uint8_t *end)
{
    const uint8_t *later = MIN(at + BLOCK_PREFETCH_BYTES, end - sizeof(uint64_t));
    __builtin_prefetch(zone_cached(zone, READ_ONCE(*(const uint64_t *)later) >> 8));
}

/* NULL if it is another digest's. */
ALWAYS_INLINE struct zone *zone_for(struct context context, uint64_t address)
{
    if (!context.is_ahead)
        return blocks_zone(&context.image->blocks, address);
    struct digest *digest = context.digest;
    struct zone **zone = &digest->zones[wire_zone(address)];
    if (UNLIKELY(!*zone))
        *zone = blocks_lease_zone(&context.image->blocks, address, digest->lease,
                                  digest->expired_lease);
    return *zone;
}

ALWAYS_INLINE struct site *prepare_site(struct context context, struct progress *progress,
                                        uint32_t index, int32_t size)
{
    struct site *site = &progress->sites[index];
    *progress->change++ = (struct change){index, size};
    const struct level *own = &context.image->tally.levels[SPACE_HEAP],
                       *tree = &context.ledger->tree[SPACE_HEAP];
    site_touch(site, &context.ledger->timeline);
    if (UNLIKELY((site->own_share.peak ^ own->peak) | (site->tree_share.peak ^ tree->peak)))
        site_save_shares(site, own, tree);
    return site;
}

/* A run is too long to tell the first two bins of lifetimes apart. So where not every event had a
 * stamp, a site's blocks share them as its timed blocks have lately. */
ALWAYS_INLINE unsigned choose_short_bin(struct progress *progress, struct site *site, unsigned bin,
                                        bool is_timed)
{
    uint32_t dither = progress->dither += 0x9e3779b9u; /* the golden ratio: no loop keeps step */
    unsigned share = site->second_bin_share;
    if (!is_timed)
        return share ? (uint64_t)dither * 254 >> 32 < share - 1 : bin;
    /* Other events have stamps because the thread was slow, so they would bias the share. */
    if (progress->run->stamp != WIRE_STAMP_SAMPLE && share && site->allocs > FEW_BLOCKS)
        return bin;
    /* A memory not much longer than a sample would slight the blocks that come in bursts. Any fixed
     * way of rounding would bias the share by several points. */
    unsigned memory = (unsigned)MIN(LEAST_MEMORY + site->allocs / BLOCKS_PER_MEMORY, MOST_MEMORY);
    unsigned target = bin ? 255 : 1, rounding = (unsigned)((uint64_t)dither * memory >> 32);
    site->second_bin_share =
        (uint8_t)(share ? (share * (memory - 1) + target + rounding) / memory : target);
    return bin;
}

/* Each `take_` function returns false, with nothing changed, if it leaves the event to others. */

ALWAYS_INLINE bool take_allocation(struct context context, struct progress *progress,
                                   uint32_t index, uint64_t address, uint64_t size)
{
    struct zone *zone = zone_for(context, address);
    if (UNLIKELY(size >= context.digest->size_limit || !zone ||
                 !zone_put(zone, address, (struct block){size, progress->time, index, false})))
        return false;
    prefetch_block(zone, progress->at, progress->end);
    struct site *site = prepare_site(context, progress, index, (int32_t)size);
    stream_count_realloc(context.stream, site, size);
    site_add(site, size, progress->time);
    site_count_allocation(site, size);
    progress->last_block = address;
    progress->bytes_left -= (int64_t)size;
    return true;
}

ALWAYS_INLINE bool take_free(struct context context, struct progress *progress, uint64_t address,
                             uint64_t *size)
{
    struct zone *zone = zone_for(context, address);
    struct block block;
    if (UNLIKELY(!zone))
        return false;
    prefetch_block(zone, progress->at, progress->end);
    if (UNLIKELY(!zone_take(zone, address, &block))) {
        context.digest->unknown_frees++;
        *size = LEDGER_NO_BLOCK;
        return true;
    }
    uint32_t thread = progress->sites[block.site].thread;
    uint64_t last_block = progress->last_block;
    bool is_own = thread == context.stream->thread;
    if (UNLIKELY(block.size >= context.digest->size_limit || (context.is_ahead && !is_own))) {
        zone_put(zone, address, block);
        return false;
    }
    if (UNLIKELY(!is_own))
        last_block = context.image->tally.threads.items[thread].last_block;
    bool is_timed = progress->change == progress->timed;
    struct site *site = prepare_site(context, progress, block.site, ~(int32_t)block.size);
    site_remove(site, block.size, progress->time);
    unsigned bin = ledger_lifetime_bin(context.ledger, block.born, progress->time);
    site_count_lifetimes(site, bin > 1 ? bin : choose_short_bin(progress, site, bin, is_timed), 1);
    site->temporary += block.is_last | (last_block == address);
    progress->bytes_left -= (int64_t)block.size;
    *size = block.size;
    return true;
}

ALWAYS_INLINE bool take_known_call(struct context context, struct progress *progress, uint64_t head,
                                   const struct wire_known_call *call)
{
    const struct remembered_stacks *known = context.stream->known;
    uint64_t size_and_stack = READ_ONCE(call->size_and_stack);
    uint32_t site = UNLIKELY(!known) ? PROFILE_NONE : known->sites[size_and_stack % KNOWN_SLOTS];
    return !UNLIKELY(site == PROFILE_NONE) &&
           take_allocation(context, progress, site, head >> 8, size_and_stack >> WIRE_KNOWN_BITS);
}

/* PROFILE_NONE if the sites would have to move while others use them. */
static __attribute__((noinline)) uint32_t add_site(struct digest *digest, struct stream *stream,
                                                   struct ledger *ledger)
{
    struct image *image = stream->image;
    uint32_t site = PROFILE_NONE;
    if (digest->lease)
        pthread_mutex_lock(digest->site_lock);
    if (!digest->lease || image->tally.sites.count < image->tally.sites.capacity)
        site = ring_stack_resolve(&stream->ring_stack, &ledger->stacks, image, stream->thread,
                                  SPACE_HEAP);
    if (digest->lease)
        pthread_mutex_unlock(digest->site_lock);
    return site;
}

/* It may have changed the ring's stack, but the same event changes that in the same way again. */
ALWAYS_INLINE bool take_call(struct context context, struct progress *progress, uint64_t head,
                             const struct wire_call *call, size_t available, size_t *size)
{
    struct stream *stream = context.stream;
    if (UNLIKELY(!(*size = stream_read_stack(stream, call, available))))
        return false;
    uint32_t site = ring_stack_known_site(&stream->ring_stack, stream->thread, SPACE_HEAP);
    if (UNLIKELY(site == PROFILE_NONE)) {
        if ((site = add_site(context.digest, stream, context.ledger)) == PROFILE_NONE)
            return false;
        progress->sites = context.image->tally.sites.items;
    }
    return take_allocation(context, progress, site, head >> 8, READ_ONCE(call->size));
}

ALWAYS_INLINE bool take_replace(struct context context, struct progress *progress, uint64_t address)
{
    uint64_t size;
    if (!take_free(context, progress, address, &size))
        return false;
    context.stream->replaced = size;
    return true;
}

ALWAYS_INLINE bool may_pass_stamp(struct context context, uint64_t stamp, uint64_t limit)
{
    return wire_stamp_rank(stamp, limit) <= limit &&
           !(context.is_ahead && (uint8_t)stamp == WIRE_STAMP);
}

ALWAYS_INLINE void begin_run(struct context context, struct progress *progress, uint64_t rank,
                             enum wire_kind stamp)
{
    struct stream *stream = context.stream;
    uint64_t ticks = rank >> 1, start = context.ledger->clock.start_ticks;
    /* A late event was concurrent with those before it. */
    uint64_t time = ticks > start + progress->time ? ticks - start : progress->time;
    uint32_t first = (uint32_t)(progress->change - context.digest->journal.changes.items);
    if (first - progress->run->first > (progress->run->stamp != 0))
        stream->timed_from = time + context.ledger->lifetime_limits[0];
    *++progress->run = (struct run){rank, time, progress->last_block, first, stamp};
    progress->time = time;
    progress->timed =
        time >= stream->timed_from || stamp == WIRE_STAMP_SAMPLE ? progress->change : NULL;
}

enum { MOVE_BYTES = 3 * sizeof(struct wire_event) };

/* Both halves of a realloc and the stamp between them, or nothing: once the first has passed,
 * another ring's next event may be given the address. */
ALWAYS_INLINE bool take_move(struct context context, struct progress *progress, uint64_t address,
                             const uint64_t words[3], uint64_t limit)
{
    uint64_t stamp = READ_ONCE(words[1]), time = progress->time;
    if (!wire_is_stamp((uint8_t)stamp) || !may_pass_stamp(context, stamp, limit) ||
        READ_ONCE(words[2]) != wire_head(WIRE_MOVE_REPLACE, address))
        return false;
    begin_run(context, progress, wire_stamp_rank(stamp, limit), (uint8_t)stamp);
    if (take_replace(context, progress, address))
        return true;
    progress->run--;
    progress->time = time;
    return false;
}

/* Returns where it stopped. */
ALWAYS_INLINE const uint8_t *take_events(struct context context, struct progress *progress,
                                         const uint8_t *first, const uint8_t *last, uint64_t limit,
                                         enum digest_end *reason)
{
    struct stream *stream = context.stream;
    const uint8_t *at = first, *end = progress->end;
    *reason = DIGEST_REFUSED;
    do {
        __builtin_prefetch(at + RING_PREFETCH_BYTES);
        progress->at = at;
        uint64_t head = READ_ONCE(*(const uint64_t *)at), freed;
        size_t size = sizeof(struct wire_event), available = (size_t)(end - at);
        enum wire_kind kind = (uint8_t)head;
        if (kind == WIRE_FREE) {
            if (!take_free(context, progress, head >> 8, &freed))
                return at;
        } else if (kind == WIRE_ALLOCATE_KNOWN) {
            size = sizeof(struct wire_known_call);
            if (UNLIKELY(available < size) ||
                !take_known_call(context, progress, head, (const struct wire_known_call *)at))
                return at;
        } else if (wire_is_stamp(kind)) {
            if (!may_pass_stamp(context, head, limit)) {
                *reason = DIGEST_DONE;
                return at;
            }
            begin_run(context, progress, wire_stamp_rank(head, limit), kind);
            at += size;
            continue;
        } else if (kind == WIRE_ALLOCATE) {
            size_t call_size;
            if (!take_call(context, progress, head, (const struct wire_call *)at, available,
                           &call_size))
                return at;
            size = call_size;
        } else if (kind == WIRE_REMEMBER) {
            if (!stream_remember(stream, head >> 8))
                return at;
        } else if (kind == WIRE_REPLACE) {
            if (!take_replace(context, progress, head >> 8))
                return at;
        } else if (kind == WIRE_MOVE_BEGIN) {
            size = MOVE_BYTES;
            if (available < size ||
                !take_move(context, progress, head >> 8, (const uint64_t *)at, limit))
                return at;
        } else if (kind == WIRE_WRAP && at != first) { /* ring_peek follows it */
            break;
        } else {
            return at;
        }
        at += size;
    } while (at <= last && (context.is_ahead || progress->bytes_left > 0));
    *reason = DIGEST_MORE;
    return at;
}

ALWAYS_INLINE enum digest_end digest_piece(struct context context, uint64_t limit)
{
    struct stream *stream = context.stream;
    struct ledger *ledger = context.ledger;
    struct digest *digest = context.digest;
    struct journal *journal = &digest->journal;
    size_t available;
    const uint8_t *first = ring_peek(&stream->reader, &available);
    if (!first)
        return DIGEST_DONE;
    size_t bytes = MIN(available - sizeof(struct wire_event), DIGEST_BYTES);
    if (digest->prefetches)
        bytes = prefetch_ahead(stream, ledger,
                               context.is_ahead ? digest->zones : context.image->blocks.zones,
                               first, available, bytes);
    ring_stack_refresh(&stream->ring_stack, context.image);
    if (stream->known && stream->known->unloads != context.image->unloads)
        stream_forget_sites(stream);

    VEC_RESERVE(journal->changes, journal->changes.count + bytes / sizeof(struct wire_event) + 1);
    uint64_t time = MAX(stream->time, ledger->now);
    struct change *change = journal->changes.items + journal->changes.count;
    struct progress progress = {
        .end = first + available,
        .change = change,
        .run = digest->runs,
        .sites = context.image->tally.sites.items,
        .time = time,
        .timed = stream->unused_stamp && time >= stream->timed_from ? change : NULL,
        .dither = stream->dither,
        .last_block = digest->last_block,
        .bytes_left = ledger->open_journals > 1 ? INT64_MAX : ledger->timeline.bytes_left};
    digest->runs[0] = (struct run){stream->rank, time, .first = (uint32_t)journal->changes.count,
                                   .stamp = stream->unused_stamp};
    enum digest_end reason;
    size_t taken =
        (size_t)(take_events(context, &progress, first, first + bytes, limit, &reason) - first);

    journal->changes.count = (size_t)(progress.change - journal->changes.items);
    progress.run[1] =
        (struct run){.last_block = progress.last_block, .first = (uint32_t)journal->changes.count};
    journal_add_runs(journal, digest->runs, (size_t)(progress.run + 1 - digest->runs),
                     context.is_ahead, &stream->unstamped);
    digest->last_block = progress.last_block;
    stream->rank = progress.run->rank;
    stream->time = progress.time;
    stream->unused_stamp = progress.run->first == journal->changes.count ? progress.run->stamp : 0;
    stream->dither = progress.dither;
    stream_advance(stream, taken);
    return reason;
}

enum digest_end digest_events(struct digest *digest, struct stream *stream, struct ledger *ledger,
                              uint64_t limit)
{
    struct context context = {digest, stream, ledger, stream->image, false};
    if (!digest->lease)
        return digest_piece(context, limit);
    context.is_ahead = true;
    return digest_piece(context, limit);
}
