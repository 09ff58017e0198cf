#include "agent/core/thread.h"

#include "agent/common/own_memory.h"
#include "agent/common/probe.h"
#include "agent/common/side_stack.h"
#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/give_way.h"
#include "agent/core/modules.h"
#include "agent/core/send.h"
#include "agent/core/thread_pool.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"

#include <signal.h>
#include <sys/resource.h>

enum { MAX_NESTING = 8, AMPLE_STACK = 64 << 10 };

/* The kernel keeps other mappings at least 128 MiB below the top of the main stack. */
enum { MAX_MAIN_STACK = 100 << 20 };

/* glibc keeps the values of this many keys in the thread itself, and allocates for the rest. */
enum { KEYS_WITHOUT_MALLOC = 32 };

_Thread_local struct self self;
struct thread_callbacks thread_callbacks;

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
    bool is_interrupted = false;
    for (struct thread *thread = inherited; thread; thread = thread->inner) {
        /* A handler forked, and will return into a hook. */
        if (thread->user && thread->writer.ring)
            views_detach_writer(thread->views, &thread->writer);
        else
            thread->writer.ring = NULL;
        thread->is_shrinking = false;
        is_interrupted |= thread->user != 0;
    }
    views_leave_parent(connection.views);
    process_restart();
    if (!inherited)
        return;

    self.thread = NULL;
    struct thread *thread = is_interrupted ? thread_pool_take() : thread_pool_inherit(inherited);
    if (thread) {
        thread->own_stack = inherited->own_stack;
        thread_adopt(thread);
    }
}

static void notice_fork_aside(void *is_first)
{
    *(bool *)is_first = !process.image->generation; /* or a signal handler has done this */
    if (*(bool *)is_first)
        leave_parent();
}

static NOINLINE void notice_fork(void)
{
    const struct thread *forking = self.thread;
    bool is_first;
    side_stack_free_all();
    side_stack_run(notice_fork_aside, &is_first);
    if (is_first && thread_callbacks.after_fork)
        thread_callbacks.after_fork(forking);
}

bool thread_is_recording(void)
{
    if (!process.image->generation && !process.is_sandboxed)
        notice_fork();
    return process.image->is_recording;
}

bool thread_wants_children(void)
{
    return thread_is_recording() && connection.control->follows_children &&
           !wire_recorder_is_gone(connection.control);
}

bool thread_may_lack_stack(void)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    return self.thread && (!range_holds(self.thread->own_stack, sp) ||
                           sp - self.thread->own_stack.start < AMPLE_STACK);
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
    thread_is_recording(); /* notices a fork */
    if (process.is_sandboxed || state != self.thread)
        return;
    if (thread_callbacks.before_end)
        thread_callbacks.before_end();
    struct thread *thread = self.thread->has_begun ? thread_enter(CALLER()) : NULL;
    if (thread) {
        announce_thread(thread, WIRE_THREAD_END);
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
 * after the new generation, which makes that thread start its stamper again. */
static void count_reporter(void)
{
    struct image *image = process.image;
    if (!atomic_exchange(&image->has_reporter, true) || image->orders_stamps)
        return;
    image->has_reporters = true;
    process_advance_generation();
    image->orders_stamps = true;
}

static void start_stamper(struct thread *thread)
{
    struct stamper_clock clock = {process.uses_counter ? NULL : send_read_monotonic,
                                  process.image->has_reporters};
    stamper_start(&thread->stamper, &thread->writer, thread->slot, process.image->zones, clock,
                  thread->is_inner ? &self.thread->stamper : NULL);
}

static void grow_aside(void *state)
{
    struct thread *thread = state;
    uint8_t *buffer =
        thread->writer.abandoned ? NULL : views_map_buffer(thread->views, thread->slot);
    if (buffer)
        ring_grow(&thread->writer, buffer);
}

static bool grow_ring(struct ring_writer *writer)
{
    side_stack_run(grow_aside, (char *)writer - offsetof(struct thread, writer));
    return ring_buffer(writer);
}

/* What a state's ring must belong to. */
struct recording {
    struct thread *thread;
    struct views *views;
    struct wire_identity identity;
};

static void open_ring(void *argument)
{
    const struct recording *recording = argument;
    struct thread *thread = recording->thread;
    if (recording->identity.image_id != process.identity.image_id) /* a handler has forked */
        return;
    views_unmap_buffer(ring_buffer(&thread->writer));
    thread->writer.ring = NULL;
    thread->has_begun = false;
    uint8_t *buffer;
    enum wire_gap gap;
    struct wire_ring *ring = views_claim_ring(recording->views, &thread->slot, &buffer, &gap);
    if (!ring) {
        connection_add_gap(gap);
        return;
    }
    ring_writer_open(&thread->writer, recording->views->control, ring, &recording->identity,
                     grow_ring);
    if (buffer)
        ring_grow(&thread->writer, buffer);
    wire_announce_slot(recording->views->control, thread->slot);
    thread->views = recording->views;
    thread->image_id = recording->identity.image_id;
}

static bool has_ring(const struct thread *thread, const struct recording *recording)
{
    return thread->writer.ring && thread->views == recording->views &&
           thread->image_id == recording->identity.image_id;
}

static bool make_ready(struct thread *thread)
{
    if (!thread->is_inner && !thread->has_begun)
        count_reporter();
    /* Another thread may be leaving and joining. One recorder must not get another's identity. */
    uint64_t generation;
    struct recording recording = {.thread = thread};
    do {
        generation = process.image->generation;
        if (!process.image->is_recording)
            return false;
        recording.views = connection.views;
        recording.identity = process.identity;
        atomic_thread_fence(memory_order_acquire);
    } while (generation != process.image->generation);

    thread->heap_mode = process.image->pauses ? HEAP_OFF : process.heap_mode;
    if (!has_ring(thread, &recording))
        side_stack_run(open_ring, &recording);
    if (!has_ring(thread, &recording))
        return false;
    start_stamper(thread);
    if (!give_way_if_asked(thread))
        generation = THREAD_NOT_READY;
    if (!thread->has_begun)
        announce_thread(thread, thread->is_inner ? WIRE_THREAD_JOIN : WIRE_THREAD_BEGIN);
    thread->has_begun = true;
    if (!atomic_exchange(&process.image->is_announced, true))
        announce_image(thread);
    announce_memory(thread);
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

/* For a thread whose creation was not seen; empty if unknown. glibc puts a thread's descriptor in
 * the last page of its stack, and keeps that block's start and size side by side in it.
 * pthread_getattr_np would allocate. */
static struct range find_own_stack(void)
{
    const uintptr_t *descriptor = __builtin_thread_pointer();
    uintptr_t top = (uintptr_t)descriptor, end = (top | (SMALLEST_PAGE - 1)) + 1;
    for (const uintptr_t *word = descriptor; (uintptr_t)(word + 2) <= end; word++)
        if (word[0] && word[0] < top && word[0] % SMALLEST_PAGE == 0 && word[1] == end - word[0])
            return (struct range){word[0], top - word[0]};
    if (SYSTEM_CALL(SYS_gettid) != process.identity.pid)
        return (struct range){0};
    struct rlimit limit = {0};
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    size_t size = limit.rlim_cur < MAX_MAIN_STACK ? limit.rlim_cur : MAX_MAIN_STACK;
    return (struct range){(uintptr_t)__libc_stack_end + 16 - size, size};
}

struct thread *thread_enter_slowly(struct caller caller)
{
    if (!thread_is_recording()) {
        if (process.is_sandboxed)
            connection.control->lost_events++;
        return NULL;
    }
    struct thread *thread;
    if (!self.thread && (thread = thread_pool_take())) {
        thread->own_stack = find_own_stack();
        /* A handler may have interrupted malloc. Without the key, the state is never reused. */
        (ending_key < KEYS_WITHOUT_MALLOC ? thread_adopt : take_state)(thread);
        if (thread_callbacks.after_discovery)
            thread_callbacks.after_discovery();
    }

    if ((thread = find_free_level(caller))) {
        thread->user = thread_user(caller);
        atomic_signal_fence(memory_order_seq_cst);
        if (thread->generation == process.image->generation || make_ready(thread))
            return thread;
        thread_leave(thread);
    }
    if (process.image->is_recording) {
        connection.control->lost_events++;
        if (!thread && own_memory_error)
            connection_add_gap(views_explain(own_memory_error));
    }
    return NULL;
}

void thread_announce(void)
{
    struct thread *thread = thread_is_recording() ? thread_enter(CALLER()) : NULL;
    if (thread)
        thread_leave(thread);
}

/* The libc of another namespace hands out the same keys again, from the first, and their values
 * share one place in a thread. So this takes the last that needs no malloc. */
static pthread_key_t take_key(__typeof__(pthread_key_create) *create,
                              __typeof__(pthread_key_delete) *give_back)
{
    pthread_key_t key = 0, passed[KEYS_WITHOUT_MALLOC];
    size_t count = 0;
    while (create(&key, end_thread) == 0 && key < KEYS_WITHOUT_MALLOC - 1 &&
           count < KEYS_WITHOUT_MALLOC)
        passed[count++] = key;
    while (count)
        give_back(passed[--count]);
    return key;
}

void thread_prepare(void)
{
    ending_key = take_key(libc.pthread_key_create, libc.pthread_key_delete);
}

/* These two functions work before their library is relocated. */
void thread_watch_libc(const struct link_map *module)
{
    __typeof__(pthread_key_create) *create = loaded_function_address(module, "pthread_key_create");
    __typeof__(pthread_key_delete) *give_back =
        loaded_function_address(module, "pthread_key_delete");
    pthread_key_t key = create && give_back ? take_key(create, give_back) : ending_key;
    if (key != ending_key)
        give_back(key);
}
