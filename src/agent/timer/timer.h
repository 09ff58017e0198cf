/* A CPU-time timer for each thread, whose signal takes samples where perf events are denied.
 * All of these do nothing in a recording without timers. */
#pragma once

#include "agent/common/agent.h"

#include <signal.h>

/* Why a thread's timer must not run for now. */
enum timer_obstacle {
    TIMER_SIGNAL_HELD = 1,
    TIMER_SMALL_SIGNAL_STACK = 2,
    TIMER_IN_EXEC = 4,
    TIMER_THREAD_ENDED = 8,
};

/* Takes the signal if need be. Threads that are created from now on get a timer; those that exist
 * need one of the next three. Call after signal_hook; if it is late, with every signal blocked. */
bool timer_resume(uint32_t hz, bool is_late);

/* In a thread that is just beginning, with what timer_signal_seemingly_blocked told its creator. */
void timer_start_thread(int blocked_signal);

/* In one that has been running; and for another such, which must not block the signal. */
void timer_start_caller(void);
bool timer_start_other(uint32_t tid, int signal);

/* Once the calling thread has moved to another signal. */
void timer_change_signal(void);

/* For the calling thread. Time that passes while there is an obstacle is reported as unsampled. */
void timer_set_obstacle(enum timer_obstacle obstacle, bool is_there);

/* Reports the calling thread's time since its last sample as unsampled. */
void timer_flush(void);

/* Whether a signal is one of the timers', and not the program's. */
bool timer_has_sent(const siginfo_t *info);

/* Ends all timers, but keeps the signal. */
void timer_pause(void);

/* Ends all timers for good, and leaves the signal to the program. */
void timer_stop_process(void);
