#include "wire/call_probe.h"

#include "wire/signal_mask.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

_Atomic uint64_t forbidden_calls[SYSTEM_CALL_NUMBERS / 64];
struct known_filters known_filters;

/* Each fails or does nothing. Where filters tend to look at an argument, it is the real one. */
static const struct trial {
    short number, arguments[3];
} trials[] = {
    /* The agent's. */
    {SYS_prctl, {PR_GET_NAME}},
    {SYS_prlimit64, {0, RLIMIT_AS}},
    {SYS_rt_sigprocmask, {SIG_BLOCK}},
    {SYS_socket, {AF_UNIX, SOCK_SEQPACKET}},
    {SYS_setsockopt, {-1, SOL_SOCKET, SO_RCVTIMEO}},
    {SYS_connect, {-1}},
    {SYS_recvmsg, {-1}},
    {SYS_sendto, {-1}},
    {SYS_madvise, {0, 0, MADV_WIPEONFORK}},
    {SYS_mremap, {1}},
    {SYS_munlock, {0}},
    {SYS_mlock2, {0}},
    {SYS_sigaltstack, {0}},
    {SYS_rt_sigaction, {SIGSEGV}},
    {SYS_tgkill, {-1}},
    {SYS_getppid, {0}},
    {SYS_getrusage, {RUSAGE_THREAD}},
    {SYS_getuid, {0}},
    {SYS_getgid, {0}},
    {SYS_getcwd, {0}},
    {SYS_getdents64, {-1}},
    {SYS_readlinkat, {-1}},
    {SYS_faccessat, {-1}},
    {SYS_fgetxattr, {-1}},
    {SYS_timer_create, {CLOCK_THREAD_CPUTIME_ID}},
    {SYS_timer_settime, {-1}},
    {SYS_timer_delete, {-1}},
    /* The recorder's, and the drop-in's. */
    {SYS_perf_event_open, {0, 0, -1}},
    {SYS_pidfd_open, {-1}},
    {SYS_pidfd_getfd, {-1}},
    {SYS_process_vm_readv, {-1}},
    {SYS_process_vm_writev, {-1}},
    {SYS_sched_getattr, {-1}},
    {SYS_sched_setattr, {-1}},
    {SYS_ptrace, {PTRACE_SEIZE, -1}},
    {SYS_memfd_create, {0}},
    {SYS_ftruncate, {-1}},
    {SYS_fallocate, {-1}},
    {SYS_close_range, {1, 0}},
    {SYS_execve, {0}},
    {SYS_setsid, {0}},
};

enum { TRIALS = sizeof trials / sizeof *trials };
_Static_assert(TRIALS <= 64, "each needs a bit");

static void forbid_here(long number)
{
    forbidden_calls[number / 64] |= (uint64_t)1 << number % 64;
}

void call_probe_forbid(long number)
{
    for (unsigned i = 0; i < TRIALS; i++)
        if (trials[i].number == number)
            __atomic_fetch_or(&known_filters.fatal_calls, (uint64_t)1 << i, __ATOMIC_RELAXED);
    forbid_here(number);
}

/* The number on the last line of a file in /proc that begins with `key`, after its newline. */
static uint64_t read_field(const char *path, const char *key, uint64_t otherwise)
{
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return otherwise;
    char text[512] = {0};
    uint64_t number = 0;
    size_t matched = 0;
    for (long size; (size = SYSTEM_CALL(SYS_read, file, text, sizeof text)) > 0;) {
        for (const char *at = text; at < text + size; at++) {
            if (*at == '\n')
                matched = 1;
            else if (key[matched])
                matched = *at == key[matched] ? matched + 1 : 0;
            else if (*at == ':')
                number = 0;
            else if (*at >= '0' && *at <= '9')
                number = 10 * number + (uint64_t)(*at - '0');
        }
    }
    SYSTEM_CALL(SYS_close, file);
    return number;
}

/* Linux 5.9 added the count, on the line after the mode. Before, the mode has to stand for it. */
#define FILTERS_KEY "\nSeccomp"
#define OWN_STATUS "/proc/thread-self/status"

static uint64_t count_parents_filters(void)
{
    char path[] = "/proc/0000000000/status", *digit = path + strlen("/proc/0000000000");
    for (uint32_t pid = (uint32_t)read_field(OWN_STATUS, "\nPPid", 0); pid; pid /= 10)
        *--digit = (char)('0' + pid % 10);
    while (*--digit ==
           '0') /* a number may not begin with zeros, but a path may have more slashes */
        *digit = '/';
    return read_field(path, FILTERS_KEY, 0);
}

/* In the child. No handler of the program may run, and a death must leave no core file. The calls
 * that see to this count as the first three trials. */
static _Noreturn void run_trials(volatile unsigned *current)
{
    unsigned first = *current;
    *current = 2;
    signals_block_all();
    *current = 1;
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_CORE, &(struct rlimit){0}, NULL);
    *current = 0;
    SYSTEM_CALL(SYS_prctl, PR_SET_DUMPABLE, 0);
    for (*current = first; *current < TRIALS; ++*current) {
        const struct trial *trial = &trials[*current];
        SYSTEM_CALL(trial->number, trial->arguments[0], trial->arguments[1], trial->arguments[2]);
    }
    for (;;)
        system_call(SYS_exit_group, 0, 0, 0, 0, 0, 0);
}

/* The child sends no signal as it ends, so the program's own waits never see it. */
static bool dies_in_trials(volatile unsigned *current)
{
    long child = system_call(SYS_clone, CLONE_UNTRACED, 0, 0, 0, 0, 0);
    if (!child)
        run_trials(current);
    int status = 0;
    while (child > 0 && system_call(SYS_wait4, child, (long)&status, __WALL, 0, 0, 0) == -EINTR)
        ;
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS && *current < TRIALS;
}

static void probe(void)
{
    long page = SYSTEM_CALL(SYS_mmap, NULL, sizeof(unsigned), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page < 0)
        return;
    volatile unsigned *current = (unsigned *)page;
    while (dies_in_trials(current) && !system_call_is_forbidden(trials[*current].number))
        call_probe_forbid(trials[*current].number);
    SYSTEM_CALL(SYS_munmap, page, sizeof(unsigned));
}

static void run(struct known_filters inherited, bool may_fork)
{
    for (unsigned i = 0; i < TRIALS; i++)
        if (inherited.fatal_calls >> i & 1)
            call_probe_forbid(trials[i].number);
    uint64_t known = MAX(inherited.count, known_filters.count);
    uint64_t count = read_field(OWN_STATUS, FILTERS_KEY, known);
    if (count > known && !may_fork && count_parents_filters() < count) {
        for (unsigned i = 0; i < TRIALS; i++)
            if (trials[i].number != SYS_prlimit64)
                forbid_here(trials[i].number);
        count = known;
    }
    if (count > known)
        probe();
    known_filters.count = count;
}

void call_probe_run(struct known_filters inherited)
{
    run(inherited, true);
}

void call_probe_run_if_safe(struct known_filters inherited)
{
    run(inherited, false);
}

void call_probe_run_once(void)
{
    static _Atomic bool has_run;
    if (!has_run && !atomic_exchange(&has_run, true))
        call_probe_run((struct known_filters){0});
}
