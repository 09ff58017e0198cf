#include "agent/timer.h"

#include "agent/connection.h"
#include "agent/report.h"
#include "agent/sample.h"
#include "agent/signal_hooks.h"
#include "agent/timer_signal.h"

/* The kernel's ids for the calling thread's clocks. Only the last has a name in libc. */
enum { CLOCK_TICKED = -4, CLOCK_TICKED_USER = -3, CLOCK_EXACT = CLOCK_THREAD_CPUTIME_ID };

enum { SECOND_NS = 1000000000, SHORTEST_TICK_NS = 1000000, LONGEST_TICK_NS = 10000000 };

static _Atomic uint64_t period_ns; /* 0 disarms a timer that is made while all are being stopped */

/* Counts the times that sampling has resumed. Its address marks the signal of an invitation. */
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
static int open_timer(clockid_t clock, uint32_t tid, void *tag)
{
    struct sigevent event = {.sigev_value.sival_ptr = tag,
                             .sigev_signo = TIMER_SIGNAL,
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
    int id = open_timer(CLOCK_EXACT, thread->tid, &period_ns);
    thread->timer.id = id;
    uint64_t period = period_ns;
    if (arm_timer(id, period, period))
        return;
    delete_timer(&thread->timer);
    warn_once(&thread->timer, WIRE_UNSEEN_NO_TIMER);
}

/* Runs on the timer's own stack, with every signal blocked. */
static void take_sample(const ucontext_t *context, struct caller handler)
{
    struct thread_timer *timer = &self.thread->timer;
    struct thread *thread = thread_enter(handler);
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
    /* The signal was blocked, as in a handler with a full mask, so the time was spent elsewhere. */
    sample.is_late = elapsed.ticked_user > 2 * (period_ns + LONGEST_TICK_NS);
    sample_send(thread, context, sample);
    sample_send_own_cost(thread, advance(&timer->reported.exact, CLOCK_EXACT));
    thread_leave(thread);
}

/* The interrupted stack may have little room beyond the kernel's signal frame. */
HIDDEN void call_on_stack(const ucontext_t *context, struct caller handler,
                          void (*function)(const ucontext_t *, struct caller), void *top);
__asm__(".pushsection .text\n"
        ".type call_on_stack, @function\n"
        "call_on_stack:\n"
        ".cfi_startproc\n" CALL_ON_STACK_CODE ".cfi_endproc\n"
        ".size call_on_stack, . - call_on_stack\n"
        ".popsection");

static void begin(unsigned obstacles);

static void accept_invitation(void)
{
    const struct thread_timer *timer = self.thread ? &self.thread->timer : NULL;
    bool has_begun = timer && timer->has_begun;
    if (period_ns && !(has_begun && timer->run == latest_run))
        begin(has_begun ? timer->obstacles : 0);
}

static void handle_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &latest_run) {
        accept_invitation();
    } else if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &period_ns) {
        timer_signal_forward(info, context);
    } else if (self.thread && self.thread->timer.id) {
        struct thread_timer *timer = &self.thread->timer;
        call_on_stack(context, CALLER(), take_sample, timer->stack + sizeof timer->stack);
    }
}

static struct thread_timer *own_timer(void)
{
    return timer_signal_is_taken && self.thread && self.thread->timer.has_begun
               ? &self.thread->timer
               : NULL;
}

static void begin(unsigned obstacles)
{
    /* The thread has to be announced before a sample can interrupt that. */
    struct thread *thread = thread_enter(CALLER());
    if (!thread)
        return;
    thread_leave(thread);
    struct thread_timer *timer = &self.thread->timer;
    delete_timer(timer);
    timer->run = latest_run;
    timer->has_begun = true;
    timer->has_warned = false;
    timer->obstacles = obstacles;
    timer->reported = (struct cpu_clocks){0};
    take_elapsed(timer);
    if (!obstacles && period_ns)
        create_timer(self.thread);
}

void timer_start_process(void)
{
    if (!connection.control->timer_hz)
        return;
    period_ns = SECOND_NS / connection.control->timer_hz;
    sample_prepare();
    if (signal_hook() && timer_signal_take(handle_signal))
        timer_start_thread(false);
    else
        report_event(CALLER(), WIRE_UNSEEN, WIRE_UNSEEN_NO_TIMER);
}

void timer_start_thread(bool inherits_blocked_signal)
{
    if (!timer_signal_is_taken)
        return;
    begin(0);
    timer_signal_adopt_mask(inherits_blocked_signal);
}

void timer_restart_in_child(unsigned inherited_obstacles)
{
    if (!timer_signal_is_taken)
        return;
    if (process.image->is_recording)
        begin(inherited_obstacles);
    else
        timer_signal_give_back();
}

void timer_flush(void)
{
    struct thread_timer *timer = own_timer();
    if (!timer)
        return;
    uint64_t mask = signals_block_all();
    uint64_t elapsed = take_elapsed(timer).exact;
    if (timer->run == latest_run)
        report_event(CALLER(), WIRE_UNSAMPLED, elapsed);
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

/* Each holds an id plus one. They outlast their signal, until sampling pauses. */
static struct {
    _Atomic int ids[WIRE_MAX_SLOTS];
    _Atomic size_t count;
} invitations;

bool timer_resume(uint32_t hz)
{
    if (!timer_signal_is_taken) {
        invitations.count = 0; /* a parent's */
        if (!timer_signal_take(handle_signal))
            return false;
        signal_widen_handlers();
    }
    latest_run++;
    period_ns = SECOND_NS / hz;
    return true;
}

void timer_start_caller(void)
{
    accept_invitation();
}

/* Like a sample, the signal comes only while the thread runs, so it interrupts no wait. */
bool timer_invite(uint32_t tid)
{
    for (struct thread *thread = process.image->threads; thread; thread = thread->next)
        if (thread->tid == tid && !thread->left_by && thread->timer.has_begun &&
            thread->timer.obstacles)
            return true; /* it starts its timer when they are gone */
    if (invitations.count == COUNT_OF(invitations.ids))
        return false;
    clockid_t clock = (clockid_t)(~tid << 3 | 6); /* as pthread_getcpuclockid makes it */
    int id = open_timer(clock, tid, &latest_run);
    invitations.ids[invitations.count++] = id;
    return arm_timer(id, SHORTEST_TICK_NS / 10, 0);
}

void timer_pause(void)
{
    period_ns = 0;
    for (size_t i = atomic_exchange(&invitations.count, 0); i--;)
        if (invitations.ids[i])
            SYSTEM_CALL(SYS_timer_delete, invitations.ids[i] - 1);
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
