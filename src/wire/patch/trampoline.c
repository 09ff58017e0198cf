#include "wire/patch/trampoline.h"

#include <stddef.h>
#include <string.h>

_Static_assert(sizeof(struct trampoline) == TRAMPOLINE_BYTES, "it is found by rounding down");

enum {
    TRAP = 0xcc,
    MODRM_OPERATION = 0x38,
    MODRM_JUMP = 0x20,
    MODRM_PUSH = 0x30,
    MODRM_RIP_RELATIVE = 0x05,
    CODE_BYTES = offsetof(struct trampoline, record),
};

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define JUMP "\xe9"
#define PUSH_MEMORY "\xff\x35"
#define JUMP_MEMORY "\xff\x25"
#define CALL_MEMORY "\xff\x15"
#define LOAD_R11 "\x4c\x8b\x1d"
#define R11_TO_XMM0 "\x66\x49\x0f\x6e\xc3"
#define JUMP_THROUGH_R11 "\x41\xff\x23"
#define ENTER_RED_ZONE "\x48\x8d\x64\x24\x80"  /* lea -128(%rsp),%rsp */
#define RAISE_STACK_POINTER "\x48\x8d\xa4\x24" /* lea DISTANCE(%rsp),%rsp */

struct writer {
    struct trampoline *trampoline;
    uint64_t address;
    size_t at, marks;
    bool has_failed;
};

static void put_bytes(struct writer *writer, const void *bytes, size_t size)
{
    writer->has_failed |= writer->at + size > CODE_BYTES;
    if (writer->has_failed)
        return;
    memcpy((uint8_t *)writer->trampoline + writer->at, bytes, size);
    writer->at += size;
}

#define PUT(writer, text) put_bytes(writer, text, sizeof(text) - 1)

/* `following` is the number of the instruction's bytes that come after the displacement. */
static void put_displacement(struct writer *writer, uint64_t target, size_t following)
{
    int64_t distance = (int64_t)(target - (writer->address + writer->at + 4 + following));
    int32_t word = (int32_t)distance;
    writer->has_failed |= word != distance;
    put_bytes(writer, &word, sizeof word);
}

#define PUT_USING(writer, text, member) \
    (PUT(writer, text),                 \
     put_displacement(writer, (writer)->address + offsetof(struct trampoline, member), 0))

static void mark(struct writer *writer, size_t before, size_t pushed)
{
    writer->has_failed |= writer->marks == TRAMPOLINE_MARKS;
    if (!writer->has_failed)
        writer->trampoline->marks[writer->marks++] =
            (struct trampoline_mark){(uint8_t)writer->at, (uint8_t)before, (uint8_t)pushed};
}

static uint64_t displacement_at(const uint8_t *bytes, size_t size)
{
    int32_t word = (int32_t)(bytes[0] ^ 0x80) - 0x80;
    if (size == sizeof word)
        memcpy(&word, bytes, sizeof word);
    return (uint64_t)(int64_t)word;
}

/* `next` is the address after the instruction, where it was. */
static void put_rip_relative(struct writer *writer, const uint8_t *bytes, size_t length,
                             size_t field, uint64_t next)
{
    if (field + 4 > length) {
        writer->has_failed = true;
        return;
    }
    put_bytes(writer, bytes, field);
    put_displacement(writer, next + displacement_at(bytes + field, 4), length - field - 4);
    put_bytes(writer, bytes + field + 4, length - field - 4);
}

static void put_jump(struct writer *writer, const uint8_t *bytes, struct patch_step step,
                     uint64_t next, uint64_t diversion)
{
    if ((step.field != 1 && step.field != 4) || step.field >= step.length) {
        writer->has_failed = true;
        return;
    }
    const uint8_t *displacement = bytes + step.length - step.field;
    if (step.move == MOVE_BRANCH) /* both forms have the condition in the same four bits */
        put_bytes(writer, (uint8_t[]){0x0f, 0x80 | (displacement[-1] & 15)}, 2);
    else
        PUT(writer, JUMP);
    put_displacement(writer,
                     diversion ? diversion : next + displacement_at(displacement, step.field), 0);
}

/* Turns an indirect call or jump into another operation on the same operand. */
static void put_as(struct writer *writer, uint8_t operation, const uint8_t *call,
                   struct patch_step step, uint64_t next)
{
    uint8_t bytes[PATCH_MAX_BYTES];
    if (step.field >= step.length) {
        writer->has_failed = true;
        return;
    }
    memcpy(bytes, call, step.length);
    uint8_t operand = bytes[step.field] & ~MODRM_OPERATION;
    bytes[step.field] = operand | operation;
    if (operand == MODRM_RIP_RELATIVE)
        put_rip_relative(writer, bytes, step.length, step.field + 1u, next);
    else
        put_bytes(writer, bytes, step.length);
}

static bool is_call(struct patch_step step)
{
    return step.move == MOVE_CALL || step.move == MOVE_INDIRECT_CALL;
}

bool patch_moves_call(const struct patch *patch)
{
    return patch->step_count - 1u < PATCH_MAX_STEPS && is_call(patch->steps[patch->step_count - 1]);
}

static void put_step(struct writer *writer, const struct patch *patch, size_t offset,
                     struct patch_step step, uint64_t diversion)
{
    const uint8_t *bytes = patch->bytes + offset;
    size_t before = patch->size - offset;
    uint64_t next = writer->trampoline->after - before + step.length;
    if (is_call(step)) {
        writer->has_failed |= next != writer->trampoline->after;
        PUT_USING(writer, PUSH_MEMORY, after);
        mark(writer, before, 8);
    }
    if (diversion && step.move != MOVE_BRANCH) {
        PUT(writer, JUMP);
        put_displacement(writer, diversion, 0);
    } else if (step.move == MOVE_AS_IS) {
        put_bytes(writer, bytes, step.length);
    } else if (step.move == MOVE_RIP_RELATIVE) {
        put_rip_relative(writer, bytes, step.length, step.field, next);
    } else if (step.move == MOVE_INDIRECT_CALL) {
        put_as(writer, MODRM_JUMP, bytes, step, next);
    } else {
        put_jump(writer, bytes, step, next, diversion);
    }
}

struct patch patch_of_jump(const struct patch *patch, unsigned step)
{
    size_t offset = 0;
    for (unsigned i = 0; i < step; i++)
        offset += patch->steps[i].length;
    struct patch jump = {
        patch->site + offset, patch->steps[step].length, 1, {patch->steps[step]}, {0}};
    if (offset + jump.size > sizeof patch->bytes)
        return (struct patch){0};
    memcpy(jump.bytes, patch->bytes + offset, jump.size);
    if (jump.steps[0].move == MOVE_BRANCH)
        jump.steps[0].move = MOVE_JUMP;
    return jump;
}

static void put_midway_entry(struct writer *writer, enum trampoline_entry entry,
                             const struct patch *patch)
{
    size_t pushed = MIDWAY_SKIPPED_BYTES;
    PUT(writer, ENTER_RED_ZONE);
    mark(writer, patch->size, pushed);
    if (entry == ENTER_COUNTING_TARGET) {
        struct patch_step step = patch->steps[0];
        step.field -= step.move == MOVE_RIP_RELATIVE;
        writer->has_failed |= step.length != patch->size;
        if (!writer->has_failed)
            put_as(writer, MODRM_PUSH, patch->bytes, step, writer->trampoline->after);
        mark(writer, patch->size, pushed += 8);
    }
    if (entry == ENTER_MIDWAY)
        PUT_USING(writer, PUSH_MEMORY, after);
    else
        PUT_USING(writer, PUSH_MEMORY, record);
    mark(writer, patch->size, pushed += 8);
    PUT_USING(writer, CALL_MEMORY, handler);
    PUT(writer, RAISE_STACK_POINTER);
    put_bytes(writer, &(uint32_t){(uint32_t)pushed}, sizeof(uint32_t));
    mark(writer, patch->size, 0);
}

static void put_entry(struct writer *writer, enum trampoline_entry entry, const struct patch *patch)
{
    size_t before = patch->size;
    mark(writer, before, 0);
    if (entry == ENTER_AS_THUNK) {
        PUT_USING(writer, LOAD_R11, record);
        PUT(writer, R11_TO_XMM0 JUMP_THROUGH_R11);
    } else if (entry == ENTER_GUARDED) {
        PUT_USING(writer, PUSH_MEMORY, record);
        mark(writer, before, 8);
        PUT_USING(writer, JUMP_MEMORY, handler);
    } else {
        if (entry != ENTER_NOTHING)
            put_midway_entry(writer, entry, patch);
        return;
    }
    writer->at = offsetof(struct trampoline, original);
    mark(writer, before, 0);
    PUT(writer, ENDBR64);
}

bool trampoline_build(const struct trampoline_order *order, struct trampoline *trampoline,
                      uint8_t jump[PATCH_JUMP_BYTES])
{
    const struct patch *patch = order->patch;
    if (patch->size < (jump ? PATCH_JUMP_BYTES : 1) || patch->size > PATCH_MAX_BYTES ||
        patch->step_count > PATCH_MAX_STEPS)
        return false;
    uint64_t site = order->bias + patch->site;
    *trampoline = (struct trampoline){.record = order->record,
                                      .handler = order->handler,
                                      .after = site + patch->size,
                                      .magic = TRAMPOLINE_MAGIC};
    memset(trampoline, TRAP, CODE_BYTES);
    memset(trampoline->marks, UINT8_MAX, sizeof trampoline->marks);

    struct writer writer = {trampoline, order->address, .at = 0};
    put_entry(&writer, order->entry, patch);
    for (size_t i = 0, offset = 0; i < patch->step_count; offset += patch->steps[i++].length) {
        if (offset + patch->steps[i].length > patch->size)
            return false;
        if (i)
            mark(&writer, patch->size - offset, 0);
        put_step(&writer, patch, offset, patch->steps[i], order->diversions[i]);
    }
    if (!patch_moves_call(patch)) {
        mark(&writer, 0, 0);
        PUT(&writer, JUMP);
        put_displacement(&writer, trampoline->after, 0);
    }
    if (!jump)
        return !writer.has_failed;

    int64_t distance = (int64_t)(order->address - (site + PATCH_JUMP_BYTES));
    int32_t word = (int32_t)distance;
    jump[0] = (uint8_t)JUMP[0];
    memcpy(jump + 1, &word, sizeof word);
    return !writer.has_failed && word == distance;
}
