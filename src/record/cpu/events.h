/* Opens perf events: a CPU clock and page faults, each with registers and a copy of the stack, and
 * the records of mappings, names, forks, exits and switches. All go to one ring for each CPU that
 * is online at the start. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "os/procfs.h"
#include "record/remote/code_file.h"
#include "unwind/cpu.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

enum perf_scope {
    PERF_SCOPE_CHILD,   /* what the calling thread forks from now on, from its exec */
    PERF_SCOPE_PROCESS, /* some that are running, and what they start */
    PERF_SCOPE_SYSTEM,
};

/* What a sample holds, in this order. Only a page fault has an address. */
#define PERF_SAMPLE_FIELDS                                                        \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | \
     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct perf_ring {
    int cpu;
    int file;
    struct perf_event_mmap_page *page; /* followed by the data */
    size_t size;                       /* of the data */
};

struct perf_events {
    enum perf_scope scope;
    pid_t first_pid; /* of those that were running, or 0 */
    uint64_t period_ns;
    bool sees_kernel;
    bool counts_losses; /* of each event apart: since Linux 6.0 */
    VEC(struct perf_ring) rings;
    VEC(int) clocks, faults; /* the events' descriptors */
};

/* A refusal names the setting or capability that is missing. */
bool perf_events_open(struct perf_events *events, enum perf_scope scope, const number_list *pids,
                      uint32_t hz, struct error *error);

/* Whether a CPU is online now that has no events. */
bool perf_events_miss_a_cpu(const struct perf_events *events);

/* Two events that sample one thread once each, into a ring of their own: when it has run for a
 * moment, and when it next writes to the four bytes at `watched`. The second sample has `faults`.
 * There is no such event if the address is 0 or no watchpoint is to be had. `like` is open. */
bool perf_events_open_probe(struct perf_events *probe, const struct perf_events *like, pid_t tid,
                            uint64_t watched);

/* By the kernel's counters. */
uint64_t perf_events_count_faults(const struct perf_events *events);

/* The CPU samples that found no room, given those received and all lost records of any kind. */
uint64_t perf_events_count_lost(const struct perf_events *events, uint64_t samples,
                                uint64_t lost_records);

void perf_events_stop(const struct perf_events *events);
void perf_events_close(struct perf_events *events);

struct perf_sample {
    uint64_t faults; /* that it stands for; 0 for a tick of the CPU clock */
    bool is_in_kernel;
    const uint64_t *kernel_frames; /* innermost first; the first is no return address */
    size_t kernel_depth;
    struct unwind_registers registers; /* none are known for a kernel thread */
    const uint8_t *stack;              /* from the stack pointer up */
    size_t stack_size;
};

enum perf_record_kind {
    PERF_KIND_OTHER,
    PERF_KIND_SAMPLE,
    PERF_KIND_MAPPING,
    PERF_KIND_RENAME,
    PERF_KIND_EXEC,
    PERF_KIND_FORK, /* of a process or a thread */
    PERF_KIND_EXIT,
    PERF_KIND_SWITCH_IN,
    PERF_KIND_SWITCH_OUT,
    PERF_KIND_LOSS,
};

struct perf_task {
    uint32_t pid, tid;
};

/* What it points to lasts only while it is being handled. */
struct perf_record {
    enum perf_record_kind kind;
    size_t ring;
    uint64_t time_ns;         /* CLOCK_MONOTONIC */
    struct perf_task running; /* on the CPU */
    struct perf_task subject; /* differs for a fork, and where one thread names another */
    union {
        struct perf_sample sample;
        struct code_mapping mapping;
        const char *name;
        uint64_t lost;
        bool is_preempted; /* at a switch out; otherwise it went to sleep */
    };
};

/* Hands over all records stamped up to `horizon_ns`. */
void perf_records_read(const struct perf_events *events, uint64_t horizon_ns,
                       void (*handle)(void *context, struct perf_record *record), void *context);
