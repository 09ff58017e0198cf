#include "record/cpu/events.h"

#include "base/map.h"
#include "os/limits.h"
#include "os/procfs.h"
#include "record/common/cpu.h"
#include "record/cpu/online.h"
#include "wire/call_probe.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    STACK_BYTES = 65528, /* the kernel's limit; each sample takes this much of a ring */
    FAULT_HZ = 97,       /* a stack copy at every fault would make a run several times slower */
    RING_BYTES_PER_KHZ = 4 << 20,
    MAX_RING_BYTES = 32 << 20,
    MIN_RING_BYTES = 256 << 10,
    THREAD_LISTINGS = 4,
    READ_LOST_RECORDS = 1 << 4, /* PERF_FORMAT_LOST, which older headers lack */
    PROBE_RING_BYTES = 64 << 10,
    PROBE_STACK_BYTES = 30000,
    PROBE_PERIOD_NS = 25000,
    MEMORY_PARTS = 8, /* the rings take at most one of these, of a limit on memory */
};

struct opener {
    struct perf_events *events;
    number_list cpus;
    size_t ring_bytes;
    bool has_build_ids; /* since Linux 5.12 */
    bool ring_was_refused;
};

static struct perf_event_attr common_attributes(const struct opener *opener)
{
    const struct perf_events *events = opener->events;
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .sample_type = PERF_SAMPLE_FIELDS,
        .sample_regs_user = PERF_REGISTER_MASK,
        .sample_stack_user = STACK_BYTES,
        .disabled = 1,
        .inherit = events->scope != PERF_SCOPE_SYSTEM,
        .enable_on_exec = events->scope == PERF_SCOPE_CHILD,
        .exclude_kernel = !events->sees_kernel,
        .exclude_hv = 1,
        .exclude_callchain_kernel = !events->sees_kernel,
        .exclude_callchain_user = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)(opener->ring_bytes / 16),
    };
}

static int open_event(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    return (int)SYSCALL_IF_ALLOWED(SYS_perf_event_open, attributes, tid, cpu, -1,
                                   PERF_FLAG_FD_CLOEXEC);
}

static int open_clock(const struct opener *opener, pid_t tid, int cpu)
{
    struct perf_event_attr attributes = common_attributes(opener);
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = opener->events->period_ns;
    attributes.exclude_idle = 1;
    attributes.read_format = opener->events->counts_losses ? READ_LOST_RECORDS : 0;
    return open_event(&attributes, tid, cpu);
}

/* All other records come through this event, so that the clock loses only samples. */
static int open_faults(const struct opener *opener, pid_t tid, int cpu)
{
    struct perf_event_attr attributes = common_attributes(opener);
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
    attributes.freq = 1;
    attributes.sample_freq = FAULT_HZ;
    attributes.exclude_callchain_kernel = 1;
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task =
        1;
    attributes.build_id = opener->has_build_ids;
    attributes.context_switch = opener->events->scope != PERF_SCOPE_SYSTEM;
    return open_event(&attributes, tid, cpu);
}

static bool send_to_ring(struct opener *opener, int file, int cpu)
{
    VEC_EACH (ring, opener->events->rings)
        if (ring->cpu == cpu)
            return ioctl(file, PERF_EVENT_IOC_SET_OUTPUT, ring->file) == 0;
    void *page = mmap(NULL, (size_t)getpagesize() + opener->ring_bytes, PROT_READ | PROT_WRITE,
                      MAP_SHARED, file, 0);
    opener->ring_was_refused = page == MAP_FAILED;
    if (page != MAP_FAILED)
        VEC_PUSH(opener->events->rings, (struct perf_ring){cpu, file, page, opener->ring_bytes});
    return page != MAP_FAILED;
}

/* An event that is inherited can only be mapped for one CPU. These functions leave errno set. */
static bool open_for_task(struct opener *opener, pid_t tid)
{
    struct perf_events *events = opener->events;
    for (size_t i = 0; i < opener->cpus.count; i++) {
        int cpu = opener->cpus.items[i];
        int clock = open_clock(opener, tid, cpu);
        if (clock < 0 && errno == ENODEV)
            continue; /* the CPU has just gone offline */
        if (clock < 0)
            return false;
        VEC_PUSH(events->clocks, clock);
        int faults = send_to_ring(opener, clock, cpu) ? open_faults(opener, tid, cpu) : -1;
        if (faults < 0)
            return false;
        VEC_PUSH(events->faults, faults);
        if (!send_to_ring(opener, faults, cpu))
            return false;
    }
    return events->rings.count;
}

/* Lists the threads again and again, as one that is not covered yet may start another. */
static bool open_for_process(struct opener *opener, pid_t pid)
{
    struct map covered = {0};
    int failure = 0;
    for (size_t listing = 0, before = SIZE_MAX;
         listing < THREAD_LISTINGS && before != covered.count; listing++) {
        before = covered.count;
        number_list tids = procfs_threads(pid);
        VEC_EACH (tid, tids) {
            if (!failure && !map_get(&covered, (uint64_t)*tid) && !open_for_task(opener, *tid) &&
                errno != ESRCH)
                failure = errno;
            map_put(&covered, (uint64_t)*tid, true);
        }
        VEC_FREE(tids);
    }
    map_free(&covered);
    errno = failure ? failure : ESRCH;
    return !failure && opener->events->rings.count;
}

/* Any but the first may have ended. */
static bool open_for_processes(struct opener *opener, const number_list *pids)
{
    VEC_EACH (pid, *pids)
        if (!open_for_process(opener, *pid))
            return false;
    return true;
}

static int read_paranoia(void)
{
    char text[16];
    bool is_read = read_short_file("/proc/sys/kernel/perf_event_paranoid", text, sizeof text);
    return is_read ? (int)strtol(text, NULL, 10) : 2;
}

static bool explain(const struct opener *opener, pid_t pid, int cause, struct error *error)
{
    enum perf_scope scope = opener->events->scope;
    int paranoia = read_paranoia(), needed = scope == PERF_SCOPE_SYSTEM ? 0 : 2;
    /* Only Debian's and Ubuntu's kernels know levels above 2, and they ask for more. */
    const char *capability = paranoia > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
    if (opener->ring_was_refused)
        return FAIL(error,
                    "no locked memory is left for perf events; raise `ulimit -l` or the sysctl "
                    "kernel.perf_event_mlock_kb");
    if (cause == ESRCH)
        return FAIL(error, "there is no process %d", pid);
    if (cause == EMFILE)
        return FAIL(error,
                    "perf events need two descriptors for each thread and CPU; raise `ulimit -n`");
    if (cause == EACCES && paranoia > needed)
        return FAIL(
            error,
            "perf events are denied: the sysctl kernel.perf_event_paranoid is %d; set it to %d "
            "or less, or run with the capability %s (as root)",
            paranoia, needed, capability);
    if (cause == EACCES && scope == PERF_SCOPE_PROCESS)
        return FAIL(
            error,
            "perf events are denied for process %d; run as its user, or with the capabilities "
            "CAP_PERFMON and CAP_SYS_PTRACE (as root)",
            pid);
    if (cause == EACCES || cause == EPERM || cause == ENOSYS)
        return FAIL(
            error,
            "perf events are denied (%s) by a seccomp filter, a security module or the kernel's "
            "build; in a container, grant the capability %s. The sysctl "
            "kernel.perf_event_paranoid is %d and must be %d or less without it",
            strerror(cause), capability, paranoia, needed);
    return FAIL(error, "cannot open perf events: %s", strerror(cause));
}

/* False if there is nothing more to give up. */
static bool ask_for_less(struct opener *opener, int cause)
{
    if (opener->ring_was_refused)
        return (opener->ring_bytes /= 2) >= MIN_RING_BYTES;
    struct perf_events *events = opener->events;
    bool *newest = events->counts_losses ? &events->counts_losses : &opener->has_build_ids;
    bool *feature = cause == EINVAL ? newest : &events->sees_kernel;
    if (!*feature || (cause != EINVAL && cause != EACCES && cause != EPERM))
        return false;
    *feature = false;
    return true;
}

static void control_all(const struct perf_events *events, unsigned long request)
{
    VEC_EACH (file, events->faults)
        ioctl(*file, request, 0);
    VEC_EACH (file, events->clocks)
        ioctl(*file, request, 0);
}

static size_t choose_ring_bytes(enum perf_scope scope, uint32_t hz, size_t cpus)
{
    /* Every new process makes the sampler read files, and a whole system has many. */
    size_t bytes = (size_t)RING_BYTES_PER_KHZ * (scope == PERF_SCOPE_SYSTEM && cpus <= 32 ? 4 : 1);
    while (bytes < MAX_RING_BYTES && bytes / RING_BYTES_PER_KHZ * 1500 < hz)
        bytes *= 2;
    uint64_t allowed = limits_memory() / MEMORY_PARTS / cpus;
    while (bytes > MIN_RING_BYTES && bytes > allowed)
        bytes /= 2;
    return bytes;
}

static bool open_what_is_granted(struct opener *opener, const number_list *pids,
                                 struct error *error)
{
    enum perf_scope scope = opener->events->scope;
    while (!(scope == PERF_SCOPE_PROCESS
                 ? open_for_processes(opener, pids)
                 : open_for_task(opener, scope == PERF_SCOPE_SYSTEM ? -1 : 0))) {
        int cause = errno;
        perf_events_close(opener->events);
        if (!ask_for_less(opener, cause))
            return explain(opener, opener->events->first_pid, cause, error);
        opener->ring_was_refused = false;
    }
    return true;
}

bool perf_events_open(struct perf_events *events, enum perf_scope scope, const number_list *pids,
                      uint32_t hz, struct error *error)
{
    *events = (struct perf_events){.scope = scope,
                                   .first_pid = pids->count ? pids->items[0] : 0,
                                   .period_ns = 1000000000 / hz,
                                   .sees_kernel = true,
                                   .counts_losses = true};
    struct opener opener = {events, online_cpus_list(events->first_pid), .has_build_ids = true};
    opener.ring_bytes = choose_ring_bytes(scope, hz, opener.cpus.count);
    bool is_open = open_what_is_granted(&opener, pids, error);
    VEC_FREE(opener.cpus);
    if (is_open && scope != PERF_SCOPE_CHILD)
        control_all(events, PERF_EVENT_IOC_ENABLE);
    return is_open;
}

bool perf_events_miss_a_cpu(const struct perf_events *events)
{
    number_list online = online_cpus_list(events->first_pid);
    size_t covered = 0;
    VEC_EACH (cpu, online)
        VEC_EACH (ring, events->rings)
            covered += ring->cpu == *cpu;
    bool misses = covered < online.count;
    VEC_FREE(online);
    return misses;
}

bool perf_events_open_probe(struct perf_events *probe, const struct perf_events *like, pid_t tid,
                            uint64_t watched)
{
    *probe = (struct perf_events){PERF_SCOPE_PROCESS, .period_ns = PROBE_PERIOD_NS,
                                  .sees_kernel = like->sees_kernel};
    struct opener opener = {probe, .ring_bytes = PROBE_RING_BYTES};
    struct perf_event_attr attributes = common_attributes(&opener);
    attributes.inherit = 0;
    attributes.exclude_callchain_kernel = 1;
    attributes.sample_stack_user = PROBE_STACK_BYTES;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = probe->period_ns;
    int clock = open_event(&attributes, tid, -1);
    if (clock < 0)
        return false;
    VEC_PUSH(probe->clocks, clock);
    if (!send_to_ring(&opener, clock, -1)) {
        perf_events_close(probe);
        return false;
    }

    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.config = 0;
    attributes.sample_period = attributes.exclude_kernel = 1;
    attributes.bp_type = HW_BREAKPOINT_W;
    attributes.bp_addr = watched;
    attributes.bp_len = HW_BREAKPOINT_LEN_4;
    int watchpoint = watched ? open_event(&attributes, tid, -1) : -1;
    if (watchpoint >= 0 && send_to_ring(&opener, watchpoint, -1) &&
        ioctl(watchpoint, PERF_EVENT_IOC_REFRESH, 1) == 0)
        VEC_PUSH(probe->faults, watchpoint);
    else if (watchpoint >= 0)
        close(watchpoint);
    ioctl(clock, PERF_EVENT_IOC_REFRESH, 1);
    return true;
}

uint64_t perf_events_count_faults(const struct perf_events *events)
{
    uint64_t total = 0, count;
    VEC_EACH (file, events->faults)
        total += read(*file, &count, sizeof count) == sizeof count ? count : 0;
    return total;
}

uint64_t perf_events_count_lost(const struct perf_events *events, uint64_t samples,
                                uint64_t lost_records)
{
    uint64_t cpu_ns = 0, lost = 0;
    VEC_EACH (file, events->clocks) {
        uint64_t counts[2] = {0};
        if (read(*file, counts, sizeof counts) > 0) {
            cpu_ns += counts[0];
            lost += counts[1];
        }
    }
    uint64_t due = cpu_ns / events->period_ns;
    return events->counts_losses ? lost : MIN(lost_records, due - MIN(due, samples));
}

void perf_events_stop(const struct perf_events *events)
{
    control_all(events, PERF_EVENT_IOC_DISABLE);
}

void perf_events_close(struct perf_events *events)
{
    VEC_EACH (ring, events->rings)
        munmap(ring->page, (size_t)getpagesize() + ring->size);
    VEC_EACH (file, events->clocks)
        close(*file);
    VEC_EACH (file, events->faults)
        close(*file);
    VEC_FREE(events->rings);
    VEC_FREE(events->clocks);
    VEC_FREE(events->faults);
}
