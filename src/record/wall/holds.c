#include "record/wall/holds.h"

#include "base/memory.h"
#include "os/time.h"
#include "record/locks/tail_calls.h"
#include "record/wall/tracker.h"
#include "unwind/kept_stack.h"

#include <sys/param.h>

enum {
    MAX_MISSES = 16,
    RECENT_DEBTS = 256, /* among which a new one looks for its like */
};

/* How long an answer may take: from a holder that is on a CPU or about to be, and from whoever
 * next releases a lock. */
#define SAMPLE_PATIENCE_NS 2000000000ull
#define RELEASE_PATIENCE_NS 30000000000ull

struct hold *hold_new(struct wall_tracker *tracker, struct hold fields)
{
    struct hold *hold = xmalloc(sizeof *hold);
    *hold = fields;
    hold->references = hold->stack ? 1 : 2;
    hold->opened_ns = monotonic_ns();
    if (!hold->stack)
        VEC_PUSH(tracker->open_holds, hold);
    return hold;
}

void hold_assign(struct hold **slot, struct hold *hold)
{
    if (hold)
        hold->references++;
    for (struct hold *old = *slot, *heir; old && !--old->references; old = heir) {
        heir = old->heir;
        free(old);
    }
    *slot = hold;
}

struct hold *holds_find(const struct wall_tracker *tracker, pid_t pid, uint64_t address,
                        uint32_t holder)
{
    VEC_EACH (item, tracker->open_holds) {
        struct hold *hold = *item;
        if (hold->pid == pid && hold->address == address && hold->holder == holder &&
            !(hold->question &&
              lock_inquiry_is_taken(tracker->inputs.lock_inquiry, hold->question)))
            return hold;
    }
    return NULL;
}

/* The thread may have ended since, or have come and gone between two rounds. */
static uint32_t find_tally(struct tally *tally, uint32_t tid)
{
    for (size_t i = tally->threads.count; i--;)
        if (tally->threads.items[i].tid == tid && tally->threads.items[i].count == 1)
            return (uint32_t)i;
    uint32_t index = tally_begin_thread(tally, tid, "");
    tally_end_thread(tally, tid, "");
    return index;
}

/* Without a holder, the time stays with the waiter's thread. */
static void book(struct wall_tracker *tracker, const struct hold *hold, struct debt debt)
{
    struct wall_process *process =
        hold->holder ? wall_find_process(tracker, hold->holder_pid) : NULL;
    uint32_t tid = process ? hold->holder : debt.waiter;
    if (process || (process = wall_find_process(tracker, hold->pid)))
        wall_book(&process->tally, find_tally(&process->tally, tid),
                  waits_node(tracker, hold->stack, debt.wait), COST_CONTENTION_NS, debt.ns,
                  debt.stretch);
}

void hold_charge(struct wall_tracker *tracker, struct hold *hold, struct debt debt)
{
    if (!debt.ns)
        return;
    hold = hold->heir ? hold->heir : hold;
    if (hold->stack) {
        book(tracker, hold, debt);
        return;
    }
    for (size_t i = hold->debts.count; i-- && hold->debts.count - i <= RECENT_DEBTS;) {
        struct debt *like = &hold->debts.items[i];
        if (like->wait == debt.wait && like->waiter == debt.waiter) {
            like->ns += debt.ns;
            like->stretch.to_ns = debt.stretch.to_ns;
            return;
        }
    }
    VEC_PUSH(hold->debts, debt);
}

static void remember_sample(const struct wall_tracker *tracker, const struct hold *hold)
{
    const struct wall_process *process = wall_find_process(tracker, hold->holder_pid);
    for (size_t i = 0; process && i < process->threads.count; i++) {
        struct wall_thread *thread = &process->threads.items[i];
        if (thread->known_tid == hold->holder) {
            thread->held_lock = hold->address;
            thread->held_stack = hold->stack;
        }
    }
}

/* With a stack of 0, the best that is known stands in. */
static void close_hold(struct wall_tracker *tracker, size_t index, uint32_t stack)
{
    struct hold *hold = tracker->open_holds.items[index];
    VEC_SWAP_REMOVE(tracker->open_holds, index);
    hold->stack = stack ? stack : hold->sampled_stack ? hold->sampled_stack : hold->acquiring_stack;
    if (stack)
        remember_sample(tracker, hold);
    if (!hold->stack)
        hold->stack = stack_tree_label(&tracker->tree, 0,
                                       hold->holder ? LABEL_RUNNING : LABEL_UNKNOWN_HOLDER);
    if (hold->question)
        lock_inquiry_close(tracker->inputs.lock_inquiry, hold->question);
    perf_events_close(&hold->probe.events);
    VEC_EACH (debt, hold->debts)
        hold_charge(tracker, hold, *debt);
    VEC_FREE(hold->debts);
    hold_assign(&hold, NULL);
}

void hold_pass_on(struct wall_tracker *tracker, struct hold *hold, struct hold *heir)
{
    for (size_t i = 0; i < tracker->open_holds.count; i++) {
        if (tracker->open_holds.items[i] == hold) {
            hold_assign(&hold->heir, heir);
            close_hold(tracker, i, 0);
            return;
        }
    }
}

static uint32_t place_answer(struct wall_tracker *tracker, struct hold *hold,
                             const struct lock_answer *answer)
{
    struct wall_process *process = wall_find_process(tracker, hold->holder_pid);
    if (!process)
        return 0;
    struct walk walk = {.frames = tracker->frames,
                        .capacity = UNWIND_MAX_DEPTH,
                        .count = MIN(answer->count, UNWIND_MAX_DEPTH - 1)};
    memcpy(walk.frames, answer->frames, walk.count * sizeof *walk.frames);
    if (!hold->holder) {
        const struct wall_thread *thread = wall_process_find_thread(process, answer->tid);
        hold->holder = thread ? thread->known_tid : answer->tid;
        /* The hook had no frame, and what called it may have had none either. */
        memmove(walk.frames + 1, walk.frames, walk.count++ * sizeof *walk.frames);
        walk.frames[0] = 1;
        tail_calls_restore(&process->space, &walk);
        walk.frames++;
        walk.count--;
    }
    return address_space_place(&process->space, &walk,
                               answer->is_truncated ? WALK_BROKEN : WALK_ROOT, monotonic_ns(),
                               &tracker->tree)
        .node;
}

static void collect_answers(struct wall_tracker *tracker)
{
    lock_answers answers = lock_inquiry_take_answers(tracker->inputs.lock_inquiry);
    VEC_EACH (answer, answers) {
        for (size_t i = 0; answer->serial && i < tracker->open_holds.count; i++) {
            struct hold *hold = tracker->open_holds.items[i];
            if (hold->question == answer->serial) {
                close_hold(tracker, i, place_answer(tracker, hold, answer));
                break;
            }
        }
    }
    lock_answers_free(&answers);
}

/* 0 unless the hold can be closed with it. */
static uint32_t read_probe(struct wall_tracker *tracker, struct hold *hold)
{
    struct wall_process *process = wall_find_process(tracker, hold->holder_pid);
    uint32_t stack = 0;
    if (!process || !holder_probe_is_open(&hold->probe))
        return 0;
    struct probe_inputs inputs = {&tracker->symbols, &process->space, &tracker->tree,
                                  tracker->frames};
    if (holder_probe_read(&hold->probe, &inputs, &stack) != PROBE_MISSED)
        return stack;
    hold->acquiring_stack = stack ? stack : hold->acquiring_stack;
    hold->misses++;
    return 0;
}

void holds_collect(struct wall_tracker *tracker)
{
    collect_answers(tracker);
    uint64_t now = monotonic_ns();
    for (size_t i = tracker->open_holds.count; i--;) {
        struct hold *hold = tracker->open_holds.items[i];
        uint32_t stack = read_probe(tracker, hold);
        if (stack || hold->misses >= MAX_MISSES ||
            now - hold->opened_ns >
                (hold->question && !hold->holder ? RELEASE_PATIENCE_NS : SAMPLE_PATIENCE_NS))
            close_hold(tracker, i, stack);
    }
}

void holds_end(struct wall_tracker *tracker, const struct wall_process *process)
{
    if (tracker->open_holds.count)
        holds_collect(tracker);
    for (size_t i = tracker->open_holds.count; i--;) {
        const struct hold *hold = tracker->open_holds.items[i];
        if (hold->pid == process->pid || hold->holder_pid == process->pid)
            close_hold(tracker, i, 0);
    }
}
