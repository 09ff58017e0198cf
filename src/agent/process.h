/* The state of the process image, which starts afresh in a forked child. */
#pragma once

#include "agent/agent.h"
#include "unwind/rule.h"
#include "wire/ring.h"
#include "wire/ticket.h"

#include <link.h>

enum { MAX_MODULES = 32768 }; /* more than the kernel's limit on mappings allows */

/* In memory that the kernel zeroes for a child, however it was forked. */
struct image {
    /* Changes whenever threads must look again at what they have kept: 0 right after a fork. */
    _Atomic uint64_t generation;
    _Atomic bool is_recording;
    _Atomic bool is_introduced;
    _Atomic uint32_t pauses;          /* cairn_pause less cairn_resume */
    _Atomic(struct thread *) threads; /* every thread state, in use or not */
    _Atomic uint32_t spare_threads;
    _Atomic bool has_reporter, has_reporters; /* one thread has had a ring; a second one has */
    _Atomic bool orders_stamps;               /* and the first has been told so */
    _Atomic uint32_t module_count;
    _Atomic(const struct link_map *) modules[MAX_MODULES]; /* those that the recorder knows */
    struct rule_cache rules;
};

extern HIDDEN struct process {
    struct image *image; /* never NULL once the agent has started */
    struct wire_identity identity;
    bool uses_counter; /* WIRE_CLOCK_COUNTER */
    bool records_heap; /* false until the agent has started */
    _Atomic bool is_confined;
    char *const *arguments;
} process;

void process_prepare(char *const *arguments);

/* Connects, and returns whether the process is being recorded. */
bool process_start(char *const *environment);

/* The same at any later time while nothing is recorded, to a recorder in this PID namespace. */
bool process_join(const struct wire_ticket *ticket);

/* In a forked child, on its only thread. */
void process_restart(void);

/* Sends every thread through its slow path once. */
void process_advance_generation(void);

void process_stop_recording(void);

/* From now on the agent makes no system call, here or in a child, and counts events as lost. */
void process_confine(void);
