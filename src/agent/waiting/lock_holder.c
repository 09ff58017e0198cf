#include "agent/waiting/lock_holder.h"

#include "agent/core/connection.h"
#include "agent/core/headroom.h"
#include "agent/core/report.h"
#include "agent/loader/next.h"

static uint64_t used_entries(void)
{
    return connection.is_open ? atomic_load_explicit(&connection.control->lock_questions.used,
                                                     memory_order_relaxed)
                              : 0;
}

/* The next of `entries` that is put to this process, and to that tid; or NULL. */
static struct lock_question *next_question(uint64_t *entries, uint32_t tid, uint64_t *serial)
{
    while (*entries) {
        struct lock_question *question =
            &connection.control->lock_questions.entries[__builtin_ctzll(*entries)];
        *entries &= *entries - 1;
        if ((*serial = question->serial) && question->pid == process.identity.outer_pid &&
            question->tid == tid)
            return question;
    }
    return NULL;
}

static struct lock_question *find_wake_question(uintptr_t address, uint64_t *serial)
{
    uint64_t entries = used_entries();
    struct lock_question *question;
    while ((question = next_question(&entries, 0, serial)) && question->address != address)
        ;
    return question;
}

static bool take_down(struct lock_question *question, uint64_t serial)
{
    return atomic_compare_exchange_strong(&question->serial, &serial, 0);
}

bool lock_holder_wants_wake(uintptr_t address, int operation)
{
    int command = operation & FUTEX_CMD_MASK;
    return (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) && !process.is_sandboxed &&
           find_wake_question(address, &(uint64_t){0});
}

/* The thread that is woken may release the lock at once, so the question is taken first. It need
 * not wait for the walk. */
long lock_holder_wake(long number, uintptr_t address, long operation, long count, long fourth,
                      long fifth, long mask)
{
    struct caller caller = CALLER();
    uint64_t serial;
    struct lock_question *question = find_wake_question(address, &serial);
    bool is_taken = question && take_down(question, serial);
    long result = libc.syscall(number, address, operation, count, fourth, fifth, mask);
    struct thread *thread = is_taken ? headroom_enter(caller, HEADROOM_TO_ADD) : NULL;
    if (thread) {
        report_entered_call(thread, caller, WIRE_LOCK_HOLDER, serial, thread->tid);
        thread_leave(thread);
    }
    return result;
}

/* The kernel compares, since the lock may be gone. Asked to move no waiter, it does no more. */
static bool word_has_value(uintptr_t address, uint32_t value)
{
    return SYSTEM_CALL(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, value) == 0;
}

void lock_holder_check_sample(struct thread *thread)
{
    uint64_t entries = used_entries(), serial;
    for (struct lock_question *question;
         (question = next_question(&entries, thread->tid, &serial));) {
        /* If the sample was lost, the recorder does not have its stack. */
        if (thread->generation == THREAD_NOT_READY ||
            !word_has_value(question->address, question->value) || !take_down(question, serial))
            continue;
        thread->stack.shared = thread->stack.depth;
        send_call(thread, WIRE_LOCK_HOLDER, serial, thread->tid);
    }
}
