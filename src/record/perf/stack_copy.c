#include "record/perf/stack_copy.h"

#include <string.h>

static bool read_copied(const struct perf_sample *sample, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - sample->registers.value[UNWIND_SP];
    if (offset >= sample->stack_size || sample->stack_size - offset < sizeof *value)
        return false;
    memcpy(value, sample->stack + offset, sizeof *value);
    return true;
}

static bool is_still_in_place(struct stack_copy *copy)
{
    for (size_t i = 0; i < STACK_COPY_WITNESSES && i < copy->reads; i++) {
        uint64_t then, now;
        if (!read_copied(copy->sample, copy->recent[i], &then) ||
            !remote_read_word(&copy->live, copy->recent[i], &now) || then != now)
            return false;
    }
    return copy->reads;
}

bool stack_copy_read(void *context, uint64_t address, uint64_t *value)
{
    struct stack_copy *copy = context;
    if (read_copied(copy->sample, address, value)) {
        copy->recent[copy->reads++ % STACK_COPY_WITNESSES] = address;
        return true;
    }
    if (!copy->live.tid || address < copy->sample->registers.value[UNWIND_SP] ||
        !(copy->went_beyond || is_still_in_place(copy)))
        return false;
    copy->went_beyond = true;
    return remote_read_word(&copy->live, address, value);
}
