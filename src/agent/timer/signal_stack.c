#include "agent/timer/signal_stack.h"

#include "agent/common/own_memory.h"
#include "agent/common/side_stack.h"
#include "agent/core/thread.h"
#include "agent/core/views.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    STACK_BYTES = 32 << 10,
    /* The first thread gets most signals, and so any handler that the hooks could not wrap. */
    FIRST_STACK_BYTES = 1 << 20,
    PROTECTED_GUARDS = 256, /* each of these costs two mappings */
    INSTALL_GUARD = 102,    /* MADV_GUARD_INSTALL, since Linux 6.13, which costs none */
    HANDLER_BYTES = 256,    /* that the timers' handler uses before it moves to the agent's stack */
    SAMPLE_BYTES = 12 << 10,
    RED_ZONE_BYTES = 128,
    FRAME_ALIGNMENT = 64,
};

static _Thread_local struct range lent;

static const stack_t no_stack = {.ss_flags = SS_DISABLE};

static bool is_lent(const stack_t *stack)
{
    return stack->ss_size && (uintptr_t)stack->ss_sp == lent.start;
}

/* With a guard page below it. Empty if there is no memory. */
static struct range make_stack(void)
{
    static _Atomic unsigned count;
    unsigned index = count++;
    size_t page = getauxval(AT_PAGESZ);
    bool is_large = !index && !views_share_address_limit() && !own_memory_gets_locked;
    size_t size = (is_large ? FIRST_STACK_BYTES : STACK_BYTES) + 2 * page;
    uintptr_t start = (uintptr_t)own_memory_take(size), guard = (start + page - 1) & -page;
    if (!start)
        return (struct range){0};
    if (index < PROTECTED_GUARDS)
        SYSTEM_CALL(SYS_mprotect, guard, page, PROT_NONE);
    else
        SYSTEM_CALL(SYS_madvise, guard, page, INSTALL_GUARD);
    return (struct range){guard + page, start + size - (guard + page)};
}

/* A forked child may take another state, but it keeps the stack that it has. */
static stack_t own_stack(void)
{
    struct thread_timer *timer = &self.thread->timer;
    if (!lent.size && !timer->stack.size)
        timer->stack = make_stack();
    if (!lent.size)
        lent = timer->stack;
    return lent.size ? (stack_t){.ss_sp = (void *)lent.start, .ss_size = lent.size} : no_stack;
}

bool signal_stack_exists(void)
{
    return own_stack().ss_size;
}

void signal_stack_lend(void)
{
    stack_t own = own_stack(), current = {0};
    SYSTEM_CALL(SYS_sigaltstack, NULL, &current);
    if (current.ss_flags & SS_DISABLE)
        SYSTEM_CALL(SYS_sigaltstack, &own, NULL);
}

void signal_stack_lend_on_return(ucontext_t *context)
{
    stack_t own = own_stack();
    if (!context->uc_stack.ss_size)
        context->uc_stack = own;
}

void signal_stack_take_back(void)
{
    stack_t current = {0};
    SYSTEM_CALL(SYS_sigaltstack, NULL, &current);
    if (is_lent(&current))
        SYSTEM_CALL(SYS_sigaltstack, &no_stack, NULL);
}

void signal_stack_hide(stack_t *stack)
{
    if (is_lent(stack))
        *stack = no_stack;
}

void signal_stack_call(void (*function)(void *), void *argument)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!range_holds(lent, sp))
        run_on_stack(argument, function, (void *)(lent.start + lent.size));
    else if (sp - lent.start >= SAMPLE_BYTES)
        function(argument);
}

bool signal_stack_was_entered(const ucontext_t *context)
{
    return range_holds(lent, (uintptr_t)context) &&
           !range_holds(lent, context_register(context, UNWIND_SP));
}

/* Enters `handler` as the kernel does, with a signal frame at `frame`. */
HIDDEN void enter_handler(int number, siginfo_t *info, void *context, handler_function *handler,
                          void *frame);
__asm__(".pushsection .text\n"
        ".type enter_handler, @function\n"
        "enter_handler:\n" ENTER_HANDLER_CODE ".size enter_handler, . - enter_handler\n"
        ".popsection");

/* The copy is all that the return from the signal needs, so the lent stack is free at once, however
 * the handler ends. */
void signal_stack_leave_for(handler_function *handler, int number, siginfo_t *info, void *context)
{
    char *frame = signal_frame_start(context);
    uintptr_t top = lent.start + lent.size;
    uintptr_t new_top = context_register(context, UNWIND_SP) - RED_ZONE_BYTES;
    ptrdiff_t shift = (ptrdiff_t)((new_top - top) & -(uintptr_t)FRAME_ALIGNMENT);
    signal_frame_shift_pointers(context, shift);
    memcpy(frame + shift, frame, top - (uintptr_t)frame);
    enter_handler(number, (siginfo_t *)((char *)info + shift), (char *)context + shift, handler,
                  frame + shift);
}

bool signal_stack_holds(const ucontext_t *context)
{
    const stack_t *stack = &context->uc_stack;
    return range_holds((struct range){(uintptr_t)stack->ss_sp, stack->ss_size}, (uintptr_t)context);
}

bool signal_stack_is_small(const stack_t *stack)
{
    size_t frame = getauxval(AT_MINSIGSTKSZ);
    if (!frame || frame > LARGEST_PLAIN_SIGNAL_FRAME)
        frame = LARGEST_PLAIN_SIGNAL_FRAME;
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size < HANDLER_BYTES + frame;
}
