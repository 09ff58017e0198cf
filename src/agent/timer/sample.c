#include "agent/timer/sample.h"

#include "agent/core/headroom.h"
#include "agent/core/modules.h"
#include "agent/core/stack_reader.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/waiting/lock_holder.h"

#include <sys/auxv.h>

static struct range agent_code, libc_code, vdso_code;

void sample_prepare(void)
{
    const struct link_map *vdso = loaded_module_at(getauxval(AT_SYSINFO_EHDR));
    agent_code = loaded_extent(agent_module);
    libc_code = loaded_extent(libc_module);
    vdso_code = vdso ? loaded_extent(vdso) : (struct range){0};
}

enum walk_end sample_walk_context(struct walk *walk, const ucontext_t *context)
{
    struct unwind_registers registers = {.known = UNWIND_EVERY_REGISTER};
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
        registers.value[number] = context_register(context, number);
    return walk_interrupted(walk, &registers, &(struct unwind_registers){0});
}

/* How many of the innermost frames are the agent's work. libc is the program's, as the real malloc
 * is, except while a hook holds the thread's state. */
static size_t count_own_frames(const struct walk *walk, bool interrupts_event)
{
    for (size_t i = 0; i < walk->count; i++) {
        uintptr_t address = walk->frames[i] - 1;
        if (range_holds(agent_code, address))
            return i + 1;
        if (!interrupts_event ||
            !(range_holds(libc_code, address) || range_holds(vdso_code, address) ||
              range_holds(loader_code, address)))
            break;
    }
    return 0;
}

void sample_send(struct thread *thread, const ucontext_t *context, struct sample sample)
{
    if (!headroom_is_left(thread, HEADROOM_TO_ADD))
        return;
    if (sample.is_late) {
        send_event(thread, WIRE_UNSAMPLED, sample.user_ns + sample.kernel_ns);
        return;
    }
    struct stack_reader reader = {0};
    struct walk walk = stack_reader_begin(&reader, thread, context_register(context, UNWIND_SP));
    thread->interrupted_at = context_register(context, UNWIND_PC) + 1;
    enum walk_end end = sample_walk_context(&walk, context);
    while (end == WALK_TOO_DEEP && stack_reader_deepen(&walk, thread))
        end = sample_walk_context(&walk, context);
    walk.count = walk_kept_count(&walk, end);
    size_t own = count_own_frames(&walk, thread->is_inner);
    if (end != WALK_ROOT)
        walk.frames[walk.count++] = WIRE_TRUNCATED;
    size_t skipped = own;
    if (!own && walk.count > 1 && walk.frames[1] == sample.diverted_from)
        walk.frames[++skipped]++; /* it is no return address */
    kept_stack_replace(&thread->stack, walk.frames + skipped, walk.count - skipped);
    if (own)
        send_call(thread, WIRE_OVERHEAD, 0, sample.user_ns + sample.kernel_ns);
    else
        send_call(thread, WIRE_SAMPLE, sample.kernel_ns, sample.user_ns);
    lock_holder_check_sample(thread);
}

void sample_send_own_cost(struct thread *thread, uint64_t nanoseconds)
{
    if (thread->generation == THREAD_NOT_READY)
        return; /* the sample was lost, so the recorder does not have its stack */
    thread->stack.shared = thread->stack.depth;
    send_call(thread, WIRE_OVERHEAD, 0, nanoseconds);
}
