/* Learns where each new thread's stack is, so that walks on it need no probing. */
#include "agent/core/give_way.h"
#include "agent/core/modules.h"
#include "agent/core/thread_pool.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/timer/timer.h"
#include "agent/timer/timer_signal.h"

/* More than glibc keeps above a thread's descriptor, at the top of its stack. */
enum { DESCRIPTOR_BYTES = 4096 };

/* At least as much of a stack's memory as lies above the thread pointer. */
static size_t bytes_above_thread_pointer(void)
{
    if (!TLS_IS_ABOVE_THREAD_POINTER)
        return DESCRIPTOR_BYTES;
    void (*ask)(size_t * size, size_t * alignment) =
        loaded_function_address(loaded_module_at(loader_code.start), "_dl_get_tls_static_info");
    size_t size, alignment;
    if (!ask)
        return SIZE_MAX;
    ask(&size, &alignment);
    return size + 2 * alignment;
}

static size_t stack_size_of(const pthread_attr_t *attributes)
{
    const pthread_attr_t defaults = {0}; /* as pthread_attr_init leaves the size */
    size_t size = 0, above = bytes_above_thread_pointer();
    libc.pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
    return size > above ? size - above : 0;
}

static struct thread *prepare(const pthread_attr_t *attributes, void *start, void *argument)
{
    agent_ensure_started();
    bool is_needed = thread_is_recording() || timer_signal_is_taken;
    struct thread *thread = is_needed ? thread_pool_take() : NULL;
    if (thread) {
        thread->start = (void *(*)(void *))start;
        thread->roots.argument = (uintptr_t)argument;
        thread->blocked_signal = timer_signal_seemingly_blocked();
        thread->own_stack.size = stack_size_of(attributes);
    }
    return thread;
}

/* glibc would have kept it for as long as the thread, where a scan of the heap finds it. */
static _Thread_local void *volatile start_argument;

/* Ends in a tail call, so it stays out of the thread's backtraces. A C11 thread's int result
 * travels in the same register. */
static void *run_thread(void *state)
{
    struct thread *thread = state;
    void *(*start)(void *) = thread->start;
    void *argument = start_argument = (void *)thread->roots.argument;
    thread->roots.argument = 0;
    int blocked_signal = thread->blocked_signal;
    thread->own_stack.start = (uintptr_t)__builtin_thread_pointer() - thread->own_stack.size;
    if (self.thread) /* a signal handler allocated first */
        thread_pool_give(thread, 0);
    else
        thread_adopt(thread);
    timer_start_thread(blocked_signal);
    return start(argument);
}

EXPORT int pthread_create(pthread_t *restrict id, const pthread_attr_t *restrict attributes,
                          void *(*start)(void *), void *restrict argument)
{
    struct thread *thread = prepare(attributes, start, argument);
    if (thread) {
        start = run_thread;
        argument = thread;
    }
    int error = next.pthread_create(id, attributes, start, argument);
    GIVE_WAY_IF(error == EAGAIN, stack_size_of(attributes),
                error = next.pthread_create(id, attributes, start, argument));
    if (error && thread)
        thread_pool_give(thread, 0);
    return error;
}

EXPORT int thrd_create(thrd_t *id, thrd_start_t start, void *argument)
{
    struct thread *thread = prepare(NULL, start, argument);
    if (thread) {
        start = (thrd_start_t)(void *)run_thread;
        argument = thread;
    }
    int result = next.thrd_create(id, start, argument);
    GIVE_WAY_IF(result != thrd_success, stack_size_of(NULL),
                result = next.thrd_create(id, start, argument));
    if (result != thrd_success && thread)
        thread_pool_give(thread, 0);
    return result;
}
