/* A part of rule.h.
 *
 * GCC saves the return address near the bottom of a frame and Clang near its top, so its place is
 * counted from either end. A saved frame pointer is the word below it. */
#pragma once

enum {
    RULE_SAVES_FP = 1 << RULE_KIND_BITS,
    RULE_FROM_BOTTOM = RULE_SAVES_FP << 1,
    RULE_PLACE_SHIFT = RULE_KIND_BITS + 2,
    RULE_PLACE_BITS = 7, /* in words */
    RULE_OFFSET_SHIFT = RULE_PLACE_SHIFT + RULE_PLACE_BITS,
    RULE_OFFSET_BITS = RULE_BITS - RULE_OFFSET_SHIFT, /* in pairs of words */
};

#define RULE_FRAME_POINTER ((unwind_rule)RULE_RECORD)
#define RULE_FRAMELESS ((unwind_rule)RULE_FROM_SP)

static inline uint64_t rule_offset(unwind_rule rule)
{
    return (uint64_t)(rule >> RULE_OFFSET_SHIFT) * 16;
}

static inline uint64_t rule_slot_distance(unwind_rule rule)
{
    uint64_t place = (uint64_t)(rule >> RULE_PLACE_SHIFT & ((1u << RULE_PLACE_BITS) - 1)) * 8;
    return rule & RULE_FROM_BOTTOM ? rule_offset(rule) - place : place;
}

static inline uint64_t rule_fp_distance(unwind_rule rule)
{
    return rule & RULE_SAVES_FP ? rule_slot_distance(rule) + 8 : 0;
}
