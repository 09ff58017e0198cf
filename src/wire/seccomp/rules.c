#include "wire/seccomp/rules.h"

#include "wire/cpu.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

const struct agent_calls agent_calls = {
    .usual = CALL_LIST(SYS_close, SYS_connect, SYS_faccessat, SYS_fgetxattr, SYS_futex, SYS_getcwd,
                       SYS_getgid, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_madvise,
                       SYS_mmap, SYS_mprotect, SYS_munmap, SYS_newfstatat, SYS_openat, SYS_prctl,
                       SYS_pread64, SYS_prlimit64, SYS_readlinkat, SYS_recvmsg, SYS_read,
                       SYS_rt_sigprocmask, SYS_setsockopt, SYS_sigaltstack, SYS_socket, SYS_tgkill),
    /* It calls the last only in the program's place. */
    .optional = CALL_LIST(SYS_getrusage, SYS_mlock2, SYS_mremap, SYS_munlock, SYS_restart_syscall,
                          SYS_rt_sigaction, SYS_sendto, SYS_mlockall),
    .timers = CALL_LIST(SYS_clock_gettime, SYS_rt_sigaction, SYS_rt_sigqueueinfo, SYS_rt_sigreturn,
                        SYS_rt_tgsigqueueinfo, SYS_timer_create, SYS_timer_delete,
                        SYS_timer_settime, SYS_rt_sigprocmask, SYS_sigaltstack, SYS_rt_sigpending),
    .late_timers = CALL_LIST(SYS_getdents64),
    .attaching = CALL_LIST(SYS_rt_sigtimedwait),
};

/* What the accumulator may hold on reaching an instruction; none, if it is not reached. */
enum { HOLDS_NUMBER = 1, HOLDS_ARCHITECTURE = 2, HOLDS_OTHER = 4 };

struct paths {
    uint8_t holds[BPF_MAXINSNS];
};

static void reach(struct paths *paths, size_t index, unsigned holds)
{
    if (index < BPF_MAXINSNS)
        paths->holds[index] |= holds;
}

static bool is_taken(struct sock_filter jump, uint32_t value)
{
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
        return value == jump.k;
    case BPF_JGT:
        return value > jump.k;
    case BPF_JGE:
        return value >= jump.k;
    default:
        return value & jump.k;
    }
}

static void follow_branch(struct paths *paths, size_t index, struct sock_filter jump,
                          uint32_t number)
{
    for (unsigned kind = HOLDS_NUMBER; kind <= HOLDS_OTHER; kind *= 2) {
        bool is_unknown = kind == HOLDS_OTHER || BPF_SRC(jump.code) == BPF_X;
        bool taken = is_taken(jump, kind == HOLDS_NUMBER ? number : PROCESSOR_AUDIT_ARCH);
        if (is_unknown || taken)
            reach(paths, index + 1 + jump.jt, paths->holds[index] & kind);
        if (is_unknown || !taken)
            reach(paths, index + 1 + jump.jf, paths->holds[index] & kind);
    }
}

static unsigned holds_after(struct sock_filter step, unsigned before)
{
    bool loads = step.code == (BPF_LD | BPF_W | BPF_ABS);
    if (loads && step.k == offsetof(struct seccomp_data, nr))
        return HOLDS_NUMBER;
    if (loads && step.k == offsetof(struct seccomp_data, arch))
        return HOLDS_ARCHITECTURE;
    bool writes = BPF_CLASS(step.code) == BPF_LD || BPF_CLASS(step.code) == BPF_ALU ||
                  step.code == (BPF_MISC | BPF_TXA);
    return writes ? HOLDS_OTHER : before;
}

static bool is_harmless(struct sock_filter result, bool may_fail)
{
    uint32_t action = result.k & SECCOMP_RET_ACTION_FULL;
    return BPF_RVAL(result.code) == BPF_K &&
           (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
            (may_fail && (action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
                          action == SECCOMP_RET_USER_NOTIF)));
}

/* Jumps go only forwards, so one pass finds every path. */
static bool threatens_call(const struct sock_fprog *filter, uint32_t number, bool may_fail)
{
    struct paths paths = {{HOLDS_OTHER}};
    for (size_t index = 0; index < filter->len; index++) {
        struct sock_filter step = filter->filter[index];
        if (!paths.holds[index])
            continue;
        if (step.code == (BPF_JMP | BPF_JA))
            reach(&paths, index + 1 + step.k, paths.holds[index]);
        else if (BPF_CLASS(step.code) == BPF_JMP)
            follow_branch(&paths, index, step, number);
        else if (BPF_CLASS(step.code) != BPF_RET)
            reach(&paths, index + 1, holds_after(step, paths.holds[index]));
        else if (!is_harmless(step, may_fail))
            return true;
    }
    return false;
}

size_t seccomp_find_threatened(const struct sock_fprog *filter, struct call_list calls,
                               bool may_fail)
{
    size_t i = 0;
    while (i < calls.count && !threatens_call(filter, calls.numbers[i], may_fail))
        i++;
    return i;
}
