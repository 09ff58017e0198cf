#include "agent/common/side_stack.h"

#include "agent/common/handled_signals.h"
#include "agent/common/own_memory.h"
#include "wire/signal_mask.h"

#include <sys/single_threaded.h>

struct side_stack {
    _Alignas(64) char bytes[16 << 10];
    _Atomic bool is_taken;
    struct side_stack *_Atomic next;
};

static struct side_stack first;
static _Thread_local bool is_aside;

__asm__(".pushsection .text\n"
        ".globl run_on_stack\n"
        ".hidden run_on_stack\n"
        ".type run_on_stack, @function\n"
        "run_on_stack:\n"
        ".cfi_startproc\n" RUN_ON_STACK_CODE ".cfi_endproc\n"
        ".size run_on_stack, . - run_on_stack\n"
        ".popsection");

static struct side_stack *take_stack(void)
{
    for (struct side_stack *stack = &first; stack; stack = stack->next)
        if (!stack->is_taken && !atomic_exchange(&stack->is_taken, true))
            return stack;
    struct side_stack *stack = own_memory_take(sizeof *stack), *next = first.next;
    if (!stack)
        return NULL;
    stack->is_taken = true;
    do
        stack->next = next;
    while (!atomic_compare_exchange_weak(&first.next, &next, stack));
    return stack;
}

void side_stack_run(void (*work)(void *), void *argument)
{
    uint64_t mask = is_aside || __libc_single_threaded ? UINT64_MAX : handled_signals_mask();
    if (is_aside || !signals_try_block(&mask)) {
        work(argument);
        return;
    }
    struct side_stack *stack = take_stack();
    is_aside = true;
    if (stack) {
        run_on_stack(argument, work, stack->bytes + sizeof stack->bytes);
        atomic_store_explicit(&stack->is_taken, false, memory_order_release);
    } else {
        work(argument);
    }
    is_aside = false;
    signals_set_mask(mask);
}

bool side_stack_is_in_use(void)
{
    return is_aside;
}

void side_stack_free_all(void)
{
    for (struct side_stack *stack = &first; stack && !is_aside; stack = stack->next)
        if (stack->is_taken)
            stack->is_taken = false;
}
