#include "agent/waiting/scan_wait.h"

#include "agent/common/side_stack.h"
#include "agent/core/stack_reader.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/waiting/ask_recorder.h"

enum {
    MAX_AGENT_FRAMES = 8,
    EXIT_FRAMES = 2,  /* __run_exit_handlers and exit */
    START_FRAMES = 2, /* __libc_start_call_main and __libc_start_main */
};

struct scan_wait scan_wait;

void scan_wait_set_mode(enum scan_mode mode)
{
    process.image->peak_allowance = 0;
    scan_wait = (struct scan_wait){mode, mode == SCAN_FOR_HOLDERS};
}

/* Moves to the caller's frame, with all the registers that calls preserve. */
static enum walk_end step_out(struct thread *thread, struct unwind_registers *registers)
{
    uint64_t frame;
    struct stack_reader reader = {0};
    struct walk walk = stack_reader_begin(&reader, thread, registers->value[UNWIND_SP]);
    walk.every_register = true;
    walk.frames = &frame;
    walk.capacity = 1;
    return walk_stack(&walk, registers, false);
}

/* Leaves the registers as they are unless there are so many frames of libc's. */
static bool step_out_of_libc(struct thread *thread, struct unwind_registers *registers, int count)
{
    struct unwind_registers outer = *registers;
    while (count--)
        if (loaded_module_at(outer.value[UNWIND_PC]) != libc_module ||
            step_out(thread, &outer) != WALK_TOO_DEEP)
            return false;
    *registers = outer;
    return true;
}

static void step_out_of_exit(struct thread *thread, struct unwind_registers *registers)
{
    if (!step_out_of_libc(thread, registers, EXIT_FRAMES))
        return;
    /* If main has returned, what called it lies where constructors have run. */
    struct unwind_registers outer = *registers, root;
    if (step_out_of_libc(thread, &outer, START_FRAMES) &&
        (root = outer, step_out(thread, &root) == WALK_ROOT))
        *registers = outer;
}

struct wait {
    struct thread *thread;
    uint64_t caller_sp;
    bool is_in_exit;
};

static void leave_registers(void *argument)
{
    const struct wait *wait = argument;
    struct wire_thread_roots *roots = &self.thread->roots;
    for (int i = 0; roots->registers.value[UNWIND_SP] != wait->caller_sp; i++)
        if (i == MAX_AGENT_FRAMES || step_out(wait->thread, &roots->registers) != WALK_TOO_DEEP)
            return;
    if (wait->is_in_exit)
        step_out_of_exit(wait->thread, &roots->registers);
    roots->waiting_thread_pointer = (uintptr_t)__builtin_thread_pointer();
}

NOINLINE void scan_wait_begin(struct thread *thread, struct caller caller, bool is_in_exit)
{
    if (!scan_wait.mode)
        return;
    scan_wait_end();
    unwind_capture(&self.thread->roots.registers);
    side_stack_run(leave_registers, &(struct wait){thread, caller.sp, is_in_exit});
}

void scan_wait_end(void)
{
    if (self.thread)
        self.thread->roots.waiting_thread_pointer = 0;
    atomic_signal_fence(memory_order_seq_cst);
}

static NOINLINE void ask_for_allowance(void)
{
    int64_t before = process.image->peak_allowance;
    uint32_t units = ask_recorder(CALLER(), WIRE_REQUEST_PEAK, NULL);
    /* What other threads have allocated meanwhile may not be in the answer. If one of them has had
     * an answer of its own, that stands. */
    int64_t allowance = units ? (int64_t)(units - 1) * PEAK_ALLOWANCE_UNIT : INT64_MAX / 2;
    int64_t now = process.image->peak_allowance;
    while (now <= before && !atomic_compare_exchange_weak(&process.image->peak_allowance, &now,
                                                          allowance - (before - now)))
        ;
}

NOINLINE uintptr_t scan_wait_for_peak(uintptr_t block)
{
    volatile uintptr_t seen_by_scan = block;
    if (!self.is_moving)
        ask_for_allowance();
    block = seen_by_scan;
    seen_by_scan = 0;
    return block;
}

/* The word is anyone's to overwrite, so the wait is bounded. */
NOINLINE void scan_wait_for_hold(void)
{
    enum { WAITS = 20, WAIT_NS = 10000000 };
    struct wire_control *control = connection.control;
    uint32_t own_id = (uint32_t)process.identity.image_id;
    for (int i = 0; i < WAITS && control->image_to_scan == own_id && !process.is_sandboxed &&
                    !wire_recorder_is_gone(control);
         i++)
        futex_wait(&control->image_to_scan, own_id, WAIT_NS);
    if (!control->image_to_scan && !process.is_sandboxed)
        futex_wake(&control->image_to_scan); /* the next that waits */
}
