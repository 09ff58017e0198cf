#include "record/drain/drain.h"

#include "base/memory.h"
#include "os/limits.h"
#include "record/code/generated.h"
#include "record/counts/call_counts.h"
#include "record/scan/scanner.h"
#include "wire/call_probe.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

/* Between processors, and between the reading of a ring's head and of the clock. */
#define CLOCK_SLACK_TICKS ((uint64_t)1 << 28)

/* A running image's rings and process. */
struct producer {
    struct image *image;
    VEC(struct stream *) streams;
    int pidfd;
    bool has_ended;       /* so nothing more will be written */
    size_t busy_streams;  /* that hold unread events */
    uint64_t alive_until; /* by the clock's ticks, if it died without a word; else 0 */
};

struct ranked_stream {
    uint64_t rank;
    struct stream *stream;
    struct producer *producer;
};

void drain_init(struct drain *drain, struct ledger *ledger, struct channel *channel,
                struct monitor *monitor)
{
    *drain = (struct drain){ledger,
                            channel,
                            monitor,
                            epoll_create1(EPOLL_CLOEXEC),
                            .slots_in_use = xcalloc(WIRE_MAX_SLOTS, sizeof(bool)),
                            .digest = xcalloc(1, sizeof *drain->digest)};
    lanes_init(&drain->lanes, ledger);
}

/* Of two images of one process, the earlier has called exec. */
static void detect_exec(struct drain *drain, struct producer *producer)
{
    uint32_t pid = producer->image->identity.outer_pid;
    struct producer *older = map_get_pointer(&drain->producers_by_pid, pid), *newer = producer;
    if (older && older->image->identity.image_id > newer->image->identity.image_id) {
        newer = older;
        older = producer;
    }
    if (older) {
        older->has_ended = true;
        if (newer->image->identity.origin == WIRE_ORIGIN_EXEC)
            older->image->ending = PROFILE_ENDING_EXEC;
    }
    map_put(&drain->producers_by_pid, pid, (uintptr_t)newer);
}

static struct producer *add_producer(struct drain *drain, struct wire_identity identity)
{
    struct producer *producer = xmalloc(sizeof *producer);
    *producer =
        (struct producer){.image = lineage_add(&drain->ledger->lineage, identity), .pidfd = -1};
    VEC_PUSH(drain->producers, producer);
    map_put(&drain->producers_by_id, identity.image_id, (uintptr_t)producer);
    if (!identity.outer_pid)
        return producer;

    detect_exec(drain, producer);
    monitor_watch(drain->monitor, producer->image);
    producer->pidfd = (int)SYSCALL_IF_ALLOWED(SYS_pidfd_open, identity.outer_pid, 0);
    struct epoll_event death = {EPOLLIN | EPOLLONESHOT, {.ptr = producer}};
    if (producer->pidfd >= 0 &&
        ((uint64_t)producer->pidfd + DRAIN_SPARE_DESCRIPTORS / 2 >= limits_descriptors() ||
         epoll_ctl(drain->deaths, EPOLL_CTL_ADD, producer->pidfd, &death) < 0)) {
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
    struct stream *stream = xmalloc(sizeof *stream);
    stream_init(stream, ring, producer->image, &drain->requests);
    stream->reader.source = channel_buffer_source(drain->channel, slot);
    stream->slot = slot;
    VEC_PUSH(producer->streams, stream);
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
        VEC_EACH (stream, producer->streams)
            if (wire_holder_is_gone(&(*stream)->reader.ring->exec_lock))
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
    VEC_EACH (stream, producer->streams) {
        requests_forget(&drain->requests, (*stream)->reader.ring);
        /* A damaged header may have named the wrong process, and the writer may live on. */
        if ((*stream)->is_damaged) {
            VEC_PUSH(drain->strays, (*stream)->reader);
        } else if (producer->image == NULL) {
            drain->slots_in_use[(*stream)->slot] = false;
            wire_release_slot(drain->channel->control, (*stream)->slot);
        }
        stream_free(*stream);
        free(*stream);
    }
    if (producer->pidfd >= 0) {
        /* Closing is not enough while anything else refers to the descriptor's file. */
        epoll_ctl(drain->deaths, EPOLL_CTL_DEL, producer->pidfd, NULL);
        close(producer->pidfd);
    }
    VEC_FREE(producer->streams);
    free(producer);
}

/* An image ends right after its last event, or when it was last seen alive. That is the earliest
 * that it can have, so its heap is never added to that of a process that followed it. */
static void end_image(struct drain *drain, struct producer *producer)
{
    struct ledger *ledger = drain->ledger;
    struct image *image = producer->image;
    struct residency residency = monitor_read(drain->monitor, image);
    monitor_forget(drain->monitor, image);
    scanner_notice_end(drain->requests.scanner, image, residency.bypass);
    map_remove(&drain->producers_by_id, image->identity.image_id);
    if (map_get_pointer(&drain->producers_by_pid, image->identity.outer_pid) == producer)
        map_remove(&drain->producers_by_pid, image->identity.outer_pid);
    if (ledger->settings.heap && !image->identity.outer_pid && image->name &&
        image->ending != PROFILE_ENDING_EXEC)
        pending_notes_add(&ledger->notes, REASON_UNWATCHED, image->name, 1);
    while (image->pauses)
        ledger_resume(ledger, image);
    call_counts_end_image(ledger->calls, image);
    image_add_notes(image, &ledger->notes);
    ledger_check(ledger, image);
    for (enum space space = 0; space < SPACES; space++)
        if (image->tally.levels[space].live)
            ledger_before_fall(ledger, space);
    tally_end(&image->tally, ledger->tree, &ledger->timeline, image->last_time);
    lineage_end(&ledger->lineage, image, residency, clock_to_ns(&ledger->clock, image->last_time));
    ledger_count_traffic(ledger, 0);
    producer->image = NULL;
}

static uint64_t find_last_alive(const struct drain *drain, const struct wire_identity *identity)
{
    const struct clock *clock = &drain->ledger->clock;
    const struct life_watcher *watcher = &drain->life_watcher;
    uint64_t seen_ns =
        watcher->context ? watcher->last_alive_ns(watcher->context, identity->outer_pid) : 0;
    /* In this order, a delay between the two readings makes the result earlier. */
    uint64_t now = clock_now(clock),
             age = (uint64_t)((double)(monotonic_ns() - seen_ns) / clock->ns_per_tick);
    uint64_t ticks = seen_ns && age < now ? now - age : 0;

    const struct wire_signalled *note =
        &drain->channel->control->signalled[identity->pid % WIRE_SIGNALLED_SLOTS];
    uint64_t signalled = note->ticks;
    if (note->pid == identity->pid && signalled <= now)
        ticks = MAX(ticks, signalled);
    return MAX(ticks, clock->start_ticks + drain->previous_horizon);
}

/* For an image that has ended and has no event left. If others' events came before its death, this
 * returns the rank that it must wait for. Otherwise it ends the image, and returns STREAM_EMPTY. */
static __attribute__((noinline)) uint64_t
end_in_turn(struct drain *drain, struct producer *producer, uint64_t passed_rank)
{
    struct image *image = producer->image;
    if (image->ending == PROFILE_ENDING_UNKNOWN) {
        if (!producer->alive_until)
            producer->alive_until = find_last_alive(drain, &image->identity);
        uint64_t rank = wire_rank(producer->alive_until, false);
        if (rank > passed_rank) {
            producer->busy_streams = 1; /* an empty one keeps its place in the queue */
            return rank;
        }
        image->last_time =
            MAX(image->last_time, producer->alive_until - drain->ledger->clock.start_ticks);
        ledger_advance(drain->ledger, image->last_time);
        VEC_EACH (other, drain->producers)
            for (size_t i = 0; *other != producer && i < (*other)->streams.count; i++)
                pacing_pass_death(drain->ledger, (*other)->streams.items[i]);
    }
    end_image(drain, producer);
    return STREAM_EMPTY;
}

static void sift_down(struct drain *drain, size_t index)
{
    struct ranked_stream *heap = drain->queue.items, moved = heap[index];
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
        producer->busy_streams = 0;
        VEC_EACH (stream, producer->streams) {
            uint64_t rank = stream_next_rank(*stream, drain->ledger, latest);
            if (rank != STREAM_EMPTY) {
                VEC_PUSH(drain->queue, (struct ranked_stream){rank, *stream, producer});
                producer->busy_streams++;
            }
        }
        if (!producer->has_ended || producer->busy_streams)
            continue;
        uint64_t rank = end_in_turn(
            drain, producer,
            wire_rank(drain->ledger->clock.start_ticks + drain->previous_horizon, true));
        if (rank != STREAM_EMPTY)
            VEC_PUSH(drain->queue,
                     (struct ranked_stream){rank, producer->streams.items[0], producer});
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
    return wire_rank(image->code_until_ticks - 1, true);
}

static void run_lanes(struct drain *drain, uint64_t limit)
{
    VEC_EACH (ranked, drain->queue)
        if (ranked->rank <= limit)
            lanes_offer(&drain->lanes, ranked->stream);
    lanes_run(&drain->lanes, limit);
}

/* Applies the events of the first ring until another's is earlier. */
static void take_turn(struct drain *drain, uint64_t last_rank, uint64_t latest)
{
    struct ranked_stream *heap = drain->queue.items;
    struct stream *stream = heap->stream;
    uint64_t start = drain->ledger->clock.start_ticks, ticks = heap->rank >> 1;
    bool passes_point = ticks >= drain->next_point;
    if (passes_point)
        drain->next_point =
            start + ledger_advance(drain->ledger, ticks > start ? ticks - start : 0);
    uint64_t limit = MIN(last_rank, wire_rank(drain->next_point - 1, true));
    if (passes_point && drain->lanes.is_wanted)
        run_lanes(drain, limit);
    for (size_t i = 1; i <= 2 && i < drain->queue.count; i++)
        limit = MIN(heap[i].rank, limit);
    if (stream->image->code_time_ns) {
        uint64_t unchanged = follow_generated_code(drain->ledger, stream->image, ticks);
        limit = MIN(unchanged, limit);
    }
    stream_apply(stream, drain->ledger, drain->digest, &drain->lanes, limit);
    if (stream->wants_last_reading) {
        stream->wants_last_reading = false;
        if (!scanner_notice_ending(drain->requests.scanner, stream->image, stream->reader.ring))
            monitor_take_last_reading(drain->monitor, drain->ledger, stream->image,
                                      stream->reader.ring);
    }
    if (stream->reader.position - stream->reader.released >= WIRE_BUFFER_BYTES / 2)
        ring_release(&stream->reader);

    heap->rank = stream_next_rank(stream, drain->ledger, latest);
    if (heap->rank == STREAM_EMPTY) {
        if (!--heap->producer->busy_streams && heap->producer->has_ended)
            heap->rank = end_in_turn(drain, heap->producer, wire_rank(ticks, true));
        if (heap->rank == STREAM_EMPTY)
            VEC_SWAP_REMOVE(drain->queue, 0);
    }
    if (drain->queue.count > 1)
        sift_down(drain, 0);
}

static void fold_threads(struct drain *drain, struct producer *producer)
{
    struct image *image = producer->image;
    if (!image || !tally_should_fold_threads(&image->tally, image->blocks.count))
        return;
    call_counts_read(drain->ledger->calls, image);
    uint32_t *sites = ledger_fold_threads(drain->ledger, image);
    call_counts_renumber(drain->ledger->calls, image, sites);
    VEC_EACH (item, producer->streams) {
        struct stream *stream = *item;
        VEC_EACH (piece, stream->remapped)
            piece->site = sites[piece->site];
        /* A writer names its next thread before it reports again, but junk need not. */
        if (stream->thread != PROFILE_NONE && !image->tally.threads.items[stream->thread].count)
            stream->thread = 0;
    }
    free(sites);
}

/* The first write to each page of a buffer faults. */
static void count_ring_faults(struct ledger *ledger, struct stream *stream)
{
    size_t bytes = MAX(stream->reader.position % WIRE_BUFFER_BYTES,
                       MIN(stream->bytes_read, WIRE_BUFFER_BYTES));
    size_t reached = bytes / (size_t)getpagesize();
    if (stream->reader.buffer && reached > stream->buffer_pages) {
        ledger->agent_faults += reached - stream->buffer_pages;
        stream->buffer_pages = reached;
    }
}

/* Returns the most bytes read from one ring. */
static size_t release_rings(struct drain *drain)
{
    size_t most = 0;
    VEC_EACH (stray, drain->strays)
        ring_discard(stray);
    for (size_t i = drain->producers.count; i--;) {
        struct producer *producer = drain->producers.items[i];
        pacing_review(&drain->pacing, drain->ledger, producer->image, producer->streams.items,
                      producer->streams.count);
        if (!producer->image) {
            VEC_EACH (stream, producer->streams)
                count_ring_faults(drain->ledger, *stream);
            free_producer(drain, producer);
            VEC_SWAP_REMOVE(drain->producers, i);
            continue;
        }
        size_t bytes = 0;
        VEC_EACH (stream, producer->streams) {
            bytes += (*stream)->bytes_read;
            most = MAX(most, (*stream)->bytes_read);
            count_ring_faults(drain->ledger, *stream);
            (*stream)->bytes_read = 0;
            ring_release(&(*stream)->reader);
        }
        if (bytes)
            blocks_tidy(&producer->image->blocks);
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
        pending_notes_add(&drain->ledger->notes, REASON_DAMAGED_CONTROL, "all processes", 1);
    }
    if (drain->is_control_damaged) {
        control->closed = true;
        return;
    }
    drain->ledger->lost_events += lost_events;
    if (control->crowded_image)
        control->crowded_image = 0;
    drain->ledger->agent_faults += atomic_exchange(&control->own_faults, 0);
    uint32_t gaps = control->gaps ? atomic_exchange(&control->gaps, 0) : 0;
    for (enum wire_gap gap = 0; gap < WIRE_GAPS; gap++)
        pending_notes_add(&drain->ledger->notes, REASON_GAP + gap, "a process", gaps >> gap & 1);
}

size_t drain_round(struct drain *drain)
{
    struct ledger *ledger = drain->ledger;
    ledger_calibrate(ledger);
    uint64_t horizon = clock_now(&ledger->clock);
    ledger->horizon = horizon - ledger->clock.start_ticks;
    pacing_begin_round(&drain->pacing, ledger, drain->channel->control);
    drain->lanes.is_wanted |= drain->pacing.racing_rounds > 0;
    check_control(drain);
    adopt_announced(drain);
    notice_endings(drain);
    /* A process that has ended may have announced a ring since. The bound is for junk. */
    for (int i = 0; i < 16 && adopt_announced(drain); i++)
        ;
    VEC_EACH (producer, drain->producers)
        VEC_EACH (stream, (*producer)->streams)
            stream_refresh(*stream, ledger);

    uint64_t latest = clock_now(&ledger->clock) + CLOCK_SLACK_TICKS,
             last_rank = wire_rank(horizon - 1, true);
    build_queue(drain, latest);
    drain->next_point = 0; /* the tick has been measured anew */
    while (drain->queue.count && drain->queue.items[0].rank <= last_rank && !headroom_is_short)
        take_turn(drain, last_rank, latest);
    lanes_settle_all(&drain->lanes);
    if (headroom_is_short) {
        drain->was_cut_short = true;
        return 0;
    }
    drain->previous_horizon = ledger->horizon;
    ledger_advance(ledger, drain->previous_horizon);
    VEC_EACH (producer, drain->producers)
        fold_threads(drain, *producer);
    process_table_advance(&ledger->processes, SOURCE_AGENT, ledger_now_ns(ledger));
    process_table_settle(&ledger->processes, false);
    return release_rings(drain);
}

void drain_suspend(struct drain *drain)
{
    VEC_EACH (producer, drain->producers)
        VEC_EACH (stream, (*producer)->streams)
            pacing_allow(*stream, 0);
    wire_tick(drain->channel->control, WIRE_RECORDER_TICK);
}

void drain_free(struct drain *drain)
{
    lanes_free(&drain->lanes);
    journal_free(&drain->digest->journal);
    free(drain->digest);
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
