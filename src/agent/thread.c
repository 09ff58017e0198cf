#include "agent/thread.h"

#include "agent/connection.h"
#include "agent/introduction.h"
#include "agent/late.h"
#include "agent/memory.h"
#include "agent/modules.h"
#include "agent/next.h"
#include "agent/probe.h"
#include "agent/thread_pool.h"

#include <signal.h>

enum { MAX_NESTING = 8 };

/* glibc keeps the values of this many keys in the thread itself, and allocates for the rest. */
enum { KEYS_WITHOUT_MALLOC = 32 };

_Thread_local struct self self;

static pthread_key_t ending_key;

static bool is_on_signal_stack(void)
{
    stack_t current = {0};
    SYSTEM_CALL(SYS_sigaltstack, NULL, &current);
    return current.ss_flags & SS_ONSTACK;
}

/* Whether the hook that took the state was interrupted by the present one, or else was left for
 * good by a handler's siglongjmp. */
static bool user_is_waiting(const struct thread *thread, struct caller caller)
{
    uintptr_t sp = thread->user << 16 >> 16, slot = sp - 8;
    if (slot == caller_slot(caller) || !probe_is_readable(slot) ||
        thread_user(caller_at(sp, 0, slot)) != thread->user)
        return false;
    return caller_slot(caller) < slot || !range_holds(thread->own_stack, sp) ||
           !range_holds(thread->own_stack, caller.sp) || is_on_signal_stack();
}

/* The parent goes on writing to the rings that a child inherits. */
static void leave_parent(void)
{
    struct thread *inherited = self.thread;
    process_restart();
    if (!inherited)
        return;

    bool is_interrupted = false;
    for (struct thread *thread = inherited; thread; thread = thread->inner) {
        if (thread->user && thread->writer.ring) {
            /* A handler forked, and will return into a hook: let that write to nowhere. */
            memory_detach(thread->writer.ring, WIRE_SLOT_BYTES);
            thread->writer.abandoned = true;
        }
        is_interrupted |= thread->user != 0;
    }
    self.thread = NULL;
    struct thread *thread = is_interrupted ? thread_pool_take() : thread_pool_inherit(inherited);
    if (thread) {
        thread->own_stack = inherited->own_stack;
        thread_adopt(thread);
    }
}

bool thread_is_recording(void)
{
    if (!process.image->generation && !process.is_confined) {
        unsigned obstacles = self.thread ? self.thread->timer.obstacles : 0;
        leave_parent();
        timer_restart_in_child(obstacles);
    }
    return process.image->is_recording;
}

bool thread_wants_children(void)
{
    return thread_is_recording() && connection.control->follows_children &&
           !wire_recorder_is_gone(connection.control);
}

void thread_forget_stack_in(const void *address)
{
    for (struct thread *thread = self.thread; thread; thread = thread->inner)
        if (range_holds(thread->own_stack, (uintptr_t)address))
            thread->generation = THREAD_NOT_READY;
}

/* Runs among the thread's destructors. Later ones may still allocate, so the state stays its own.
 */
static void end_thread(void *state)
{
    /* Between two recordings too, or the state would never be reused. */
    if (!(thread_is_recording() || JOINS_LATE) || process.is_confined || state != self.thread)
        return;
    timer_set_obstacle(TIMER_THREAD_ENDED, true);
    struct thread *thread = self.thread->has_begun ? thread_enter(CALLER()) : NULL;
    if (thread) {
        introduce_thread(thread, WIRE_THREAD_END);
        thread_leave(thread);
    }
    thread_pool_give(self.thread, self.thread->tid);
}

static void take_state(struct thread *thread)
{
    thread->tid = (uint32_t)SYSTEM_CALL(SYS_gettid);
    for (struct thread *level = thread; level; level = level->inner) {
        level->user = 0;
        level->generation = THREAD_NOT_READY;
        level->has_begun = false;
    }
    thread->timer.id = 0;
    thread->timer.has_begun = false;
    atomic_signal_fence(memory_order_seq_cst);
    self.thread = thread;
}

void thread_adopt(struct thread *thread)
{
    take_state(thread);
    libc.pthread_setspecific(ending_key, thread);
}

/* Before a thread's first event. Whatever another thread can have seen of this one's heap comes
 * after the new generation, which makes that thread choose its stamping again. */
static void count_reporter(void)
{
    struct image *image = process.image;
    if (!atomic_exchange(&image->has_reporter, true) || image->orders_stamps)
        return;
    image->has_reporters = true;
    process_advance_generation();
    image->orders_stamps = true;
}

static enum stamping choose_stamping(void)
{
    if (!process.uses_counter)
        return STAMP_MONOTONIC;
    return process.image->has_reporters ? STAMP_ORDERED : STAMP_UNORDERED;
}

static bool make_ready(struct thread *thread)
{
    if (!thread->is_inner && !thread->has_begun)
        count_reporter();
    uint64_t generation = process.image->generation;
    thread->stamping = choose_stamping();
    if (thread->image_id != process.identity.image_id ||
        thread->writer.control != connection.control) {
        struct wire_ring *inherited = thread->writer.ring;
        thread->writer.ring = NULL;
        thread->image_id = 0;
        thread->has_begun = false;
        if (!connection_open_ring(&thread->writer, &process.identity, inherited))
            return false;
        thread->image_id = process.identity.image_id;
    }
    if (!thread->has_begun)
        introduce_thread(thread, thread->is_inner ? WIRE_THREAD_JOIN : WIRE_THREAD_BEGIN);
    thread->has_begun = true;
    if (!atomic_exchange(&process.image->is_introduced, true))
        introduce_image(thread);
    thread->rules = modules_rule_source(thread);
    thread->pool = 0;
    kept_stack_forget(&thread->stack);
    known_stacks_forget(&thread->known);
    thread->generation = generation;
    return true;
}

static struct thread *find_free_level(struct caller caller)
{
    struct thread *thread = self.thread;
    for (int level = 1; thread && thread->user; level++) {
        if (!user_is_waiting(thread, caller)) {
            thread->generation = THREAD_NOT_READY;
            break;
        }
        if (!thread->inner && level < MAX_NESTING)
            thread->inner = thread_pool_create();
        if (thread->inner) {
            thread->inner->is_inner = true;
            thread->inner->tid = thread->tid;
            thread->inner->own_stack = thread->own_stack;
        }
        thread = thread->inner;
    }
    return thread;
}

struct thread *thread_enter_slowly(struct caller caller)
{
    if (!thread_is_recording()) {
        if (process.is_confined)
            connection.control->lost_events++;
        return NULL;
    }
    struct thread *thread;
    if (!self.thread && (thread = thread_pool_take())) {
        if (JOINS_LATE)
            thread->own_stack = late_own_stack();
        /* A handler may have interrupted malloc. Without the key, the state is never reused. */
        (ending_key < KEYS_WITHOUT_MALLOC ? thread_adopt : take_state)(thread);
    }

    if ((thread = find_free_level(caller))) {
        thread->user = thread_user(caller);
        atomic_signal_fence(memory_order_seq_cst);
        if (thread->generation == process.image->generation || make_ready(thread))
            return thread;
        thread_leave(thread);
    }
    connection_note_gap(WIRE_GAP_NO_RING);
    connection.control->lost_events++;
    return NULL;
}

/* At once rather than at the first event, by which time a child may have given up system calls. */
static void announce(struct caller caller)
{
    struct thread *thread = thread_enter(caller);
    if (thread)
        thread_leave(thread);
}

void thread_notice_fork(void)
{
    if (thread_is_recording())
        announce(CALLER());
}

void thread_prepare(void)
{
    libc.pthread_key_create(&ending_key, end_thread);
    pthread_atfork(NULL, NULL, thread_notice_fork);
}

void thread_start_main(struct caller caller, struct range own_stack)
{
    struct thread *thread = thread_pool_take();
    if (thread) {
        thread->own_stack = own_stack;
        thread_adopt(thread);
    }
    announce(caller);
}
