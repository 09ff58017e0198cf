/* The profiles that the environment asks for, and what becomes of any profile at a fork, an exec,
 * an exit or a sandbox. */
#include "agent/late.h"
#include "agent/loaded.h"
#include "agent/next.h"
#include "agent/process.h"
#include "agent/seccomp_filter.h"
#include "dropin/cpu.h"
#include "dropin/heap.h"
#include "dropin/hooks.h"
#include "dropin/message.h"
#include "dropin/settings.h"

/* More than a fork takes to reach its exec. */
enum { BRIEF_CPU_NS = 20000000 };

EXPORT const char *mark(void) __asm__(LATE_AGENT_MARK);
const char *mark(void)
{
    return CAIRN_VERSION;
}

static const char *name_for(const struct output_setting *output, const char *run)
{
    JOIN(state.name, output->name, output->adds_pid ? "_" : "",
         output->adds_pid ? digits_of(state.pid, 0).text : "", run ? "." : "", run ? run : "");
    return state.name;
}

static void start_cpu(struct turn *turn)
{
    legacy.cpu_is_automatic = cpu_start(turn, name_for(&settings.cpu, NULL));
}

/* A libtcmalloc that comes later in the search order may have started it already. */
static void start_heap(void)
{
    heap_start(name_for(&settings.heap, NULL), settings.removes_old_dumps);
    legacy.heap_is_automatic = state.heap_is_on;
}

static void toggle_cpu(int number)
{
    (void)number;
    struct turn turn;
    if (!turn_begin(&turn))
        return;
    if (state.cpu_is_on)
        cpu_stop(MAIL_STOP_CPU);
    else
        cpu_start(&turn, name_for(&settings.cpu, digits_of(state.toggled_runs++, 0).text));
    turn_end(&turn);
}

static void dump_heap(int number)
{
    (void)number;
    struct turn turn;
    if (!turn_begin(&turn))
        return;
    heap_dump(MAIL_DUMP_HEAP, "signal");
    turn_end(&turn);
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
    bool is_signal = settings_parse_number(output->signal, &number) && number < NSIG &&
                     libc.sigaction((int)number, NULL, &old) == 0;
    bool replaces = is_signal && is_gperftools_handler(output, old.sa_handler);
    if (is_signal && old.sa_handler != SIG_DFL && old.sa_handler != SIG_IGN && !replaces)
        SAY("cairn: ", output->signal_variable, "=", output->signal,
            " is ignored, since that signal has a handler; choose another");
    else if (!is_signal || libc.sigaction((int)number, &action, NULL) != 0)
        SAY("cairn: ", output->signal_variable, "=", output->signal,
            " is ignored; give the number of a signal that can be handled, such as 12");
    else if (!replaces) /* or it has said so */
        SAY("Using signal ", digits_of(number, 0).text, " as ", output->subject,
            " profiling switch");
}

static void continue_in_child(void)
{
    process.records_heap = false;
    settings.cpu.adds_pid = settings.heap.adds_pid = true;
    struct turn turn;
    if (!(legacy.cpu_is_automatic || legacy.heap_is_automatic) || settings.is_under_record ||
        !turn_begin(&turn))
        return;
    state.is_forked = true;
    if (legacy.heap_is_automatic)
        start_heap();
    if (legacy.cpu_is_automatic)
        start_cpu(&turn);
    turn_end(&turn);
}

/* If gperftools itself comes first in the search order, the variable is for it. */
static bool is_asked_for(const struct output_setting *output)
{
    return *output->name && loaded_definer(_r_debug.r_map, output->start_function) == agent_module;
}

/* What a handler could not safely do later. */
static void prepare(const struct output_setting *output, void (*handler)(int))
{
    bool records_heap = process.records_heap; /* an earlier constructor may have begun that */
    process.records_heap = false;
    settings_mark_for_children(output);
    process.records_heap = records_heap;
    if (!settings.is_under_record)
        hooks_install(HOOKS_PROCESS);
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
    struct turn turn;
    if (!(wants_cpu || wants_heap) || !turn_begin(&turn))
        return;
    if (wants_cpu)
        prepare(&settings.cpu, toggle_cpu);
    if (wants_heap)
        prepare(&settings.heap, dump_heap);
    pthread_atfork(NULL, NULL, continue_in_child);
    if (wants_heap)
        start_heap();
    if (wants_cpu && !settings.cpu.signal)
        start_cpu(&turn);
    else if (wants_cpu && !settings.is_under_record)
        hooks_install(HOOKS_SIGNALS);
    turn_end(&turn);
}

bool late_is_profiling(void)
{
    return (state.cpu_is_on || state.heap_is_on) && !legacy.may_not_call && !process.is_confined &&
           SYSTEM_CALL(SYS_getpid) == state.pid;
}

static bool is_brief_fork(void)
{
    struct timespec used = {0};
    SYSTEM_CALL(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used);
    return state.is_forked && nanoseconds_of(used) < BRIEF_CPU_NS;
}

static void finish(bool is_exec)
{
    struct turn turn;
    if (!(state.cpu_is_on || state.heap_is_on) || !turn_begin(&turn))
        return;
    bool abandons = is_exec && is_brief_fork();
    cpu_stop(abandons && legacy.cpu_is_automatic ? MAIL_ABANDON_CPU : MAIL_FINISH_CPU);
    if (abandons && legacy.heap_is_automatic)
        heap_stop();
    else
        heap_dump(MAIL_FINISH_HEAP, is_exec ? "Calling exec" : "Exiting");
    turn_end(&turn);
}

void late_before_exit(void)
{
    finish(false);
}

void late_before_exec(void)
{
    finish(true);
}

void late_after_failed_exec(void)
{
    struct turn turn;
    if (!turn_begin(&turn))
        return;
    SAY("cairn: profiling ended for an exec, which then failed; what follows is not profiled");
    turn_end(&turn);
}

void late_before_filter(const struct sock_fprog *filter)
{
    static const uint16_t to_ask[] = {
        SYS_clock_gettime, SYS_fstat,          SYS_futex,           SYS_getcwd,
        SYS_getpid,        SYS_kill,           SYS_madvise,         SYS_mmap,
        SYS_munmap,        SYS_rt_sigprocmask, SYS_rt_sigtimedwait, SYS_wait4,
        SYS_write,         SYS_read,           SYS_getdents64,
    };
    /* To begin a profile. The recorder inherits the filter, but its death would not harm the
     * program. */
    static const uint16_t to_launch[] = {
        SYS_clone,  SYS_close, SYS_execve,    SYS_ftruncate,  SYS_memfd_create,
        SYS_openat, SYS_prctl, SYS_prlimit64, SYS_readlinkat,
    };
    if (seccomp_filter_threatens(filter, to_ask, COUNT_OF(to_ask)))
        legacy.may_not_call = true;
    if (seccomp_filter_threatens(filter, to_launch, COUNT_OF(to_launch)) ||
        seccomp_filter_threatens_agent(filter, true))
        legacy.may_not_launch = true;
}

void late_before_strict_mode(void)
{
    legacy.may_not_call = true;
}
