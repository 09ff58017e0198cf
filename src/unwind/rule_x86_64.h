/* A part of rule.h. */
#pragma once

enum { RULE_FP_BITS = 7, RULE_OFFSET_BITS = 20 };

#define RULE_MAKE(kind, offset, fp_distance)                                    \
    ((unwind_rule)(kind) | (unwind_rule)((fp_distance) / 8) << RULE_KIND_BITS | \
     (unwind_rule)((offset) / 8) << (RULE_KIND_BITS + RULE_FP_BITS))

#define RULE_FRAME_POINTER RULE_MAKE(RULE_FROM_FP, 16, 16)
#define RULE_FRAMELESS RULE_MAKE(RULE_FROM_SP, 8, 0)

static inline uint64_t rule_fp_distance(unwind_rule rule)
{
    return (uint64_t)(rule >> RULE_KIND_BITS & ((1u << RULE_FP_BITS) - 1)) * 8;
}

static inline uint64_t rule_offset(unwind_rule rule)
{
    return (uint64_t)(rule >> (RULE_KIND_BITS + RULE_FP_BITS)) * 8;
}

static inline uint64_t rule_slot_distance(unwind_rule rule)
{
    (void)rule;
    return 8;
}
