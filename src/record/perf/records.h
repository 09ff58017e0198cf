/* The kernel's records (perf_event_open(2)), decoded and merged from all CPUs in order of time. */
#pragma once

#include "record/perf/events.h"
#include "record/remote/code_file.h"
#include "unwind/cpu.h"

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
    };
};

/* Hands over all records stamped up to `horizon_ns`. */
void perf_records_read(const struct perf_events *events, uint64_t horizon_ns,
                       void (*handle)(void *context, struct perf_record *record), void *context);
