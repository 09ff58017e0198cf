/* Shares the timers' signal with the program, which must not notice. For the kernel it is always
 * handled and unblocked; what the program asks for is remembered, read back and acted on here.
 *
 * Timers begin with a signal that is ignored by default, so that no sample can kill a program that
 * resets its handlers behind the hooks' back. If the program has a use for that signal, as Go and
 * PostgreSQL do, they move to a real-time one, whose instances never merge with the program's. Only
 * a thread itself can change its mask, so each follows at its next sample. */
#pragma once

#include "agent/common/agent.h"
#include "wire/signal_mask.h"

#include <signal.h>

/* Runtimes take real-time signals from both ends: the JVM has 62, and Valgrind 64. */
enum { FIRST_TIMER_SIGNAL = SIGURG, SPARE_TIMER_SIGNAL = 60 };

#define TIMER_BITS (BIT_OF(FIRST_TIMER_SIGNAL) | BIT_OF(SPARE_TIMER_SIGNAL))

/* The kernel or glibc drops these from every mask; glibc's own two are 32 and 33. */
#define UNBLOCKABLE (BIT_OF(SIGKILL) | BIT_OF(SIGSTOP) | BIT_OF(32) | BIT_OF(33))

extern HIDDEN _Atomic bool timer_signal_is_taken;

bool timer_signal_take(void (*handler)(int, siginfo_t *, void *));
bool timer_signal_has_taken(int number);

/* In the handler: has it block the signals that the program has begun to handle since. */
void timer_signal_notice_handlers(void);

/* The signal of the calling thread's timer, and that for a thread which has had none. */
int timer_signal_of_thread(void);
int timer_signal_of_process(void);

/* Moves the calling thread to the spare signal if the process has moved. The second is for a
 * handler that blocks every signal. */
void timer_signal_follow(void);
void timer_signal_follow_on_return(ucontext_t *context);

/* Gives the first signal back if the process has moved and no timer has that signal any more. */
void timer_signal_release_first(void);

void timer_signal_continue_in_child(void);

/* False if a system call of the program's own has replaced the timers' handler. */
bool timer_signal_is_handled(void);

/* Gives the kernel the program's own action and mask for the signal. Only once no timer is left. */
void timer_signal_give_back(void);

/* Whether the program's calls are to go through the functions below. A vfork child has no timers
 * and must leave its parent's memory alone, so there this gives the signal back instead. */
bool timer_signal_is_shared(void);

/* As sigaction for a signal that is taken, and as pthread_sigmask. */
void timer_signal_set_action(int number, const struct sigaction *action, struct sigaction *old);
int timer_signal_set_mask(int how, const sigset_t *set, sigset_t *old);

/* The signal that only seems blocked, or 0. A new thread inherits that, and takes it over. */
int timer_signal_seemingly_blocked(void);
int timer_signal_lost_in_full_mask(void); /* the same, guessed where the creator was not asked */
void timer_signal_adopt_mask(int inherited);

/* Turns the mask that a handler should have into the one to set. `before` is the interrupted one.
 */
uint64_t timer_signal_enter_handler(uint64_t before, uint64_t mask);

/* The same for a thread that has been running with `mask`. Returns the one for it to set. */
uint64_t timer_signal_take_over_mask(uint64_t mask);

/* From the handler: treats an instance that is no timer's as the kernel would have. */
void timer_signal_forward(int number, siginfo_t *info, ucontext_t *context);

/* A new program inherits a blocked or ignored signal, so around a launch the kernel is given
 * the program's settings. */
struct revealed {
    uint64_t blocked, ignored; /* masks */
};

struct revealed timer_signal_reveal(bool with_action);
void timer_signal_conceal(struct revealed revealed);
