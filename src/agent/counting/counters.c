/* Compiled without vector registers, since it runs in the midst of the program's code. */
#include "agent/counting/counters.h"

#include "agent/common/own_memory.h"
#include "agent/common/side_stack.h"
#include "agent/core/announce.h"
#include "agent/core/connection.h"
#include "agent/core/modules.h"
#include "agent/core/send.h"
#include "agent/counting/callers.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"

#include <string.h>

/* Each collision costs a branch that is hard to predict. */
enum { FIRST_SLOTS = 128, SLOTS_PER_ENTRY = 5, REMEMBERED_UNLOADS = 16 };

/* Keys that no point has. */
enum { KEY_GONE = 1, KEY_OF_HOOK };

/* A thread's state keeps these for the next thread. */
struct counters {
    struct count_table *table;
    uint64_t recording, image_id; /* that they belong to */
    uint64_t unloads;
    uint64_t *shared; /* the counters of the latest slot, or NULL */
    uint32_t slot, taken;
    uint64_t lost; /* counts what the recorder cannot be told of */
};

struct call {
    uintptr_t point, key;
    struct caller caller;
};

_Thread_local struct counting counting = {.generation = THREAD_NOT_READY};

/* For a thread that does not count. */
static union {
    struct count_table table;
    char bytes[sizeof(struct count_table) + sizeof(struct count_slot)];
} nothing;

static struct range agent_code;

static struct {
    struct range latest[REMEMBERED_UNLOADS];
    _Atomic uint64_t count;
} unloads;

void counters_prepare(void)
{
    agent_code = loaded_extent(agent_module);
    views_keep_rings_writable = true;
}

void counters_forget_code(struct range code)
{
    unloads.latest[unloads.count % REMEMBERED_UNLOADS] = code;
    unloads.count++;
    if (process.image->generation)
        process_advance_generation();
}

static size_t slot_count(const struct count_table *table)
{
    return table->byte_mask / sizeof(struct count_slot) + 1;
}

/* The one that has the key, or the free one where it would go. */
ALWAYS_INLINE struct count_slot *find(struct count_table *table, uintptr_t key,
                                      uintptr_t return_address)
{
    for (size_t at = (return_address + 8 * key) * COUNT_HASH_FACTOR >> 32;;
         at += sizeof(struct count_slot)) {
        struct count_slot *slot = &table->slots[(at &= table->byte_mask) / sizeof *slot];
        if (!slot->key || (slot->key == key && slot->return_address == return_address))
            return slot;
    }
}

/* Makes room for one more entry. */
static bool reserve(struct counters *counters)
{
    struct count_table *old = counters->table;
    size_t count = old ? slot_count(old) : 0, live = 0;
    if (old && (old->used + 1) * SLOTS_PER_ENTRY <= count)
        return true;
    for (size_t i = 0; i < count; i++)
        live += old->slots[i].key > KEY_GONE;
    size_t wanted = !old ? FIRST_SLOTS : live < old->used / 2 ? count : 2 * count;
    struct count_table *table = own_memory_take(sizeof *table + wanted * sizeof *table->slots);
    if (!table)
        return false;
    table->byte_mask = (wanted - 1) * sizeof *table->slots;
    table->used = live;
    for (size_t i = 0; i < count; i++)
        if (old->slots[i].key > KEY_GONE)
            *find(table, old->slots[i].key, old->slots[i].return_address) = old->slots[i];
    counting.table = counters->table = table;
    return true;
}

static uintptr_t target_of(uintptr_t point, uintptr_t key)
{
    return key == point ? 0 : key ^ __builtin_bswap64(point);
}

static bool is_unloaded_since(uint64_t first, uint64_t end, uintptr_t address)
{
    bool is_unloaded = end - first >= REMEMBERED_UNLOADS;
    for (uint64_t i = first; !is_unloaded && i < end; i++)
        is_unloaded = range_holds(unloads.latest[i % REMEMBERED_UNLOADS], address);
    return is_unloaded;
}

static void drop_unloaded(struct counters *counters)
{
    uint64_t first = counters->unloads, end = counters->unloads = unloads.count;
    for (size_t i = 0; first != end && i < slot_count(counters->table); i++) {
        struct count_slot *slot = &counters->table->slots[i];
        if (slot->key > KEY_GONE &&
            (is_unloaded_since(first, end, slot->point) ||
             is_unloaded_since(first, end, target_of(slot->point, slot->key)) ||
             is_unloaded_since(first, end, slot->return_address)))
            slot->key = KEY_GONE;
    }
}

/* The calling thread's, ready for this generation; or NULL. */
static struct counters *take_counters(struct thread *thread)
{
    bool is_new_thread = !counting.counters;
    if (is_new_thread && !self.thread->counters)
        self.thread->counters = own_memory_take(sizeof(struct counters));
    struct counters *counters = is_new_thread ? self.thread->counters : counting.counters;
    if (!counters || (!counters->table && !reserve(counters)))
        return NULL;
    bool is_same_image = counters->recording == connection.control->name &&
                         counters->image_id == process.identity.image_id;
    if (is_new_thread && is_same_image)
        send_event(thread, WIRE_COUNTERS_END, (uintptr_t)counters);
    if (is_new_thread || !is_same_image) {
        struct count_table *table = counters->table;
        for (size_t i = 0; table->used && i < slot_count(table); i++)
            table->slots[i].key = 0;
        table->used = 0;
        *counters = (struct counters){table, connection.control->name, process.identity.image_id,
                                      .unloads = unloads.count};
    }
    drop_unloaded(counters);
    return counting.counters = counters;
}

static bool take_slot(struct counters *counters, struct thread *thread)
{
    uint8_t *buffer;
    enum wire_gap gap;
    struct wire_ring *ring = views_claim_ring(thread->views, &counters->slot, &buffer, &gap);
    counters->shared = ring ? memset(ring->bytes, 0, sizeof ring->bytes) : NULL;
    counters->taken = 0;
    if (!ring)
        connection_lose_event(gap);
    return ring;
}

static uint64_t *add_counter(struct counters *counters, struct thread *thread,
                             const struct call *call, uintptr_t return_address)
{
    if ((!counters->shared || counters->taken == SLOT_COUNTERS) && !take_slot(counters, thread))
        return &counters->lost;
    uintptr_t point = call->point, called = callers_find_called(return_address);
    modules_introduce(thread, point - 1);
    modules_introduce(thread, target_of(point, call->key));
    modules_introduce(thread, return_address - 1);
    modules_introduce(thread, called);
    struct wire_counter *counter = &thread->metadata.counter;
    *counter = (struct wire_counter){
        (uintptr_t)counters,        counters->slot, counters->taken, point, return_address, called,
        target_of(point, call->key)};
    send_metadata(thread, WIRE_CALL_COUNTER, (const char *)(counter + 1) - 1);
    return &counters->shared[counters->taken++];
}

/* NULL if it is missing and cannot be added. That takes `thread`. */
ALWAYS_INLINE const struct count_slot *get(struct thread *thread, uintptr_t key,
                                           const struct call *call, uintptr_t return_address)
{
    struct count_slot *slot = find(counting.table, key, return_address);
    if (slot->key)
        return slot;
    if (!thread || !reserve(counting.counters))
        return NULL;
    slot = find(counting.table, key, return_address);
    if (key == KEY_OF_HOOK)
        slot->rule = callers_find_hook_rule(return_address, call->point);
    else
        slot->counter = add_counter(counting.counters, thread, call, return_address);
    slot->point = call->point;
    slot->return_address = return_address;
    slot->key = key;
    counting.table->used++;
    return slot;
}

/* A call that a hook passes on counts as made by the hook's caller. False if `get` fails. */
ALWAYS_INLINE bool count(struct thread *thread, const struct call *call)
{
    struct caller caller = call->caller;
    uintptr_t return_address;
    while (range_holds(agent_code, return_address = *(const uintptr_t *)caller_slot(caller))) {
        const struct count_slot *frame = get(thread, KEY_OF_HOOK, call, return_address);
        if (!frame || frame->rule == RULE_UNKNOWN)
            return frame;
        unwind_rule rule = (unwind_rule)frame->rule;
        uintptr_t top =
            (rule_kind(rule) == RULE_FROM_SP ? caller.sp : caller.fp) + rule_offset(rule);
        uintptr_t fp =
            rule_fp_distance(rule) ? *(const uintptr_t *)(top - rule_fp_distance(rule)) : caller.fp;
        caller = caller_at(top, fp, top - rule_slot_distance(rule));
    }
    const struct count_slot *slot = get(thread, call->key, call, return_address);
    if (slot)
        __atomic_add_fetch(slot->counter, 1, __ATOMIC_RELAXED);
    return slot;
}

static void stop_counting(uint64_t generation)
{
    counting.table = &nothing.table;
    counting.generation = generation;
}

static void learn(void *argument)
{
    const struct call *call = argument;
    bool is_wanted = thread_is_recording() && connection.control->counts_calls;
    uint64_t generation = process.image->generation;
    struct thread *thread = is_wanted && !process.image->pauses ? thread_enter(CALLER()) : NULL;
    if (!thread) {
        stop_counting(generation);
        return;
    }
    /* The user has asked for every call, whatever the heap may lose. */
    bool never_waits = thread->writer.never_waits;
    thread->writer.never_waits = false;
    const struct counters *counters = take_counters(thread);
    if (counters) {
        counting.table = counters->table;
        counting.generation = generation;
    }
    if (!counters || !count(thread, call)) {
        connection_lose_event(views_explain(own_memory_error));
        stop_counting(generation);
    }
    announce_memory(thread);
    thread->writer.never_waits = never_waits;
    thread_leave(thread);
}

/* It calls libc, whose functions may be counted. */
static void learn_aside(void *call)
{
    counting.is_learning = true;
    call_keeping_vectors(learn, call);
    counting.is_learning = false;
}

/* Apart, so that its frame is gone when the side stack is sought. */
static NOINLINE bool count_as_known(const struct call *call)
{
    return counting.generation == process.image->generation &&
           (counting.table == &nothing.table || count(NULL, call));
}

void counters_count_slowly(uintptr_t point, uintptr_t key, struct caller caller)
{
    struct call call = {point, key, caller};
    if (!counting.is_learning && !side_stack_is_in_use() && !count_as_known(&call) &&
        !process.is_sandboxed)
        side_stack_run(learn_aside, &call);
}
