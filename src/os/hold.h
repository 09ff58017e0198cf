/* Holds threads of another process still with ptrace, and lets them go on as if nothing had
 * happened: no signal is lost, a stopped process stays stopped, and an interrupted system call is
 * made again, also one that a bare stop would end with EINTR. Such a call's timeout starts over.
 * If the holder dies, the kernel lets the threads go. */
#pragma once

#include "base/error.h"
#include "os/procfs.h"

#include <sys/user.h>

struct held_thread {
    struct thread_id id;
    bool is_stopped; /* its process is, by a signal */
    struct user_regs_struct registers;
    uint64_t thread_pointer;
    /* As the kernel lays them out: an XSAVE area, or on AArch64 a struct user_fpsimd_struct. */
    void *vector_registers;
    size_t vector_bytes;
};

typedef VEC(struct held_thread) held_thread_list;

enum hold_result {
    HOLD_DONE,
    HOLD_GONE,    /* the thread has ended */
    HOLD_REFUSED, /* see hold_explain_refusal */
    HOLD_LATE,    /* it has not stopped in time */
};

typedef void held_work(const held_thread_list *threads, void *context);

/* Holds every thread of a process, calls `work` on a thread of its own, and releases them. Fails,
 * without calling it, if they cannot all be held safely within the time. Meanwhile a `wait` of the
 * caller's process can report a child as stopped by SIGTRAP, which means nothing. */
bool threads_hold(pid_t pid, uint64_t patience_ns, held_work *work, void *context,
                  struct error *error);

/* The same for those of these threads that still exist and may be held, without waiting for the
 * others. HOLD_GONE if there is none. */
enum hold_result threads_hold_some(pid_t pid, const number_list *tids, held_work *work,
                                   void *context, struct error *error);

/* Whether the kernel aims signals for the process at this thread: it is the first, or has children.
 * While it is held, an ignored signal is not discarded but wakes another thread, whose epoll_wait
 * then fails. So it should be held only together with the others. */
bool thread_attracts_signals(struct thread_id id);

/* Whether it is this process that traces the thread, and not a debugger. */
bool thread_is_held_here(pid_t tid);

/* The rest is for one thread at a time. The thread that calls thread_hold must make the other
 * calls too. */

/* Whether the thread waits in a call that a stop would cut short, such as a write that has sent a
 * part of its bytes, or sleeps where it cannot be stopped. */
bool thread_should_not_be_held(struct thread_id id);

/* A thread that is late is let go only when the calling thread ends. */
enum hold_result thread_hold(struct thread_id id, struct held_thread *thread);
void thread_release(struct held_thread *thread);

/* Why this process may not trace that one, and what to do about it. Returns false. */
bool hold_explain_refusal(pid_t pid, struct error *error);

/* ptrace itself, unless a seccomp filter would kill for it. */
long thread_trace(int request, pid_t tid, uint64_t address, uint64_t data);
