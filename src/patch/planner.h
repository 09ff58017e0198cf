/* Plans the patch of any x86-64 function's entry. Call decoder_load first. */
#pragma once

#include "patch/module_code.h"
#include "wire/patch/trampoline.h"

enum patch_verdict {
    PATCH_SAFE,
    PATCH_UNREADABLE, /* the decoder does not know an instruction that matters */
    PATCH_TOO_SHORT,  /* and no padding follows it */
    PATCH_IMMOVABLE,  /* one of its first instructions works only where it is */
    PATCH_ENTERED,    /* other code jumps to one of them */
};

/* The patch is good only if the verdict is PATCH_SAFE. It must be a function that is called, not
 * the cold part of one: that is entered in many places, from far away. */
enum patch_verdict patch_plan(const struct module_code *code, struct extent function,
                              struct patch *patch);

/* For a patch anywhere in a function, which moves at least the given instructions. Jumps may lead
 * to the first of them. */
enum patch_verdict patch_plan_within(const struct module_code *code, struct extent function,
                                     struct extent moved, struct patch *patch);

/* If the function does nothing but test its arguments, and then return or jump on with them, where
 * it jumps to. Otherwise 0. */
uint64_t function_forwards_to(const struct module_code *code, struct extent function);

/* Whether it is certain to reach a call whose target the compiler could not know. Its callers then
 * rely on nothing beyond the calling convention. */
bool function_calls_unknown_code(const struct module_code *code, struct extent function);
