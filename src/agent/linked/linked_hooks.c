#include "agent/linked/linked_hooks.h"

#include "agent/common/probe.h"
#include "agent/core/announce.h"
#include "agent/core/headroom.h"
#include "agent/core/modules.h"
#include "agent/core/report.h"
#include "wire/patch/client_request.h"

#include <string.h>

/* Nothing says how many arguments a named function has on the stack. It gets a copy of so many. */
enum { STACK_ARGUMENTS = 16 };

static size_t count_stack_words(const struct linked_hook *hook, uintptr_t start)
{
    if (!hook->planned->may_use_stack)
        return 0;
    uintptr_t last = start + (STACK_ARGUMENTS - 1) * sizeof start;
    uintptr_t page = last & -(uintptr_t)SMALLEST_PAGE;
    bool is_there = page < start || (self.thread && range_holds(self.thread->own_stack, last)) ||
                    probe_is_readable(page);
    return is_there ? STACK_ARGUMENTS : (page - start) / sizeof start;
}

static void call_original(const struct linked_hook *hook, struct saved_registers *registers,
                          struct caller caller)
{
    call_with_registers(registers, hook->guarded.original, (const uintptr_t *)caller.sp,
                        count_stack_words(hook, caller.sp));
}

static uintptr_t argument(const struct saved_registers *registers, unsigned number,
                          uintptr_t otherwise)
{
    return number - 1 < REGISTER_ARGUMENTS ? registers->arguments[number - 1] : otherwise;
}

/* The upper half of the register of an `int` may hold anything. */
static size_t size_argument(const struct saved_registers *registers, unsigned number)
{
    size_t size = argument(registers, number, 1);
    return size >> 40 ? (uint32_t)size : size;
}

struct guarded_call {
    const struct linked_hook *hook;
    struct saved_registers *registers;
    struct caller caller;
    uintptr_t arguments[REGISTER_ARGUMENTS]; /* for a second try */
};

uintptr_t guarded_heap_real(THUNK_WORDS)
{
    (void)a, (void)b, (void)c, (void)d, (void)e;
    const struct guarded_call *call = (const struct guarded_call *)f;
    for (size_t i = 0; i < REGISTER_ARGUMENTS; i++)
        call->registers->arguments[i] = call->arguments[i];
    call_original(call->hook, call->registers, call->caller);
    return call->registers->result;
}

/* The usual hook does the work. But its caller is this function, so what depends on the true caller
 * is done here. */
void guarded_heap_hook(const void *record, struct saved_registers *registers, struct caller caller)
{
    const struct linked_hook *hook = record;
    const struct planned_hook *planned = hook->planned;
    uintptr_t from = stack_word(caller_slot(caller));
    if (self.in_allocator && libraries_hold_code(from)) {
        call_original(hook, registers, caller);
        return;
    }
    self.in_allocator = false;
    struct guarded_call call = {hook, registers, caller, {0}};
    for (size_t i = 0; i < REGISTER_ARGUMENTS; i++)
        call.arguments[i] = registers->arguments[i];
    uintptr_t a = call.arguments[0], b = call.arguments[1], c = call.arguments[2];
    if (planned->role == ROLE_NAMED_HEAP) {
        struct signature signature = planned->signature;
        size_t size = size_argument(registers, signature.size);
        c = size_argument(registers, signature.count);
        a = argument(registers, signature.block, size);
        b = signature.block ? size : c;
    }
    if (UNLIKELY(range_holds(loader_code, from)) && planned->kind == FREE_A && a)
        modules_notice_free(caller, a);
    const struct thunk *thunk = &hook->guarded.thunk;
    thunk->hook(a, b, c, call.arguments[3], call.arguments[4], (uintptr_t)&call,
                thunk_bits_of(thunk));
}

uintptr_t inner_hook(THUNK_PARAMETERS)
{
    if (UNLIKELY(!self.in_allocator) && process.heap_mode &&
        !(process.unseen & 1u << WIRE_UNSEEN_INLINED) && !libraries_hold_code(RETURN_ADDRESS()))
        report_unseen(CALLER(), WIRE_UNSEEN_INLINED);
    return thunk_of(thunk_bits)->real(a, b, c, d, e, f);
}

/* Pools of one name are told apart by 32 bits of their handles. */
static uint32_t number_of_pool(uintptr_t handle)
{
    uint32_t number = (uint32_t)(handle ^ handle >> 32);
    return number ? number : UINT32_MAX;
}

struct pool_event {
    struct linked_hook *hook;
    struct caller caller;
    uint32_t number;
};

/* NULL if there is nothing to report. */
static struct thread *enter_pool(const struct pool_event *event, enum headroom headroom)
{
    struct linked_hook *hook = event->hook;
    struct thread *thread = process.heap_mode ? headroom_enter(event->caller, headroom) : NULL;
    if (!thread)
        return NULL;
    uint64_t id = wire_pool_id(hook->pool_hash, event->number);
    if (UNLIKELY(hook->named_in != process.identity.image_id) && headroom == HEADROOM_TO_ADD) {
        send_message(thread, WIRE_POOL_NAME, (int64_t)id, hook->planned->pool, MAX_POOL_NAME);
        hook->named_in = process.identity.image_id;
    }
    if (thread->pool != id)
        send_event(thread, WIRE_POOL, thread->pool = id);
    return thread;
}

static void report_taken(const struct pool_event *event, uintptr_t block, size_t size)
{
    struct thread *thread =
        block && !process.image->pauses ? enter_pool(event, HEADROOM_TO_ADD) : NULL;
    if (!thread)
        return;
    report_entered_call(thread, event->caller, WIRE_POOL_ALLOCATE, block, size);
    thread_leave(thread);
}

static void report_given_up(const struct pool_event *event, enum wire_kind kind, uintptr_t block)
{
    struct thread *thread =
        block || kind == WIRE_POOL_RESET ? enter_pool(event, HEADROOM_TO_RELEASE) : NULL;
    if (!thread)
        return;
    send_event(thread, kind, block);
    thread_leave(thread);
}

/* The call of a pool's function that is under way, as far as is known: an exception may have ended
 * it. */
static _Thread_local struct pool_call {
    uint32_t hash, number;
} outer_call;

void pool_hook(const void *record, struct saved_registers *registers, struct caller caller)
{
    struct linked_hook *hook = (struct linked_hook *)record;
    struct signature signature = hook->planned->signature;
    uint32_t number = signature.pool ? number_of_pool(argument(registers, signature.pool, 0)) : 0;
    struct pool_call outer = outer_call;
    /* One of its functions may call another, and a pool may destroy its children. */
    bool is_reset = !signature.size && !signature.block;
    if (!is_reset && outer.hash == hook->pool_hash &&
        (outer.number == number || !outer.number || !number) &&
        libraries_hold_code(stack_word(caller_slot(caller)))) {
        call_original(hook, registers, caller);
        return;
    }
    struct pool_event event = {hook, caller, number};
    size_t size =
        size_argument(registers, signature.size) * size_argument(registers, signature.count);
    if (signature.block)
        report_given_up(&event, WIRE_POOL_FREE, argument(registers, signature.block, 0));
    if (!is_reset)
        outer_call = (struct pool_call){hook->pool_hash, number};
    call_original(hook, registers, caller);
    outer_call = (struct pool_call){0};
    if (signature.size)
        report_taken(&event, registers->result, size);
    else if (is_reset) /* its clean-up may have freed blocks one by one */
        report_given_up(&event, WIRE_POOL_RESET, 0);
}

static void report_request(struct pool_event *event, const uintptr_t words[5])
{
    bool has_pool = words[0] >= CLIENT_DESTROY_POOL && words[0] != CLIENT_RESIZE;
    event->number = number_of_pool(has_pool ? words[1] : 0);
    if (words[0] == CLIENT_ALLOCATE)
        report_taken(event, words[1], words[2]);
    else if (words[0] == CLIENT_RESIZE)
        report_taken(event, words[1], words[3]);
    else if (words[0] == CLIENT_FREE)
        report_given_up(event, WIRE_POOL_FREE, words[1]);
    else if (words[0] == CLIENT_POOL_ALLOCATE)
        report_taken(event, words[2], words[3]);
    else if (words[0] == CLIENT_POOL_FREE || words[0] == CLIENT_POOL_MOVE)
        report_given_up(event, WIRE_POOL_FREE, words[2]);
    else if (words[0] == CLIENT_DESTROY_POOL || (words[0] == CLIENT_TRIM_POOL && !words[3]))
        report_given_up(event, WIRE_POOL_RESET, 0);
    else if (words[0] == CLIENT_TRIM_POOL && process.heap_mode)
        report_unseen(event->caller, WIRE_UNSEEN_CLIENT_REQUESTS);
    if (words[0] == CLIENT_POOL_MOVE)
        report_taken(event, words[3], words[4]);
}

/* A walk starts from a return address just below the stack pointer. That word is in the function's
 * red zone, perhaps even among the request's, so it is only borrowed. */
void client_request_hook(const void *record, struct saved_registers *registers,
                         struct caller caller)
{
    struct linked_hook *hook = (struct linked_hook *)record;
    uintptr_t words[5];
    memcpy(words, (const void *)registers->result, sizeof words);
    if (words[0] < CLIENT_ALLOCATE || words[0] > CLIENT_RESIZE)
        return;
    volatile uintptr_t *slot = (volatile uintptr_t *)caller_slot(caller);
    uintptr_t borrowed = *slot;
    *slot = hook->library->bias + hook->planned->patch.site + hook->planned->patch.size;
    report_request(&(struct pool_event){hook, caller, 0}, words);
    *slot = borrowed;
}
