/* A CPU-time timer for each thread, whose signal takes samples where perf events are denied.
 * All of these do nothing in a recording without timers. */
#pragma once

#include "agent/agent.h"

/* A thread's CPU time in nanoseconds: exact, and as the kernel's tick has split it. */
struct cpu_clocks {
    uint64_t exact, ticked, ticked_user;
};

struct thread_timer {
    _Atomic int id; /* the kernel's plus one; 0 while there is none */
    bool has_begun;
    bool has_warned;
    unsigned run;               /* of sampling, that `reported` belongs to */
    unsigned obstacles;         /* enum timer_obstacle */
    struct cpu_clocks reported; /* how far the recorder has been told */
    _Alignas(16) char stack[32 << 10];
};

/* Why a thread's timer must not run for now. */
enum timer_obstacle {
    TIMER_SIGNAL_HELD = 1,
    TIMER_SMALL_SIGNAL_STACK = 2,
    TIMER_IN_EXEC = 4,
    TIMER_THREAD_ENDED = 8,
};

/* Takes the signal and starts the main thread's timer. Only while the agent starts. */
void timer_start_process(void);

/* In a new thread, and in a forked child. */
void timer_start_thread(bool inherits_blocked_signal);
void timer_restart_in_child(unsigned inherited_obstacles);

/* For the calling thread. Time that passes while there is an obstacle is reported as unsampled. */
void timer_set_obstacle(enum timer_obstacle obstacle, bool is_there);

/* Reports the calling thread's time since its last sample as unsampled. */
void timer_flush(void);

/* Samples in a process that is already running: timer_resume takes the signal if need be, and
 * covers the threads that are created from then on. The caller and each other thread, which must
 * not block the signal, then need starting. All with every signal blocked, after signal_hook. */
bool timer_resume(uint32_t hz);
void timer_start_caller(void);
bool timer_invite(uint32_t tid);

/* Ends all timers, but keeps the signal. */
void timer_pause(void);

/* Ends all timers for good, and leaves the signal to the program. */
void timer_stop_process(void);
