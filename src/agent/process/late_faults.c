#include "agent/process/late_faults.h"

#include "agent/loader/next.h"
#include "wire/system.h"

#include <sys/single_threaded.h>

enum { WAITS = 20, WAIT_NS = 50000000 };

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};

static struct {
    _Atomic long exiting_tid;
    long pid;
    _Atomic uint32_t is_waiting;
    struct sigaction program_actions[COUNT_OF(fault_signals)];
} late;

/* The wait is bounded, since the thread may have a lock that `exit` needs. */
static void on_fault(int number, siginfo_t *cause, __attribute__((unused)) void *context)
{
    long pid = SYSTEM_CALL(SYS_getpid), tid = SYSTEM_CALL(SYS_gettid);
    bool is_own = cause->si_code > 0 || cause->si_pid == pid;
    if (is_own && pid == late.pid && tid != late.exiting_tid)
        for (int waits = WAITS; waits; waits -= !late.is_waiting)
            futex_wait(&late.is_waiting, late.is_waiting, WAIT_NS);
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        if (fault_signals[i] == number)
            libc.sigaction(number, &late.program_actions[i], NULL);
    /* A faulting instruction runs again by itself. */
    if (cause->si_code <= 0 || number == SIGTRAP)
        SYSTEM_CALL(SYS_tgkill, pid, tid, number);
}

void late_faults_defer(void)
{
    long none = 0;
    if (__libc_single_threaded || system_call_is_forbidden(SYS_rt_sigaction) ||
        !atomic_compare_exchange_strong(&late.exiting_tid, &none, SYSTEM_CALL(SYS_gettid)))
        return;
    late.pid = SYSTEM_CALL(SYS_getpid);
    static const struct sigaction action = {.sa_sigaction = on_fault,
                                            .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        libc.sigaction(fault_signals[i], &action, &late.program_actions[i]);
}

void late_faults_set_waiting(bool is_waiting)
{
    late.is_waiting = is_waiting;
}
