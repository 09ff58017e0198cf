/* The quick walk of a thread's own stack, which reuses its previous one.
 *
 * A walk is decided by its starting registers and by the stack words that it loads. Those words
 * are kept, root first. The next walk counts how many still hold their value, then goes from the
 * leaf only until it lands on one of them: from there on it would repeat the previous walk. */
#pragma once

#include "unwind/cpu.h"
#include "unwind/rule.h"

enum { UNWIND_MAX_DEPTH = 32768 };

struct kept_word {
    uint64_t address, value;
    uint64_t fp;    /* of the frame that a return address leads into */
    uint32_t depth; /* of that frame, the root being 1; 0 for a word that is no return address */
    bool needs_fp;  /* that frame, or one outside it, is found through `fp` */
#if UNWIND_HAS_LINK_REGISTER
    uint64_t sp; /* of that frame: callees of different sizes can use one slot */
#endif
};

/* The frame that a return address leads into. */
static inline struct caller kept_word_caller(const struct kept_word *word)
{
#if UNWIND_HAS_LINK_REGISTER
    return caller_at(word->sp, word->fp, word->address);
#else
    return caller_at(word->address + 8, word->fp, word->address);
#endif
}

/* A frame that has been walked but not yet kept. */
struct walked_frame {
    struct caller registers;
    uint64_t pc; /* as it is saved */
    unwind_rule rule;
};

struct kept_stack {
    uint32_t depth;    /* of the latest stack */
    uint32_t shared;   /* how many of its frames, from the root, the one before had too */
    uint32_t capacity; /* in words; a stack that needs more takes the general walk */
    struct kept_word *words;
    uint64_t *frames; /* return addresses, root first; with room to overread */
    union {
        struct walked_frame *walked; /* half the capacity */
        uint64_t *scratch;           /* for the general walk's frames: one more than the capacity */
    };
};

size_t kept_stack_bytes(uint32_t capacity);

/* Moves a stack, or a zeroed one, to so many bytes. It keeps its frames and forgets its words. */
void kept_stack_move(struct kept_stack *stack, void *memory, uint32_t capacity);

void kept_stack_forget(struct kept_stack *stack);

/* Takes the result of a general walk, innermost first, as the latest stack. */
void kept_stack_replace(struct kept_stack *stack, const uint64_t *frames, size_t count);

/* Finishes a walk that did not land at once. Only for kept_stack_walk. */
bool kept_stack_walk_from(struct kept_stack *stack, const struct rule_source *rules,
                          struct kept_word *last_held, struct caller first, uint64_t top);

static inline uint64_t stack_word(uint64_t address)
{
    return *(const uint64_t *)(uintptr_t)address;
}

/* Ends the kept words with one that never holds. */
static inline void kept_stack_end_at(struct kept_word *end)
{
    end->address = (uintptr_t)&end->address;
    end->value = 0;
}

static inline bool kept_word_leads_to(const struct kept_word *word, struct caller frame)
{
    return word->address == caller_slot(frame) &&
           (!UNWIND_HAS_LINK_REGISTER || kept_word_caller(word).sp == frame.sp) && word->depth &&
           (!word->needs_fp || word->fp == frame.fp);
}

/* Reads in order, so nothing beyond the first frame that has changed is touched. */
static inline __attribute__((always_inline)) struct kept_word *
kept_stack_last_held(struct kept_stack *stack)
{
#define CHECK(n)                                                           \
    if (__builtin_expect(stack_word(held[n].address) != held[n].value, 0)) \
        return held + (n)-1;
    for (struct kept_word *held = stack->words;; held += 8) {
        CHECK(1) CHECK(2) CHECK(3) CHECK(4) CHECK(5) CHECK(6) CHECK(7) CHECK(8)
    }
#undef CHECK
}

/* The memory from the caller's slot up to `top` must be readable, and on the same stack as in all
 * earlier calls. Returns false, with nothing changed, if the stack needs the general walk. */
static inline __attribute__((always_inline)) bool kept_stack_walk(struct kept_stack *stack,
                                                                  const struct rule_source *rules,
                                                                  struct caller caller,
                                                                  uint64_t top)
{
    /* A large program soon evicts its rules from the processor's cache. */
    __builtin_prefetch(rule_cache_set(rules->cache, unwind_strip(stack_word(caller_slot(caller)))));
    struct kept_word *held = kept_stack_last_held(stack);
    if (!kept_word_leads_to(held, caller))
        return kept_stack_walk_from(stack, rules, held, caller, top);
    kept_stack_end_at(held + 1);
    stack->depth = stack->shared = held->depth;
    return true;
}
