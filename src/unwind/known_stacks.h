/* Whole stacks that a thread has had before, to be recognised without a walk.
 *
 * A loop that allocates from several places in turn defeats the kept stack, but its next stack can
 * be guessed from the caller's registers and those of the two calls before. The guess is right if
 * all the words that its walk loaded are still there. They are read from the leaf, so each one that
 * holds shows that the next is a slot of the present stack. */
#pragma once

#include "unwind/kept_stack.h"

enum {
    KNOWN_SLOT_BITS = 11,
    KNOWN_SLOTS = 1 << KNOWN_SLOT_BITS,
    KNOWN_MAX_WORDS = 64,
    KNOWN_GROUP = 4,
    KNOWN_ROOM_WORDS = 15 << 10,
    /* A copy at every miss would cost more than the walks that it saves. */
    KNOWN_LEARNING_RATIO = 16,
    KNOWN_CROWDED_RATIO = 64, /* once the room has run out: rare stacks push out frequent ones */
};

struct known_stack {
    uint64_t frame_words; /* a bit for each word that is a return address */
    uint64_t leaf_slot;
#if UNWIND_HAS_LINK_REGISTER
    uint64_t sp;
#endif
    uint64_t fp, fp_mask; /* the mask is 0 if any will do */
    struct known_group {
        uint64_t values[KNOWN_GROUP];
        uint64_t distances; /* 16 bits each, the first lowest: in words, above the leaf's slot */
    } groups[]; /* from the leaf, and then the only 0, which never holds: it is at the leaf's slot
                 */
};

/* The stacks lie one after the other, so that few cache lines and pages hold the frequent ones.
 * When the room is used up, all are forgotten. A zeroed one is empty. */
struct known_store {
    uint32_t slots[KNOWN_SLOTS]; /* the low half of its stack's guess, above its index in `room` */
    uint32_t used;
    uint64_t room[KNOWN_ROOM_WORDS];
};

/* Zeroed, it knows none. */
struct known_stacks {
    uint64_t earlier_calls; /* 32 bits of each of the last two */
    uint32_t misses;
    bool is_crowded;
    struct known_store *store; /* which its owner supplies before it learns */
};

static inline uint32_t known_stacks_guess(struct known_stacks *known, struct caller caller)
{
    uint64_t call = stack_word(caller_slot(caller)) + (caller.sp << 20),
             all = call + 5 * known->earlier_calls;
    known->earlier_calls = known->earlier_calls << 32 | (uint32_t)call;
    return (uint32_t)(all * 0x9e3779b97f4a7c15u >> 32);
}

/* The number by which the stack of a guess is known. */
static inline unsigned known_slot(uint32_t guess)
{
    return guess >> (32 - KNOWN_SLOT_BITS);
}

static inline const struct known_stack *known_stack_at(const struct known_store *store,
                                                       uint32_t slot_value)
{
    return (const struct known_stack *)&store->room[(uint16_t)slot_value];
}

static inline __attribute__((always_inline)) bool
known_stacks_holds(const struct known_stacks *known, uint32_t guess, struct caller caller)
{
    const struct known_store *store = known->store;
    if (__builtin_expect(!store, 0))
        return false;
    uint32_t slot_value = store->slots[known_slot(guess)];
    const struct known_stack *stack = known_stack_at(store, slot_value);
    uint64_t leaf_slot = caller_slot(caller);
    if (__builtin_expect((uint16_t)(slot_value >> 16 ^ guess) || stack->leaf_slot != leaf_slot ||
                             (stack->fp ^ caller.fp) & stack->fp_mask,
                         0))
        return false;
#if UNWIND_HAS_LINK_REGISTER
    if (stack->sp != caller.sp)
        return false;
#endif
#define CHECK(n, distance)                                                                       \
    if (__builtin_expect(stack_word(leaf_slot + (uint64_t)(distance)*8) != group->values[n], 0)) \
        return !((const volatile uint64_t *)group->values)[n];
    for (const struct known_group *group = stack->groups;; group++) {
        uint64_t distances = group->distances;
        CHECK(0, (uint16_t)distances)
        CHECK(1, (uint32_t)distances >> 16)
        CHECK(2, (uint16_t)(distances >> 32))
        CHECK(3, distances >> 48)
    }
#undef CHECK
}

/* Whether this miss is one to learn from. */
static inline bool known_stacks_count_miss(struct known_stacks *known)
{
    /* Steps of the golden ratio, so that each stack of a loop of any length is learnt in the end.
     */
    return (known->misses += 0x9e3779b9u) < (known->is_crowded ? UINT32_MAX / KNOWN_CROWDED_RATIO
                                                               : UINT32_MAX / KNOWN_LEARNING_RATIO);
}

/* Copies the result of a kept_stack_walk that succeeded. False if it does not fit the form. */
bool known_stacks_learn(struct known_stacks *known, uint32_t guess, const struct kept_stack *kept);

/* Gives a known stack's return addresses, root first, and returns how many there are. */
size_t known_stacks_frames(const struct known_stacks *known, uint32_t guess,
                           uint64_t frames[KNOWN_MAX_WORDS]);

void known_stacks_forget(struct known_stacks *known);
