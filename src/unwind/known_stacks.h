/* Whole stacks that a thread has had before, to be recognised without a walk.
 *
 * A loop that allocates from several places in turn defeats the kept stack, but its next stack can
 * be guessed from the caller's registers and those of the call before. The guess is right if all
 * the words that its walk loaded are still there. They are read from the leaf, so each one that
 * holds shows that the next is a slot of the present stack. */
#pragma once

#include "unwind/kept_stack.h"

enum {
    KNOWN_SLOT_BITS = 7,
    KNOWN_SLOTS = 1 << KNOWN_SLOT_BITS,
    KNOWN_MAX_WORDS = 62,
    KNOWN_LEARNING_RATIO =
        16, /* a copy at every miss would cost more than the walks that it saves */
};

struct known_stack {
#if UNWIND_HAS_LINK_REGISTER
    uint64_t sp;
#endif
    uint64_t fp;
    bool needs_fp;
    struct known_word {
        uint64_t address, value;
    } words[KNOWN_MAX_WORDS + 1]; /* from the leaf, and then one that never holds */
    uint64_t frame_words;         /* a bit for each word that is a return address */
};

/* Zeroed, it knows none. */
struct known_stacks {
    uint64_t previous_call;
    uint32_t misses;
    struct known_stack *stacks; /* KNOWN_SLOTS of them, which its owner supplies before it learns */
    uint64_t leaf_slots[KNOWN_SLOTS]; /* each one's first address, or 0 */
};

static inline unsigned known_stacks_guess(struct known_stacks *known, struct caller caller)
{
    uint64_t call = stack_word(caller_slot(caller)) + (caller.sp << 20),
             both = call + 5 * known->previous_call;
    known->previous_call = call;
    return (unsigned)(both * 0x9e3779b97f4a7c15u >> (64 - KNOWN_SLOT_BITS));
}

static inline __attribute__((always_inline)) bool
known_stacks_holds(const struct known_stacks *known, unsigned slot, struct caller caller)
{
    if (known->leaf_slots[slot] != caller_slot(caller))
        return false;
    const struct known_stack *stack = &known->stacks[slot];
    if (stack->needs_fp && stack->fp != caller.fp)
        return false;
#if UNWIND_HAS_LINK_REGISTER
    if (stack->sp != caller.sp)
        return false;
#endif
#define CHECK(n)                                                           \
    if (__builtin_expect(stack_word(word[n].address) != word[n].value, 0)) \
        return word[n].address == (uintptr_t)&word[n].address;
    for (const struct known_word *word = stack->words;; word += 8) {
        CHECK(0) CHECK(1) CHECK(2) CHECK(3) CHECK(4) CHECK(5) CHECK(6) CHECK(7)
    }
#undef CHECK
}

/* Whether this miss is one to learn from. */
static inline bool known_stacks_count_miss(struct known_stacks *known)
{
    /* Steps of the golden ratio, so that each stack of a loop of any length is learnt in the end.
     */
    return (known->misses += 0x9e3779b9u) < UINT32_MAX / KNOWN_LEARNING_RATIO;
}

/* Copies the result of a kept_stack_walk that succeeded. False if it is too deep. */
bool known_stacks_learn(struct known_stacks *known, unsigned slot, const struct kept_stack *kept);

/* Gives a known stack's return addresses, root first, and returns how many there are. */
size_t known_stacks_frames(const struct known_stacks *known, unsigned slot,
                           uint64_t frames[KNOWN_MAX_WORDS]);

void known_stacks_forget(struct known_stacks *known);
