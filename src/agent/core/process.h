/* The state of the process image, which starts afresh in a forked child. */
#pragma once

#include "agent/common/agent.h"
#include "unwind/rule.h"
#include "wire/stamper.h"

#include <link.h>

enum { MAX_MODULES = 32768 }; /* more than the kernel's limit on mappings allows */

enum __attribute__((packed)) heap_mode { HEAP_OFF, HEAP_EXACT, HEAP_SAMPLED };

/* In memory that the kernel zeroes for a child, however it was forked. */
struct image {
    /* Changes whenever threads must look again at what they have kept: 0 right after a fork. */
    _Atomic uint64_t generation;
    _Atomic bool is_recording;
    _Atomic bool is_announced;
    _Atomic uint32_t pauses;          /* process_pause less process_resume */
    _Atomic(struct thread *) threads; /* every thread state, in use or not */
    _Atomic uint32_t spare_threads;
    _Atomic uint32_t announced_regions;          /* of the agent's own memory */
    _Atomic bool has_reporter, has_reporters;    /* one thread has had a ring; a second one has */
    _Atomic bool orders_stamps;                  /* and the first has been told so */
    _Alignas(64) _Atomic int64_t peak_allowance; /* see waiting/scan_wait.h */
    _Alignas(64) _Atomic uint32_t module_count;
    _Atomic(const struct link_map *) modules[MAX_MODULES]; /* those that the recorder knows */
    struct zone_owner zones[WIRE_ZONES];
    _Atomic uint32_t counted_pages; /* of the next, whose faults the recorder has been told */
    struct rule_cache rules;
};

extern HIDDEN struct process {
    struct image *image; /* never NULL once the agent has started */
    struct wire_identity identity;
    bool uses_counter; /* WIRE_CLOCK_COUNTER */
    enum heap_mode heap_mode;
    unsigned unseen; /* a bit for each enum wire_unseen that holds for forked children too */
    _Atomic bool is_sandboxed; /* the agent must make no system call, here or in a child */
    char *const *arguments;
} process;

void process_prepare(char *const *arguments);

/* Begins a new image in the recording that has just been connected. False if there is no memory. */
bool process_start_recording(enum wire_origin origin, uint32_t outer_pid);

/* In a forked child, on its only thread. */
void process_restart(void);

/* Sends every thread through its slow path once. */
void process_advance_generation(void);

void process_stop_recording(void);

/* No allocation is reported between these two, which nest. The second is false if nothing was
 * paused. */
void process_pause(void);
bool process_resume(void);

/* Call first in a forked child. See common/fork_wipe.h. */
void process_after_fork(void);
