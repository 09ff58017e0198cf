/* The profiles that the environment asks for, and what becomes of any profile at a fork, an exec,
 * an exit or a sandbox. */
#include "agent/core/process.h"
#include "agent/hooks.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/process/host.h"
#include "agent/process/seccomp_filter.h"
#include "agent/timer/signal_hooks.h"
#include "gperftools/library/cpu.h"
#include "gperftools/library/heap.h"
#include "gperftools/library/message.h"
#include "gperftools/library/settings.h"

#include <gperftools/heap-profiler.h>

/* More than a fork takes to reach its exec. */
enum { BRIEF_CPU_NS = 20000000 };

EXPORT const char *drop_in_version(void) __asm__(DROP_IN_MARK);
const char *drop_in_version(void)
{
    return CAIRN_VERSION;
}

/* Exported, so that a small stack is seen even before any profile has begun. */
EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
    agent_ensure_started();
    return signal_set_stack(stack, old);
}

static const char *name_for(const struct output_setting *output, const char *run)
{
    JOIN(state.name, output->name, output->adds_pid ? "_" : "",
         output->adds_pid ? digits_of(state.pid, 0).text : "", run ? "." : "", run ? run : "");
    return state.name;
}

static void start_cpu(void)
{
    inherited.cpu_is_automatic = cpu_start(name_for(&settings.cpu, NULL));
}

/* A libtcmalloc that comes later in the search order may have started it already. */
static void start_heap(void)
{
    heap_start(name_for(&settings.heap, NULL), settings.removes_old_dumps);
    inherited.heap_is_automatic = state.heap_is_on;
}

static void toggle_cpu(int number)
{
    (void)number;
    if (!state_lock())
        return;
    if (state.cpu_is_on)
        cpu_stop(MAIL_STOP_CPU);
    else
        cpu_start(name_for(&settings.cpu, digits_of(state.toggled_runs++, 0).text));
    state_unlock();
}

static void dump_heap(int number)
{
    (void)number;
    HeapProfilerDump("signal");
}

/* It serves a profiler that is off, since that library comes later in the search order. */
static bool is_gperftools_handler(const struct output_setting *output, void (*handler)(int))
{
    const struct link_map *module = loaded_module_at((uintptr_t)handler);
    return module && module != agent_module && loaded_function(module, output->start_function);
}

static void handle_signal(const struct output_setting *output, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
    uint64_t number;
    bool is_signal = text_parse_number(output->signal, &number) && number < NSIG &&
                     libc.sigaction((int)number, NULL, &old) == 0;
    bool replaces = is_signal && is_gperftools_handler(output, old.sa_handler);
    if (is_signal && old.sa_handler != SIG_DFL && old.sa_handler != SIG_IGN && !replaces)
        SAY("cairn: ", output->signal_variable, "=", output->signal,
            " is ignored, since that signal has a handler; choose another");
    else if (!is_signal || libc.sigaction((int)number, &action, NULL) != 0)
        SAY("cairn: ", output->signal_variable, "=", output->signal,
            " is ignored; give the number of a signal that can be handled, such as 12");
    else if (!replaces) /* or it has said so */
        SAY("Using signal ", digits_of(number, 0).text, " as ", output->profile_kind,
            " profiling switch");
}

static void continue_in_child(void)
{
    settings.cpu.adds_pid = settings.heap.adds_pid = true;
    if (!(inherited.cpu_is_automatic || inherited.heap_is_automatic) || settings.is_under_record ||
        !state_lock())
        return;
    state.is_forked = true;
    if (inherited.heap_is_automatic)
        start_heap();
    if (inherited.cpu_is_automatic)
        start_cpu();
    state_unlock();
}

/* If gperftools itself comes first in the search order, the variable is for it. */
static bool is_asked_for(const struct output_setting *output)
{
    return *output->name && loaded_definer(_r_debug.r_map, output->start_function) == agent_module;
}

/* What a handler could not safely do later. */
static void prepare(const struct output_setting *output, void (*handler)(int))
{
    process_pause(); /* an earlier constructor may have begun a heap profile */
    settings_mark_for_children(output);
    process_resume();
    if (!settings.is_under_record)
        hooks_install(HOOKS_PROCESS, WIRE_ORIGIN_LATE);
    if (output->signal)
        handle_signal(output, handler);
}

__attribute__((constructor)) static void begin(void)
{
    agent_ensure_started();
    settings_read();
    hooks_prepare();
    bool wants_cpu = is_asked_for(&settings.cpu);
    bool wants_heap = is_asked_for(&settings.heap);
    if (!(wants_cpu || wants_heap) || !state_lock())
        return;
    if (wants_cpu)
        prepare(&settings.cpu, toggle_cpu);
    if (wants_heap)
        prepare(&settings.heap, dump_heap);
    pthread_atfork(NULL, NULL, continue_in_child);
    if (wants_heap)
        start_heap();
    if (wants_cpu && !settings.cpu.signal)
        start_cpu();
    else if (wants_cpu && !settings.is_under_record)
        hooks_install(HOOKS_SIGNALS, WIRE_ORIGIN_LATE);
    state_unlock();
}

static bool is_profiling(void)
{
    return (state.cpu_is_on || state.heap_is_on) && !inherited.may_not_call &&
           !process.is_sandboxed && SYSTEM_CALL(SYS_getpid) == state.pid;
}

static bool is_brief_fork(void)
{
    struct timespec used = {0};
    SYSTEM_CALL(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
    return state.is_forked && nanoseconds_of(used) < BRIEF_CPU_NS;
}

static void finish(bool is_exec)
{
    if (!(state.cpu_is_on || state.heap_is_on) || !state_lock())
        return;
    bool abandons = is_exec && is_brief_fork();
    cpu_stop(abandons && inherited.cpu_is_automatic ? MAIL_ABANDON_CPU : MAIL_FINISH_CPU);
    if (abandons && inherited.heap_is_automatic)
        heap_stop();
    else
        heap_dump(MAIL_FINISH_HEAP, is_exec ? "Calling exec" : "Exiting");
    state_unlock();
}

static void before_exit(void)
{
    finish(false);
}

static void before_exec(void)
{
    finish(true);
}

static void after_failed_exec(void)
{
    if (!state_lock())
        return;
    SAY("cairn: profiling ended for an exec, which then failed; what follows is not profiled");
    state_unlock();
}

static void before_filter(const struct sock_fprog *filter)
{
    static const uint16_t to_ask[] = {
        SYS_clock_gettime, SYS_fstat,          SYS_futex,           SYS_getcwd,
        SYS_getpid,        SYS_kill,           SYS_madvise,         SYS_mmap,
        SYS_munmap,        SYS_rt_sigprocmask, SYS_rt_sigtimedwait, SYS_wait4,
        SYS_write,
    };
    /* To begin a profile. The recorder inherits the filter, but its death would not harm the
     * program. */
    static const uint16_t to_launch[] = {
        SYS_clone,  SYS_close, SYS_execve,    SYS_ftruncate,  SYS_memfd_create,
        SYS_openat, SYS_prctl, SYS_prlimit64, SYS_readlinkat,
    };
    if (seccomp_filter_threatens(filter, to_ask, COUNT_OF(to_ask)) ||
        seccomp_filter_threatens_late_timers(filter))
        inherited.may_not_call = true;
    if (seccomp_filter_threatens(filter, to_launch, COUNT_OF(to_launch)) ||
        seccomp_filter_threatens_agent(filter, true))
        inherited.may_not_launch = true;
}

static void before_strict_mode(void)
{
    inherited.may_not_call = true;
}

const struct agent_host agent_host = {
    .before_exit = before_exit,
    .watches_exec = is_profiling,
    .before_exec = before_exec,
    .after_failed_exec = after_failed_exec,
    .before_filter = before_filter,
    .before_strict_mode = before_strict_mode,
};
