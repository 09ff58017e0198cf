#include "unwind/kept_stack.h"

static void forget_words(struct kept_stack *stack)
{
    /* The first word is never checked; it stops every search for a landing place. */
    stack->words[0] = (struct kept_word){.address = UINT64_MAX};
    kept_stack_end_at(&stack->words[1]);
}

enum { SPARE_FRAMES = 8 };

size_t kept_stack_bytes(uint32_t capacity)
{
    return capacity * sizeof(struct kept_word) + (capacity + SPARE_FRAMES) * sizeof(uint64_t) +
           capacity / 2 * sizeof(struct walked_frame);
}

void kept_stack_move(struct kept_stack *stack, void *memory, uint32_t capacity)
{
    struct kept_word *words = memory;
    uint64_t *frames = (uint64_t *)(words + capacity);
    for (size_t i = 0; i < stack->depth; i++)
        frames[i] = stack->frames[i];
    stack->words = words;
    stack->frames = frames;
    stack->scratch = frames + capacity + SPARE_FRAMES;
    stack->capacity = capacity;
    forget_words(stack);
}

void kept_stack_forget(struct kept_stack *stack)
{
    forget_words(stack);
    stack->depth = stack->shared = 0;
}

void kept_stack_replace(struct kept_stack *stack, const uint64_t *frames, size_t count)
{
    size_t shared = 0;
    while (shared < count && shared < stack->depth &&
           stack->frames[shared] == frames[count - 1 - shared])
        shared++;
    for (size_t depth = shared; depth < count; depth++)
        stack->frames[depth] = frames[count - 1 - depth];
    stack->shared = (uint32_t)shared;
    stack->depth = (uint32_t)count;
    forget_words(stack);
}

static struct kept_word *keep_value(struct kept_word *last, uint64_t address, uint64_t value)
{
    last[1] = (struct kept_word){.address = address, .value = value};
    return last + 1;
}

/* Appends the walked frames, outermost first, to the return address in `last`. */
static void keep_frames(struct kept_stack *stack, struct kept_word *last,
                        const struct walked_frame *end)
{
    /* The caller of the frame in hand. */
    uint64_t cfa = kept_word_caller(last).sp, caller_fp = last->fp;
    bool needs_fp = last->needs_fp;
    uint32_t depth = stack->shared = last->depth;

    uint64_t *frames = stack->frames;
    for (const struct walked_frame *frame = end, *first = stack->walked; frame-- > first;) {
        enum rule_kind kind = rule_kind(frame->rule);
        uint64_t fp_distance = rule_fp_distance(frame->rule);
        if (__builtin_expect(kind == RULE_REALIGNED, 0)) {
            if (needs_fp)
                last = keep_value(last, frame->registers.fp, caller_fp);
            last = keep_value(last, frame->registers.fp - rule_offset(frame->rule), cfa);
        } else if (needs_fp && fp_distance) {
            last = keep_value(last, cfa - fp_distance, caller_fp);
        }
        needs_fp = (kind == RULE_FROM_FP) | (kind == RULE_REALIGNED) | (needs_fp & !fp_distance);
        frames[depth++] = unwind_strip(frame->pc);
        *++last = (struct kept_word){caller_slot(frame->registers), frame->pc, frame->registers.fp,
                                     depth, .needs_fp = needs_fp};
#if UNWIND_HAS_LINK_REGISTER
        last->sp = frame->registers.sp;
#endif
        cfa = frame->registers.sp;
        caller_fp = frame->registers.fp;
    }
    kept_stack_end_at(last + 1);
    stack->depth = depth;
}

bool kept_stack_walk_from(struct kept_stack *stack, const struct rule_source *rules,
                          struct kept_word *last_held, struct caller first, uint64_t top)
{
    uint64_t sp = first.sp, fp = first.fp, slot = caller_slot(first), pc = stack_word(slot);
    struct kept_word *landing = last_held;
    struct walked_frame *end = stack->walked, *full = end + stack->capacity / 2;
    size_t realigned = 0;
    for (;;) {
        struct caller frame = caller_at(sp, fp, slot);
        while (landing->address < caller_slot(frame))
            landing--;
        if (kept_word_leads_to(landing, frame))
            break;
        if (end == full)
            return false;

        unwind_rule rule = rule_get(rules, unwind_strip(pc));
        *end++ = (struct walked_frame){frame, pc, rule};
        enum rule_kind kind = rule_kind(rule);
        uint64_t cfa, fp_slot;
        if (__builtin_expect(kind == RULE_FROM_SP || kind == RULE_FROM_FP, 1)) {
            cfa = (kind == RULE_FROM_SP ? sp : fp) + rule_offset(rule);
            fp_slot = cfa - rule_fp_distance(rule);
        } else if (kind == RULE_REALIGNED && fp < top - 8 && fp >= sp + rule_offset(rule)) {
            cfa = stack_word(fp - rule_offset(rule));
            fp_slot = fp;
            realigned++;
        } else if (kind == RULE_ROOT) {
            landing = stack->words;
            break;
        } else {
            return false;
        }
        uint64_t slot_distance = rule_slot_distance(rule);
        if (!slot_distance || cfa < sp + slot_distance || cfa > top - 8 || fp_slot < sp ||
            fp_slot > cfa)
            return false;
        uint64_t saved_fp = stack_word(fp_slot);
        fp = fp_slot == cfa ? fp : saved_fp;
        slot = cfa - slot_distance;
        pc = stack_word(slot);
        sp = cfa;
    }
    /* A frame keeps two words at most, and a realigned one three. */
    size_t count = (size_t)(end - stack->walked);
    if ((size_t)(landing - stack->words) + 2 * count + realigned + 2 > stack->capacity)
        return false;
    keep_frames(stack, landing, end);
    return true;
}
