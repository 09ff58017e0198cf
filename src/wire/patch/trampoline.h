/* A patch puts a jump over the first instructions of a function. The jump leads to a trampoline,
 * which enters a hook, and also has a copy of those instructions through which the hook can call
 * the function. Only x86-64 code is patched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PATCH_JUMP_BYTES = 5, PATCH_MAX_BYTES = 19, PATCH_MAX_STEPS = PATCH_JUMP_BYTES };

/* How an instruction is moved. */
enum patch_move {
    MOVE_AS_IS,
    MOVE_RIP_RELATIVE, /* `field` is the offset of its displacement */
    MOVE_JUMP,         /* for these three, `field` is the size of the displacement at its end */
    MOVE_BRANCH,
    MOVE_CALL,
    MOVE_INDIRECT_CALL, /* `field` is the offset of its ModRM byte */
};

struct patch_step {
    uint8_t length, move, field;
};

/* It holds no code but the module's own, so a damaged one cannot bring any in. */
struct patch {
    uint64_t site;      /* in the file's address space */
    uint8_t size;       /* of the bytes that cannot run where they are any more */
    uint8_t step_count; /* instructions that are moved. The rest of those bytes are left out */
    struct patch_step steps[PATCH_MAX_STEPS];
    uint8_t bytes[PATCH_MAX_BYTES]; /* that must be there */
};

/* How the hook is entered. */
enum trampoline_entry {
    /* As a thunk does it: jumps to the record's first word, with the record in r11 and xmm0. */
    ENTER_AS_THUNK,
    /* Pushes the record and jumps to the handler. No register changes. */
    ENTER_GUARDED,
    /* For a site inside a function: steps over the red zone, pushes the address after the patch,
     * and calls the handler. The function then goes on. */
    ENTER_MIDWAY,
    /* The same, but it pushes the record, which is a return address for the site itself. */
    ENTER_COUNTING,
    /* For a patch of one indirect jump: pushes its target before the record. If that step is moved
     * as it is, its `field` must be the offset of its ModRM byte. */
    ENTER_COUNTING_TARGET,
    ENTER_NOTHING, /* the instructions are moved only so that a jump among them can be diverted */
};

enum { TRAMPOLINE_BYTES = 128, TRAMPOLINE_MARKS = 10, MIDWAY_SKIPPED_BYTES = 128 };
#define TRAMPOLINE_MAGIC 0x6d61727472696163u

/* It is aligned to its size. It describes itself, so that a sample that falls into it can be
 * unwound without tables. */
struct trampoline {
    uint8_t entry[20];
    uint8_t original[44]; /* calling this is calling the function */
    uint64_t record, handler;
    uint64_t after; /* the first address after the patch */
    /* From offset `at` on, the thread is as it would be `before` bytes before `after`, but for
     * `pushed` bytes on its stack. They are in order, and unused ones have an `at` of UINT8_MAX. */
    struct trampoline_mark {
        uint8_t at, before, pushed;
    } marks[TRAMPOLINE_MARKS];
    uint64_t magic;
};

struct trampoline_order {
    const struct patch *patch;
    uint64_t bias;    /* of the module */
    uint64_t address; /* at which the trampoline will run */
    enum trampoline_entry entry;
    uint64_t record, handler;
    uint64_t diversions[PATCH_MAX_STEPS]; /* by step: unless 0, where that jump goes instead */
};

/* A patch for one of another's jumps, which is then always taken. It is too short to be written,
 * but the jump can be diverted to its trampoline. */
struct patch patch_of_jump(const struct patch *patch, unsigned step);

/* Makes the trampoline, and unless `jump` is NULL the jump to it. False if the patch is junk or
 * something is out of reach. */
bool trampoline_build(const struct trampoline_order *order, struct trampoline *trampoline,
                      uint8_t jump[PATCH_JUMP_BYTES]);

/* Whether it moves a call. The copy pushes the original return address and jumps, so that unwinders
 * never see a trampoline; but a shadow stack forbids that. */
bool patch_moves_call(const struct patch *patch);

/* `trampoline` is a copy of the aligned bytes around `*pc`. If they are one, changes both registers
 * to what they would be in the function itself. */
static inline bool trampoline_translate(const struct trampoline *trampoline, uint64_t *pc,
                                        uint64_t *sp)
{
    if (trampoline->magic != TRAMPOLINE_MAGIC)
        return false;
    struct trampoline_mark found = trampoline->marks[0];
    for (unsigned i = 1; i < TRAMPOLINE_MARKS; i++)
        if (trampoline->marks[i].at <= *pc % TRAMPOLINE_BYTES)
            found = trampoline->marks[i];
    *pc = trampoline->after - found.before;
    *sp += found.pushed;
    return true;
}
