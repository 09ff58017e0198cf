/* A recorder's drain, and the means to play its agents, all on one thread. */
#pragma once

#include "record/drain/drain.h"
#include "record/snapshot/snapshot.h"
#include "unit.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RIG_MODULE_START = 0x400000, RIG_MODULE_END = 0x500000, RIG_BYTES_PER_ROUND = 4096 };

struct rig {
    struct channel channel;
    struct ledger ledger;
    struct drain drain;
    struct monitor *monitor;
    uint64_t now; /* of the latest event, in nanoseconds since the start */
};

struct rig_thread {
    struct ring_writer writer;
    size_t unread;
};

static inline void rig_open(struct rig *rig)
{
    struct error error;
    uint64_t start = monotonic_ns();
    assert_true(channel_open(&rig->channel, WIRE_CLOCK_MONOTONIC,
                             &(struct record_settings){.follows_children = true}, &error));
    ledger_init(&rig->ledger, &(struct clock){WIRE_CLOCK_MONOTONIC, start, start, 0, 1});
    rig->monitor = monitor_start(rig->channel.control, true, false, start);
    drain_init(&rig->drain, &rig->ledger, &rig->channel, rig->monitor);
}

static inline void rig_close(struct rig *rig)
{
    monitor_stop(rig->monitor);
    drain_free(&rig->drain);
    ledger_free(&rig->ledger);
    channel_close(&rig->channel);
}

/* A process that does nothing, for an image to live and die with. */
static inline pid_t rig_start_process(void)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            pause();
    }
    return pid;
}

static inline void rig_kill_process(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

/* A time that is unique, already past, and not rounded by the ledger. */
static inline uint64_t rig_stamp(struct rig *rig)
{
    uint64_t start = rig->ledger.clock.start_ticks;
    rig->now = ((monotonic_ns() - start) / BLOCK_TIME_STEP + 1) * BLOCK_TIME_STEP;
    while (monotonic_ns() <= start + rig->now)
        ;
    return start + rig->now;
}

static inline void rig_send(struct rig *rig, struct rig_thread *thread, enum wire_kind kind,
                            uint64_t value, const void *body, size_t size)
{
    size_t bytes = 2 * sizeof(struct wire_event) + size;
    if ((thread->unread += bytes) > RIG_BYTES_PER_ROUND) { /* or it might wait for ever */
        drain_round(&rig->drain);
        thread->unread = bytes;
    }
    struct wire_event *event = ring_reserve(&thread->writer, bytes);
    assert_non_null(event);
    event[0].head = wire_head(WIRE_STAMP, wire_rank(rig_stamp(rig), wire_obtains(kind)));
    event[1].head = wire_head(kind, value);
    if (size)
        memcpy(event + 2, body, size);
    ring_commit(&thread->writer, bytes);
}

static inline void rig_send_call(struct rig *rig, struct rig_thread *thread, enum wire_kind kind,
                                 uint64_t address, uint64_t size, uint32_t shared,
                                 const uint64_t *frames, uint32_t depth)
{
    union {
        struct wire_call call;
        uint64_t words[16];
    } message = {.call = {.size = size, .shared = shared, .fresh = depth - shared}};
    size_t frame_bytes = (depth - shared) * sizeof *frames;
    memcpy((char *)&message + sizeof message.call, frames + shared, frame_bytes);
    rig_send(rig, thread, kind, address, (char *)&message + sizeof(struct wire_event),
             sizeof message.call - sizeof(struct wire_event) + frame_bytes);
}

static inline void rig_send_metadata(struct rig *rig, struct rig_thread *thread,
                                     enum wire_kind kind, const void *metadata,
                                     const char *last_text)
{
    size_t size = ((size_t)(strchr(last_text, 0) - (const char *)metadata) + 8) & ~(size_t)7;
    rig_send(rig, thread, kind, size, metadata, size);
}

static inline void rig_open_ring(struct rig *rig, struct rig_thread *thread, uint64_t image_id,
                                 pid_t pid)
{
    struct wire_control *control = rig->channel.control;
    uint32_t slot;
    assert_true(wire_claim_slot(control, &slot));
    struct wire_identity identity = {image_id, .pid = (uint32_t)pid, .outer_pid = (uint32_t)pid};
    ring_writer_open(&thread->writer, control, channel_ring(&rig->channel, slot), &identity, NULL);
    ring_grow(&thread->writer, channel_buffer_source(&rig->channel, slot).map(&rig->channel, slot));
    thread->unread = 0;
    wire_announce_slot(control, slot);
}

/* The thread is named by its number. */
static inline void rig_begin_thread(struct rig *rig, struct rig_thread *thread, uint64_t image_id,
                                    pid_t pid, unsigned number)
{
    rig_open_ring(rig, thread, image_id, pid);
    struct wire_thread metadata = {.tid = INT32_MAX - number};
    snprintf(metadata.name, sizeof metadata.name, "%u", number);
    rig_send_metadata(rig, thread, WIRE_THREAD_BEGIN, &metadata, metadata.name);
}

/* The image's command is its id. It has one module. */
static inline void rig_introduce(struct rig *rig, struct rig_thread *thread, const char *name)
{
    struct wire_image image = {.allocator = "glibc"};
    snprintf(image.name, sizeof image.name, "%s", name);
    snprintf(image.command, sizeof image.command, "%u",
             (unsigned)thread->writer.ring->identity.image_id);
    rig_send_metadata(rig, thread, WIRE_IMAGE, &image, image.command);
    struct wire_module module = {
        .start = RIG_MODULE_START, .end = RIG_MODULE_END, .path = "/program"};
    rig_send_metadata(rig, thread, WIRE_MODULE, &module, module.path);
}
