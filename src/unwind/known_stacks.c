#include "unwind/known_stacks.h"

/* An empty slot leads to the first of them, which stay 0 and so match no caller. */
enum { HEADER_WORDS = sizeof(struct known_stack) / sizeof(uint64_t) };
enum { GROUP_WORDS = sizeof(struct known_group) / sizeof(uint64_t) };

static void set_word(struct known_stack *stack, size_t index, uint64_t distance, uint64_t value)
{
    struct known_group *group = &stack->groups[index / KNOWN_GROUP];
    size_t place = index % KNOWN_GROUP;
    group->distances = (place ? group->distances : 0) | distance / 8 << 16 * place;
    group->values[place] = value;
}

bool known_stacks_learn(struct known_stacks *known, uint32_t guess, const struct kept_stack *kept)
{
    size_t count = kept->depth;
    while (count <= KNOWN_MAX_WORDS && kept->words[count].depth != kept->depth)
        count++;
    if (count > KNOWN_MAX_WORDS)
        return false;
    struct known_store *store = known->store;
    uint32_t size = HEADER_WORDS + (uint32_t)(count / KNOWN_GROUP + 1) * GROUP_WORDS;
    if (HEADER_WORDS + store->used + size > KNOWN_ROOM_WORDS) {
        known_stacks_forget(known);
        known->is_crowded = true;
    }

    uint32_t index = HEADER_WORDS + store->used;
    struct known_stack *stack = (struct known_stack *)&store->room[index];
    const struct kept_word *leaf = &kept->words[count];
    uint64_t frame_words = 0, misfit = 0;
    for (size_t i = 0; i < count; i++) {
        const struct kept_word *word = leaf - i;
        uint64_t distance = word->address - leaf->address;
        set_word(stack, i, distance, word->value);
        misfit |= distance % 8 | distance / 8 >> 16 | !word->value;
        frame_words |= (uint64_t)(word->depth != 0) << i;
    }
    if (misfit)
        return false;
    set_word(stack, count, 0, 0);
    stack->frame_words = frame_words;
    stack->leaf_slot = leaf->address;
#if UNWIND_HAS_LINK_REGISTER
    stack->sp = leaf->sp;
#endif
    stack->fp = leaf->fp;
    stack->fp_mask = -(uint64_t)leaf->needs_fp;
    store->used += size;
    store->slots[known_slot(guess)] = guess << 16 | index;
    return true;
}

size_t known_stacks_frames(const struct known_stacks *known, uint32_t guess,
                           uint64_t frames[KNOWN_MAX_WORDS])
{
    const struct known_stack *stack =
        known_stack_at(known->store, known->store->slots[known_slot(guess)]);
    size_t count = 0;
    for (size_t i = KNOWN_MAX_WORDS; i--;)
        if (stack->frame_words >> i & 1)
            frames[count++] = unwind_strip(stack->groups[i / KNOWN_GROUP].values[i % KNOWN_GROUP]);
    return count;
}

void known_stacks_forget(struct known_stacks *known)
{
    struct known_store *store = known->store;
    if (!store || !store->used)
        return;
    for (size_t slot = 0; slot < KNOWN_SLOTS; slot++)
        store->slots[slot] = 0;
    store->used = 0;
}
