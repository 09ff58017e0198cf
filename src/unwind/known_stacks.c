#include "unwind/known_stacks.h"

bool known_stacks_learn(struct known_stacks *known, unsigned slot, const struct kept_stack *kept)
{
    size_t count = kept->depth;
    while (count <= KNOWN_MAX_WORDS && kept->words[count].depth != kept->depth)
        count++;
    if (count > KNOWN_MAX_WORDS)
        return false;

    struct known_stack *stack = &known->stacks[slot];
    const struct kept_word *leaf = &kept->words[count];
#if UNWIND_HAS_LINK_REGISTER
    stack->sp = leaf->sp;
#endif
    stack->fp = leaf->fp;
    stack->needs_fp = leaf->needs_fp;
    uint64_t frame_words = 0;
    for (size_t i = 0; i < count; i++) {
        const struct kept_word *word = leaf - i;
        stack->words[i] = (struct known_word){word->address, word->value};
        frame_words |= (uint64_t)(word->depth != 0) << i;
    }
    stack->words[count] = (struct known_word){(uintptr_t)&stack->words[count].address, 0};
    stack->frame_words = frame_words;
    known->leaf_slots[slot] = leaf->address;
    return true;
}

size_t known_stacks_frames(const struct known_stacks *known, unsigned slot,
                           uint64_t frames[KNOWN_MAX_WORDS])
{
    size_t count = 0;
    for (size_t i = KNOWN_MAX_WORDS; i--;)
        if (known->stacks[slot].frame_words >> i & 1)
            frames[count++] = unwind_strip(known->stacks[slot].words[i].value);
    return count;
}

void known_stacks_forget(struct known_stacks *known)
{
    for (size_t slot = 0; slot < KNOWN_SLOTS; slot++)
        if (known->leaf_slots[slot])
            known->leaf_slots[slot] = 0;
}
