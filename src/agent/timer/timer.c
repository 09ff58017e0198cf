#include "agent/timer/timer.h"

#include "agent/core/announce.h"
#include "agent/core/report.h"
#include "agent/timer/handlers.h"
#include "agent/timer/sample.h"
#include "agent/timer/signal_stack.h"
#include "agent/timer/timer_signal.h"

/* The kernel's ids for the calling thread's clocks. Only the last has a name in libc. */
enum { CLOCK_TICKED = -4, CLOCK_TICKED_USER = -3, CLOCK_EXACT = CLOCK_THREAD_CPUTIME_ID };

enum { SECOND_NS = 1000000000, SHORTEST_TICK_NS = 1000000, LONGEST_TICK_NS = 10000000 };

static _Atomic uint64_t period_ns; /* 0 disarms a timer that is made while all are being stopped */

/* Counts the times that sampling has resumed. Its address marks the signal of a starter. */
static _Atomic unsigned latest_run;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    SYSTEM_CALL(SYS_clock_gettime, clock, &time);
    return nanoseconds_of(time);
}

static uint64_t advance(uint64_t *reported, clockid_t clock)
{
    uint64_t before = *reported, now = read_clock(clock);
    *reported = now > before ? now : before;
    return *reported - before;
}

static struct cpu_clocks take_elapsed(struct thread_timer *timer)
{
    return (struct cpu_clocks){advance(&timer->reported.exact, CLOCK_EXACT),
                               advance(&timer->reported.ticked, CLOCK_TICKED),
                               advance(&timer->reported.ticked_user, CLOCK_TICKED_USER)};
}

static void delete_timer(struct thread_timer *timer)
{
    int id = atomic_exchange(&timer->id, 0);
    if (id)
        SYSTEM_CALL(SYS_timer_delete, id - 1);
}

static void warn_once(struct thread_timer *timer, enum wire_unseen reason)
{
    if (!timer->has_warned)
        report_event(CALLER(), WIRE_UNSEEN, reason);
    timer->has_warned = true;
}

/* Gives the kernel's id plus one, or 0. */
static int open_timer(clockid_t clock, uint32_t tid, int signal, void *tag)
{
    struct sigevent event = {.sigev_value.sival_ptr = tag,
                             .sigev_signo = signal,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = (pid_t)tid};
    int id = 0;
    return SYSTEM_CALL(SYS_timer_create, clock, &event, &id) == 0 ? id + 1 : 0;
}

static bool arm_timer(int id, uint64_t first_ns, uint64_t interval_ns)
{
    struct itimerspec times = {timespec_of(interval_ns), timespec_of(first_ns)};
    return id && SYSTEM_CALL(SYS_timer_settime, id - 1, 0, &times, NULL) == 0;
}

static void create_timer(struct thread *thread)
{
    int id = signal_stack_exists()
                 ? open_timer(CLOCK_EXACT, thread->tid, timer_signal_of_thread(), &period_ns)
                 : 0;
    thread->timer.id = id;
    uint64_t period = period_ns;
    if (arm_timer(id, period, period))
        return;
    delete_timer(&thread->timer);
    warn_once(&thread->timer, WIRE_UNSEEN_NO_TIMER);
}

/* Whether the thread has run for so long that it should have had a sample. */
static bool is_overdue(struct cpu_clocks elapsed)
{
    return elapsed.ticked_user > 2 * (period_ns + LONGEST_TICK_NS);
}

struct interruption {
    ucontext_t *context;
    struct caller handler;
};

/* Runs on the agent's stack, with signals blocked. */
static void take_sample(void *argument)
{
    const struct interruption *interruption = argument;
    ucontext_t *context = interruption->context;
    timer_signal_notice_handlers();
    signal_stack_lend_on_return(context);
    timer_signal_follow_on_return(context);
    struct thread_timer *timer = &self.thread->timer;
    struct thread *thread = thread_enter(interruption->handler);
    if (!thread) {
        if (!process.image->is_recording)
            delete_timer(timer);
        return;
    }
    struct cpu_clocks elapsed = take_elapsed(timer);
    struct sample sample = {.user_ns = elapsed.exact};
    if (elapsed.ticked > elapsed.ticked_user) {
        sample.user_ns = elapsed.exact * (elapsed.ticked_user * 1024 / elapsed.ticked) / 1024;
        sample.kernel_ns = elapsed.exact - sample.user_ns;
    }
    /* The signal was blocked, so the time was spent elsewhere. */
    sample.is_late = handlers_delayed(context) || is_overdue(elapsed);
    sample.diverted_from = handlers_diverted_from(context);
    sample_send(thread, context, sample);
    sample_send_own_cost(thread, advance(&timer->reported.exact, CLOCK_EXACT));
    thread_leave(thread);
}

static void begin(unsigned obstacles);

void timer_start_caller(void)
{
    const struct thread_timer *timer = self.thread ? &self.thread->timer : NULL;
    bool has_begun = timer && timer->has_begun;
    if (period_ns && !(has_begun && timer->run == latest_run))
        begin(has_begun ? timer->obstacles : 0);
}

NOINLINE static void start_on_return(ucontext_t *context)
{
    timer_start_caller();
    timer_signal_follow_on_return(context);
    if (self.thread)
        signal_stack_lend_on_return(context);
}

NOINLINE static void sample_on_own_stack(ucontext_t *context, struct caller handler)
{
    signal_stack_call(take_sample, &(struct interruption){context, handler});
}

static void handle_signal(int number, siginfo_t *info, void *context)
{
    if (!timer_has_sent(info)) {
        timer_signal_forward(number, info, context);
    } else if (info->si_value.sival_ptr == &latest_run) {
        start_on_return(context);
    } else if (self.thread && self.thread->timer.id) {
        sample_on_own_stack(context, CALLER());
    }
}

bool timer_has_sent(const siginfo_t *info)
{
    return info->si_code == SI_TIMER &&
           (info->si_value.sival_ptr == &latest_run || info->si_value.sival_ptr == &period_ns);
}

static struct thread_timer *own_timer(void)
{
    return timer_signal_is_taken && self.thread && self.thread->timer.has_begun
               ? &self.thread->timer
               : NULL;
}

static _Thread_local bool is_beginning;

static void begin(unsigned obstacles)
{
    /* The thread has to be announced before a sample can interrupt that. */
    is_beginning = true;
    struct thread *thread = thread_enter(CALLER());
    is_beginning = false;
    if (!thread)
        return;
    if (signal_stack_exists())
        announce_memory(thread);
    thread_leave(thread);
    struct thread_timer *timer = &self.thread->timer;
    delete_timer(timer);
    timer->run = latest_run;
    timer->has_begun = true;
    timer->signal = timer_signal_of_thread();
    timer->has_warned = false;
    timer->obstacles = obstacles;
    timer->reported = (struct cpu_clocks){0};
    take_elapsed(timer);
    signal_stack_lend();
    if (!obstacles && period_ns)
        create_timer(self.thread);
}

void timer_start_thread(int blocked_signal)
{
    if (!timer_signal_is_taken)
        return;
    timer_signal_adopt_mask(blocked_signal);
    begin(0);
    timer_signal_follow();
}

void timer_change_signal(void)
{
    struct thread_timer *timer = own_timer();
    if (!timer || timer->obstacles & TIMER_THREAD_ENDED)
        return;
    if (timer->id) {
        delete_timer(timer);
        create_timer(self.thread);
    }
    timer->signal = timer_signal_of_thread();
}

void timer_flush(void)
{
    struct thread_timer *timer = own_timer();
    if (!timer)
        return;
    uint64_t mask = signals_block_all();
    struct cpu_clocks elapsed = take_elapsed(timer);
    if (timer->run == latest_run)
        report_event(CALLER(), WIRE_UNSAMPLED, elapsed.exact);
    if (is_overdue(elapsed) && !timer_signal_is_handled())
        warn_once(timer, WIRE_UNSEEN_TIMER_STOPPED);
    timer->run = latest_run;
    signals_set_mask(mask);
}

void timer_set_obstacle(enum timer_obstacle obstacle, bool is_there)
{
    struct thread_timer *timer = own_timer();
    if (!timer || is_there == !!(timer->obstacles & obstacle))
        return;
    timer->obstacles ^= obstacle;
    delete_timer(timer);
    timer_flush();
    if (!timer->obstacles)
        create_timer(self.thread);
    else if (is_there && obstacle & (TIMER_SIGNAL_HELD | TIMER_SMALL_SIGNAL_STACK))
        warn_once(timer, WIRE_UNSEEN_TIMER_STOPPED);
}

/* A starter is a timer that fires once, to make another thread start its own. Each entry is an id
 * plus one, and is kept until sampling pauses. */
static struct {
    _Atomic int ids[WIRE_MAX_SLOTS];
    _Atomic size_t count;
} starters;

static void restart_in_child(const struct thread *forking)
{
    starters.count = 0; /* the parent's */
    if (timer_signal_is_taken && process.image->is_recording) {
        begin(forking ? forking->timer.obstacles : 0);
        timer_signal_continue_in_child();
    } else if (timer_signal_is_taken) {
        timer_signal_give_back();
    }
}

static void end_thread(void)
{
    timer_set_obstacle(TIMER_THREAD_ENDED, true);
    self.thread->timer.signal = 0;
    timer_signal_release_first();
}

/* glibc starts threads of its own, as for SIGEV_THREAD and getaddrinfo_a, and blocks their signals.
 */
static void start_in_discovered_thread(void)
{
    stack_t own = {.ss_flags = SS_DISABLE};
    if (period_ns && !is_beginning && SYSTEM_CALL(SYS_sigaltstack, NULL, &own) == 0 &&
        own.ss_flags & SS_DISABLE)
        timer_start_thread(timer_signal_lost_in_full_mask());
}

bool timer_resume(uint32_t hz, bool is_late)
{
    thread_callbacks =
        (struct thread_callbacks){restart_in_child, end_thread, start_in_discovered_thread};
    if (!timer_signal_is_taken) {
        if (!timer_signal_take(handle_signal))
            return false;
        if (is_late)
            handlers_set_all_again();
    }
    latest_run++;
    period_ns = SECOND_NS / hz;
    return true;
}

/* Like a sample, the signal comes only while the thread runs, so it interrupts no wait. */
bool timer_start_other(uint32_t tid, int signal)
{
    if (starters.count == COUNT_OF(starters.ids))
        return false;
    clockid_t clock = (clockid_t)(~tid << 3 | 6); /* as pthread_getcpuclockid makes it */
    int id = open_timer(clock, tid, signal, &latest_run);
    starters.ids[starters.count++] = id;
    return arm_timer(id, SHORTEST_TICK_NS / 10, 0);
}

void timer_pause(void)
{
    if (!timer_signal_is_taken)
        return;
    period_ns = 0;
    for (size_t i = atomic_exchange(&starters.count, 0); i--;)
        if (starters.ids[i])
            SYSTEM_CALL(SYS_timer_delete, starters.ids[i] - 1);
    for (struct thread *thread = process.image->threads; thread; thread = thread->next)
        delete_timer(&thread->timer);
    timer_flush();
}

void timer_stop_process(void)
{
    if (!timer_signal_is_shared())
        return;
    timer_pause();
    report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_TIMER_STOPPED);
    timer_signal_give_back();
}
