#include "record/locks/holder_probe.h"

#include "record/cpu/tracker.h"
#include "record/locks/tail_calls.h"
#include "unwind/kept_stack.h"

struct reading {
    const struct probe_inputs *inputs;
    uint32_t sample, write; /* their stacks */
    bool has_sample, has_write, is_acquisition;
};

static void take_record(void *context, struct perf_record *record)
{
    struct reading *reading = context;
    const struct probe_inputs *inputs = reading->inputs;
    if (record->kind != PERF_KIND_SAMPLE || reading->has_write || !record->sample.registers.known)
        return;
    bool is_write = record->sample.faults;
    struct walk walk = {.frames = inputs->frames, .capacity = UNWIND_MAX_DEPTH};
    enum walk_end end = sample_unwind(inputs->space, record, &walk, &(bool){false});
    if (is_write) {
        tail_calls_restore(inputs->space, &walk);
        reading->is_acquisition =
            lock_symbols_role(inputs->symbols, inputs->space, &walk) > ROLE_SYSCALL;
    }
    *(is_write ? &reading->write : &reading->sample) =
        address_space_place(inputs->space, &walk, end, record->time_ns, inputs->tree).node;
    *(is_write ? &reading->has_write : &reading->has_sample) = true;
}

enum probe_result holder_probe_read(struct holder_probe *probe, const struct probe_inputs *inputs,
                                    uint32_t *stack)
{
    /* In this order, an owner that is still the same and no write mean that it never changed. */
    struct lock_owner owner;
    bool is_held = lock_read_owner(probe->tid, &probe->lock, &owner) && owner.tid == probe->owner;
    struct reading reading = {.inputs = inputs};
    perf_records_read(&probe->events, UINT64_MAX - 1, take_record, &reading);
    if (!reading.has_write && !reading.has_sample)
        return PROBE_PENDING;
    perf_events_close(&probe->events);
    if (!reading.has_write) {
        *stack = is_held ? reading.sample : 0;
        return is_held ? PROBE_HELD : PROBE_MISSED;
    }
    *stack = reading.sample && !reading.is_acquisition ? reading.sample : reading.write;
    return reading.is_acquisition ? PROBE_MISSED : PROBE_HELD;
}
