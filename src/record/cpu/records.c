/* The kernel's records (perf_event_open(2)), decoded and merged from all CPUs in order of time. */
#include "record/cpu/events.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "record/common/cpu.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_RECORD_BYTES = 1 << 16, BUILD_ID_BYTES = 20 };

static const uint8_t register_numbers[] = {PERF_REGISTER_ORDER};

static uint64_t read_word(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

static struct perf_task read_task(struct cursor *cursor)
{
    uint64_t both = read_word(cursor);
    return (struct perf_task){(uint32_t)both, (uint32_t)(both >> 32)};
}

static void decode_sample(struct cursor *body, uint16_t misc, struct perf_sample *sample)
{
    uint64_t address = read_word(body), period = read_word(body), depth = read_word(body);
    *sample = (struct perf_sample){
        .faults = address ? period : 0,
        .is_in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        .kernel_frames = (const uint64_t *)cursor_skip(body, depth * 8),
    };
    if (sample->kernel_frames && depth && sample->kernel_frames[0] == PERF_CONTEXT_KERNEL) {
        sample->kernel_frames++;
        sample->kernel_depth = depth - 1;
    }
    uint64_t abi = read_word(body);
    for (size_t i = 0; abi != PERF_SAMPLE_REGS_ABI_NONE && i < COUNT_OF(register_numbers); i++)
        sample->registers.value[register_numbers[i]] = read_word(body);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        sample->registers.known = UNWIND_EVERY_REGISTER;
    uint64_t room = read_word(body);
    sample->stack = cursor_skip(body, room);
    sample->stack_size = room ? read_word(body) : 0;
}

static void decode_mapping(struct cursor *body, uint16_t misc, struct code_mapping *mapping)
{
    *mapping = (struct code_mapping){.start = read_word(body)};
    mapping->end = mapping->start + read_word(body);
    mapping->offset = read_word(body);
    struct cursor identity = cursor_take(body, 24);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        size_t size = (uint8_t)cursor_unsigned(&identity, 4);
        for (size_t i = 0; i < size && i < BUILD_ID_BYTES; i++)
            snprintf(mapping->build_id + 2 * i, 3, "%02x", cursor_byte(&identity));
    } else {
        read_word(&identity); /* the device */
        mapping->inode = read_word(&identity);
    }
    read_word(body); /* protection and flags */
    mapping->path = (const char *)body->at;
}

static void decode_other(const struct perf_event_header *header, struct cursor *body,
                         struct perf_record *record)
{
    switch (header->type) {
    case PERF_RECORD_MMAP2:
        record->kind = PERF_KIND_MAPPING;
        record->subject = read_task(body);
        decode_mapping(body, header->misc, &record->mapping);
        break;
    case PERF_RECORD_COMM:
        record->kind =
            header->misc & PERF_RECORD_MISC_COMM_EXEC ? PERF_KIND_EXEC : PERF_KIND_RENAME;
        record->subject = read_task(body);
        record->name = (const char *)body->at;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->kind = header->type == PERF_RECORD_FORK ? PERF_KIND_FORK : PERF_KIND_EXIT;
        record->subject.pid = (uint32_t)read_word(body); /* each is followed by the parent's */
        record->subject.tid = (uint32_t)read_word(body);
        break;
    case PERF_RECORD_SWITCH:
        record->kind =
            header->misc & PERF_RECORD_MISC_SWITCH_OUT ? PERF_KIND_SWITCH_OUT : PERF_KIND_SWITCH_IN;
        record->is_preempted = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        break;
    case PERF_RECORD_LOST:
        record->kind = PERF_KIND_LOSS;
        read_word(body); /* the event's id */
        record->lost = read_word(body);
        break;
    default:
        break;
    }
}

/* A sample starts with its task and time, and every other record ends with them. */
static size_t stamp_offset(const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_SAMPLE ? sizeof *header : header->size - 16u;
}

static void decode(const struct perf_event_header *header, struct perf_record *record)
{
    const uint8_t *start = (const uint8_t *)header;
    struct cursor body = {start + sizeof *header, start + header->size, false};
    struct cursor stamp = {start + stamp_offset(header), body.end, false};
    record->running = record->subject = read_task(&stamp);
    record->time_ns = read_word(&stamp);
    record->kind = header->type == PERF_RECORD_SAMPLE ? PERF_KIND_SAMPLE : PERF_KIND_OTHER;
    if (record->kind == PERF_KIND_SAMPLE)
        decode_sample(&stamp, header->misc, &record->sample);
    else
        decode_other(header, &body, record);
    if (body.failed || stamp.failed)
        record->kind = PERF_KIND_OTHER;
}

static const uint8_t *ring_at(const struct perf_ring *ring, uint64_t position)
{
    return (const uint8_t *)ring->page + getpagesize() + (position & (ring->size - 1));
}

static uint64_t next_time(const struct perf_ring *ring)
{
    uint64_t tail = ring->page->data_tail;
    if (tail == __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE))
        return UINT64_MAX;
    return *(const uint64_t *)ring_at(ring,
                                      tail + stamp_offset((const void *)ring_at(ring, tail)) + 8);
}

/* In place, unless it goes round the end of the ring. */
static const struct perf_event_header *next_record(const struct perf_ring *ring, uint8_t *spare)
{
    uint64_t tail = ring->page->data_tail, to_end = ring->size - (tail & (ring->size - 1));
    const struct perf_event_header *header = (const void *)ring_at(ring, tail);
    if (header->size <= to_end)
        return header;
    memcpy(spare, header, to_end);
    memcpy(spare + to_end, ring_at(ring, 0), header->size - to_end);
    return (const void *)spare;
}

void perf_records_read(const struct perf_events *events, uint64_t horizon_ns,
                       void (*handle)(void *context, struct perf_record *record), void *context)
{
    size_t count = events->rings.count;
    uint64_t *times = xcalloc(count, sizeof *times);
    uint8_t *spare = xmalloc(MAX_RECORD_BYTES);
    for (size_t i = 0; i < count; i++)
        times[i] = next_time(&events->rings.items[i]);
    for (;;) {
        struct perf_record record;
        record.ring = 0;
        for (size_t i = 1; i < count; i++)
            record.ring = times[i] < times[record.ring] ? i : record.ring;
        if (times[record.ring] > horizon_ns)
            break;
        const struct perf_ring *ring = &events->rings.items[record.ring];
        const struct perf_event_header *header = next_record(ring, spare);
        decode(header, &record);
        handle(context, &record);
        __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + header->size,
                         __ATOMIC_RELEASE);
        times[record.ring] = next_time(ring);
    }
    free(spare);
    free(times);
}
