#include "record/drain/drain.h"

#include "base/memory.h"
#include "record/ledger/generated.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

/* Between processors, and between the reading of a ring's head and of the clock. */
#define CLOCK_SLACK_TICKS ((uint64_t)1 << 28)

struct feed {
    struct source source;
    uint32_t slot;
};

/* A running image's rings and process. */
struct producer {
    struct image *image;
    VEC(struct feed *) feeds;
    int pidfd;
    bool has_ended;    /* so nothing more will be written */
    size_t busy_feeds; /* that hold unread events */
};

struct ranked_feed {
    uint64_t rank;
    struct feed *feed;
    struct producer *producer;
};

void drain_init(struct drain *drain, struct ledger *ledger, struct channel *channel,
                struct monitor *monitor)
{
    *drain = (struct drain){ledger, channel, monitor, epoll_create1(EPOLL_CLOEXEC),
                            .slots_in_use = xcalloc(WIRE_MAX_SLOTS, sizeof(bool))};
}

/* Of two images of one process, the earlier has called exec. */
static void note_succession(struct drain *drain, struct producer *producer)
{
    uint32_t pid = producer->image->identity.outer_pid;
    struct producer *older = map_get_pointer(&drain->producers_by_pid, pid), *newer = producer;
    if (older && older->image->identity.image_id > newer->image->identity.image_id) {
        newer = older;
        older = producer;
    }
    if (older) {
        older->has_ended = true;
        if (!newer->image->identity.forked_from)
            older->image->ending = PROFILE_ENDING_EXEC;
    }
    map_put(&drain->producers_by_pid, pid, (uintptr_t)newer);
}

static struct producer *add_producer(struct drain *drain, struct wire_identity identity)
{
    struct producer *producer = xmalloc(sizeof *producer);
    *producer = (struct producer){.image = image_create(identity), .pidfd = -1};
    roster_add(&drain->ledger->roster, producer->image);
    VEC_PUSH(drain->producers, producer);
    map_put(&drain->producers_by_id, identity.image_id, (uintptr_t)producer);
    if (!identity.outer_pid)
        return producer;

    note_succession(drain, producer);
    monitor_watch(drain->monitor, producer->image);
    producer->pidfd = (int)syscall(SYS_pidfd_open, identity.outer_pid, 0);
    struct epoll_event death = {EPOLLIN | EPOLLONESHOT, {.ptr = producer}};
    if (producer->pidfd >= 0 &&
        epoll_ctl(drain->deaths, EPOLL_CTL_ADD, producer->pidfd, &death) < 0) {
        close(producer->pidfd);
        producer->pidfd = -1;
    }
    return producer;
}

static void adopt_ring(struct drain *drain, uint32_t slot)
{
    struct wire_ring *ring = drain->slots_in_use[slot] ? NULL : channel_ring(drain->channel, slot);
    if (!ring)
        return;
    drain->slots_in_use[slot] = true;
    struct wire_identity identity = ring->identity;
    identity.outer_pid = identity.outer_pid > INT32_MAX ? 0 : identity.outer_pid;
    struct producer *producer = map_get_pointer(&drain->producers_by_id, identity.image_id);
    if (!producer)
        producer = add_producer(drain, identity);
    struct feed *feed = xmalloc(sizeof *feed);
    source_init(&feed->source, ring, producer->image, &drain->requests);
    feed->slot = slot;
    VEC_PUSH(producer->feeds, feed);
}

/* Returns whether there were any. */
static bool adopt_announced(struct drain *drain)
{
    struct wire_control *control = drain->channel->control;
    if (!control->has_announcements || drain->is_control_damaged)
        return false;
    control->has_announcements = false;
    for (uint32_t word = 0; word * 64 < drain->channel->slot_count; word++) {
        uint64_t bits =
            control->announced[word] ? atomic_exchange(&control->announced[word], 0) : 0;
        for (; bits; bits &= bits - 1)
            adopt_ring(drain, word * 64 + (uint32_t)__builtin_ctzll(bits));
    }
    return true;
}

static bool has_left(const struct producer *producer)
{
    const struct image *image = producer->image;
    if (image->ending == PROFILE_ENDING_EXEC)
        VEC_EACH (feed, producer->feeds)
            if (wire_holder_is_gone(&(*feed)->source.reader.ring->exec_lock))
                return true;
    /* Without a descriptor the end shows only once the parent has reaped it. */
    return producer->pidfd < 0 && image->identity.outer_pid &&
           kill((pid_t)image->identity.outer_pid, 0) < 0 && errno == ESRCH;
}

static void notice_endings(struct drain *drain)
{
    struct epoll_event deaths[64];
    int count;
    do {
        count = epoll_wait(drain->deaths, deaths, COUNT_OF(deaths), 0);
        for (int i = 0; i < count; i++)
            ((struct producer *)deaths[i].data.ptr)->has_ended = true;
    } while (count == COUNT_OF(deaths));
    VEC_EACH (producer, drain->producers)
        (*producer)->has_ended =
            (*producer)->has_ended || drain->nobody_is_left || has_left(*producer);
}

static void free_producer(struct drain *drain, struct producer *producer)
{
    VEC_EACH (feed, producer->feeds) {
        requests_forget(&drain->requests, (*feed)->source.reader.ring);
        /* A damaged header may have named the wrong process, and the writer may live on. */
        if ((*feed)->source.is_damaged) {
            VEC_PUSH(drain->strays, (*feed)->source.reader);
        } else if (producer->image == NULL) {
            drain->slots_in_use[(*feed)->slot] = false;
            wire_release_slot(drain->channel->control, (*feed)->slot);
        }
        source_free(&(*feed)->source);
        free(*feed);
    }
    if (producer->pidfd >= 0) {
        /* Closing is not enough while anything else refers to the descriptor's file. */
        epoll_ctl(drain->deaths, EPOLL_CTL_DEL, producer->pidfd, NULL);
        close(producer->pidfd);
    }
    VEC_FREE(producer->feeds);
    free(producer);
}

/* An image ends right after its last event, or when it was last seen alive. That is the earliest
 * that it can have, so its heap is never added to that of a process that followed it. */
static void end_image(struct drain *drain, struct producer *producer)
{
    struct ledger *ledger = drain->ledger;
    struct image *image = producer->image;
    if (image->ending == PROFILE_ENDING_UNKNOWN && drain->previous_horizon > image->last_time)
        image->last_time = drain->previous_horizon;

    struct residency residency = monitor_read(drain->monitor, image);
    monitor_forget(drain->monitor, image);
    map_remove(&drain->producers_by_id, image->identity.image_id);
    if (map_get_pointer(&drain->producers_by_pid, image->identity.outer_pid) == producer)
        map_remove(&drain->producers_by_pid, image->identity.outer_pid);
    if (ledger->settings.heap && !image->identity.outer_pid && image->name &&
        image->ending != PROFILE_ENDING_EXEC)
        concerns_add(&ledger->concerns, CONCERN_UNWATCHED, image->name, 1);
    while (image->pauses)
        ledger_resume(ledger, image);
    ledger_note_concerns(image, &ledger->concerns);
    tally_end(&image->tally, ledger->tree, &ledger->timeline, image->last_time);
    roster_retire(&ledger->roster, image, &residency, ledger->tree, &ledger->timeline);
    ledger_count_traffic(ledger, 0);
    producer->image = NULL;
}

static void sift_down(struct drain *drain, size_t index)
{
    struct ranked_feed *heap = drain->queue.items, moved = heap[index];
    for (size_t child; (child = 2 * index + 1) < drain->queue.count; index = child) {
        child += child + 1 < drain->queue.count && heap[child + 1].rank < heap[child].rank;
        if (moved.rank <= heap[child].rank)
            break;
        heap[index] = heap[child];
    }
    heap[index] = moved;
}

static void build_queue(struct drain *drain, uint64_t latest)
{
    drain->queue.count = 0;
    VEC_EACH (item, drain->producers) {
        struct producer *producer = *item;
        producer->busy_feeds = 0;
        VEC_EACH (feed, producer->feeds) {
            uint64_t rank = source_next_rank(&(*feed)->source, drain->ledger, latest);
            if (rank != SOURCE_EMPTY) {
                VEC_PUSH(drain->queue, (struct ranked_feed){rank, *feed, producer});
                producer->busy_feeds++;
            }
        }
        if (producer->has_ended && !producer->busy_feeds)
            end_image(drain, producer);
    }
    for (size_t i = drain->queue.count / 2; i--;)
        sift_down(drain, i);
}

/* Sites are remembered by address, so they are forgotten where a JIT compiler reuses one. Gives the
 * last rank up to which it does not, from an event's time on. */
static uint64_t follow_generated_code(struct ledger *ledger, struct image *image, uint64_t ticks)
{
    const struct clock *clock = &ledger->clock;
    if (ticks >= image->code_until_ticks) {
        uint64_t until_ns;
        image->code_time_ns =
            clock->start_ns +
            clock_to_ns(clock, ticks > clock->start_ticks ? ticks - clock->start_ticks : 0);
        if (generated_pass_reuses(&ledger->stacks, image->identity.outer_pid, image->code_time_ns,
                                  &until_ns))
            image_forget_addresses(image);
        image->code_until_ticks =
            ticks + 1 + (uint64_t)((double)(until_ns - image->code_time_ns) / clock->ns_per_tick);
    }
    return rank_of(image->code_until_ticks - 1, true);
}

/* Applies the events of the first ring until another's is earlier. */
static void take_turn(struct drain *drain, uint64_t last_rank, uint64_t latest)
{
    struct ranked_feed *heap = drain->queue.items;
    struct source *source = &heap->feed->source;
    uint64_t start = drain->ledger->clock.start_ticks, ticks = heap->rank >> 1;
    if (ticks >= drain->next_point)
        drain->next_point =
            start + ledger_advance(drain->ledger, ticks > start ? ticks - start : 0);
    uint64_t limit = MIN(last_rank, rank_of(drain->next_point - 1, true));
    for (size_t i = 1; i <= 2 && i < drain->queue.count; i++)
        limit = heap[i].rank < limit ? heap[i].rank : limit;
    if (source->image->code_time_ns) {
        uint64_t unchanged = follow_generated_code(drain->ledger, source->image, ticks);
        limit = unchanged < limit ? unchanged : limit;
    }
    source_apply(source, drain->ledger, limit);
    if (source->wants_farewell) {
        source->wants_farewell = false;
        monitor_farewell(drain->monitor, drain->ledger, source->image, source->reader.ring);
    }
    if (source->reader.position - source->reader.released >= WIRE_RING_BYTES / 2)
        ring_release(&source->reader);

    heap->rank = source_next_rank(source, drain->ledger, latest);
    if (heap->rank == SOURCE_EMPTY) {
        if (!--heap->producer->busy_feeds && heap->producer->has_ended)
            end_image(drain, heap->producer);
        VEC_SWAP_REMOVE(drain->queue, 0);
    }
    if (drain->queue.count > 1)
        sift_down(drain, 0);
}

/* Returns the most bytes read from one ring. */
static size_t release_rings(struct drain *drain)
{
    size_t most = 0;
    VEC_EACH (stray, drain->strays)
        ring_discard(stray);
    for (size_t i = drain->producers.count; i--;) {
        struct producer *producer = drain->producers.items[i];
        if (!producer->image) {
            free_producer(drain, producer);
            VEC_SWAP_REMOVE(drain->producers, i);
            continue;
        }
        VEC_EACH (feed, producer->feeds) {
            size_t bytes = (*feed)->source.bytes_read;
            most = bytes > most ? bytes : most;
            (*feed)->source.bytes_read = 0;
            ring_release(&(*feed)->source.reader);
        }
    }
    return most;
}

/* Once the control block is overwritten, rings may be lost or handed out twice, and a writer that
 * nobody reads would wait for ever. So all agents are told to stop. */
static void check_control(struct drain *drain)
{
    struct wire_control *control = drain->channel->control;
    uint64_t lost_events = atomic_exchange(&control->lost_events, 0);
    if (!drain->is_control_damaged && !channel_is_intact(drain->channel)) {
        drain->is_control_damaged = true;
        drain->ledger->lost_events++;
        concerns_add(&drain->ledger->concerns, CONCERN_DAMAGED_CONTROL, "all processes", 1);
    }
    if (drain->is_control_damaged) {
        control->closed = true;
        return;
    }
    drain->ledger->lost_events += lost_events;
    uint32_t gaps = control->gaps ? atomic_exchange(&control->gaps, 0) : 0;
    for (enum wire_gap gap = 0; gap < WIRE_GAPS; gap++)
        concerns_add(&drain->ledger->concerns, CONCERN_GAP + gap, "a process", gaps >> gap & 1);
}

size_t drain_round(struct drain *drain)
{
    struct ledger *ledger = drain->ledger;
    ledger_calibrate(ledger);
    uint64_t horizon = clock_now(&ledger->clock);
    check_control(drain);
    adopt_announced(drain);
    notice_endings(drain);
    /* A process that has ended may have announced a ring since. The bound is for junk. */
    for (int i = 0; i < 16 && adopt_announced(drain); i++)
        ;
    VEC_EACH (producer, drain->producers)
        VEC_EACH (feed, (*producer)->feeds)
            source_refresh(&(*feed)->source, ledger);

    uint64_t latest = clock_now(&ledger->clock) + CLOCK_SLACK_TICKS,
             last_rank = rank_of(horizon - 1, true);
    build_queue(drain, latest);
    drain->next_point = 0; /* the tick has been measured anew */
    while (drain->queue.count && drain->queue.items[0].rank <= last_rank)
        take_turn(drain, last_rank, latest);
    drain->previous_horizon = horizon - ledger->clock.start_ticks;
    ledger_advance(ledger, drain->previous_horizon);
    return release_rings(drain);
}

void drain_free(struct drain *drain)
{
    VEC_EACH (producer, drain->producers)
        free_producer(drain, *producer);
    VEC_FREE(drain->producers);
    VEC_FREE(drain->queue);
    VEC_FREE(drain->strays);
    map_free(&drain->producers_by_id);
    map_free(&drain->producers_by_pid);
    free(drain->slots_in_use);
    close(drain->deaths);
}
