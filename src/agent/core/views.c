#include "agent/core/views.h"

#include "agent/common/memory.h"
#include "agent/common/own_memory.h"
#include "agent/common/pause.h"
#include "wire/call_probe.h"

#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    LIMIT_PER_BUFFER = 32 * WIRE_BUFFER_BYTES, /* of RLIMIT_AS */
    LONG_STRIDE = 16 << 20,
    GROWTH_DIVISOR = 8,
    SLOT_TRIES = 20,
};

struct buffers buffers;
bool views_keep_rings_writable;

static rlim_t soft_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSTEM_CALL(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

bool views_share_address_limit(void)
{
    return soft_limit(RLIMIT_AS) != RLIM_INFINITY;
}

enum wire_gap views_explain(int error)
{
    if (error == EAGAIN)
        return WIRE_GAP_LOCK_LIMIT;
    if (error != ENOMEM)
        return WIRE_GAP_REFUSED;
    bool is_limited = views_share_address_limit() || soft_limit(RLIMIT_DATA) != RLIM_INFINITY;
    return is_limited ? WIRE_GAP_MEMORY_LIMIT : WIRE_GAP_NO_MAPPING;
}

static void *map_file(long file, uint64_t offset, size_t size, void *place)
{
    long address = SYSTEM_CALL(SYS_mmap, place, size, PROT_READ | PROT_WRITE,
                               MAP_SHARED | (place ? MAP_FIXED : 0), file, offset);
    if (address < 0)
        return NULL;
    own_memory_unlock((uintptr_t)address, size);
    return (void *)address;
}

/* One that the program installed by a direct system call, so that its rules are unknown. */
static bool has_unknown_filter(void)
{
    long mode = known_filters.count ? 0 : SYSTEM_CALL(SYS_prctl, PR_GET_SECCOMP);
    return mode && mode != -EINVAL;
}

/* Gives the address, or a negated error number. With an old size of 0, mremap makes a second view
 * of the file from the same offset, of any length. Its end is the start of the next, and so the
 * view moves along the file, with `stride` bytes of address space in use for a moment. */
static long map_without_descriptor(const struct views *views, uint64_t offset, size_t size,
                                   size_t stride)
{
    long view = (long)views->control;
    for (uint64_t reached = 0; reached < offset;) {
        size_t skipped = MIN(offset - reached, stride);
        size_t kept = reached + skipped == offset ? size : LARGEST_PAGE;
        long wider = SYSTEM_CALL(SYS_mremap, view, 0, skipped + kept, MREMAP_MAYMOVE);
        if (reached)
            SYSTEM_CALL(SYS_munmap, view, LARGEST_PAGE);
        if (wider < 0)
            return wider;
        SYSTEM_CALL(SYS_munmap, wider, skipped);
        view = wider + (long)skipped;
        reached += skipped;
    }
    return view;
}

/* Under a limit, a long one could take the room that another thread is asking for. */
static size_t usual_stride(void)
{
    return views_share_address_limit() ? WIRE_BUFFER_BYTES : LONG_STRIDE;
}

/* If so, one has been counted, and note_buffer must follow. */
static bool may_add_buffer(void)
{
    uint32_t count = ++buffers.count;
    if (!buffers.bans && count <= MAX_BUFFERS && count <= soft_limit(RLIMIT_AS) / LIMIT_PER_BUFFER)
        return true;
    buffers.count--;
    return false;
}

/* Whether an entry had the one value, and now has the other. */
// NOLINTNEXTLINE(readability-non-const-parameter): it misses that `new` is stored
static bool replace_buffer(uint8_t *old, uint8_t *new)
{
    for (size_t i = 0; i < MAX_BUFFERS; i++) {
        uint8_t *expected = old;
        if (buffers.mapped[i] == old &&
            atomic_compare_exchange_strong(&buffers.mapped[i], &expected, new))
            return true;
    }
    return false;
}

static uint8_t *note_buffer(uint8_t *buffer)
{
    if (!buffer)
        buffers.count--;
    while (buffer && !replace_buffer(NULL, buffer))
        ;
    return buffer;
}

uint8_t *views_map_buffer(struct views *views, uint32_t slot)
{
    if (has_unknown_filter() || !may_add_buffer())
        return NULL;
    long address = map_without_descriptor(views, wire_buffer_offset(views->slot_count, slot),
                                          WIRE_BUFFER_BYTES, usual_stride());
    return note_buffer(address < 0 ? NULL : (uint8_t *)address);
}

void views_unmap_buffer(uint8_t *buffer)
{
    if (!buffer || !replace_buffer(buffer, NULL))
        return;
    SYSTEM_CALL(SYS_munmap, buffer, WIRE_BUFFER_BYTES);
    buffers.count--;
}

static void prepare_first_ring(struct views *views, long file)
{
    uint32_t slot;
    if (!wire_claim_first_slot(views->control, &slot))
        return;
    uint32_t group = slot / WIRE_GROUP_SLOTS;
    uint32_t spares = views_share_address_limit() || own_memory_gets_locked
                          ? 0
                          : MIN(SPARE_GROUPS, wire_group_count(views->slot_count) - group - 1);
    struct wire_ring *rings =
        map_file(file, wire_group_offset(group), (size_t)(1 + spares) * WIRE_GROUP_BYTES, NULL);
    if (!rings) {
        wire_release_slot(views->control, slot);
        return;
    }
    views->groups[group] = rings;
    views->first_spare = group + 1;
    for (size_t i = 0; i < spares; i++)
        views->spares[i] = rings + (1 + i) * WIRE_GROUP_SLOTS;
    uint64_t offset = wire_buffer_offset(views->slot_count, slot);
    views->first_buffer =
        may_add_buffer() ? note_buffer(map_file(file, offset, WIRE_BUFFER_BYTES, NULL)) : NULL;
    views->first_slot = slot;
    views->has_first_slot = true;
}

size_t views_spare_bytes(const struct views *views)
{
    size_t bytes = 0;
    for (size_t i = 0; views && i < SPARE_GROUPS; i++)
        bytes += views->spares[i] ? WIRE_GROUP_BYTES : 0;
    return bytes;
}

void views_drop_spares(struct views *views)
{
    for (size_t i = 0; views && i < SPARE_GROUPS; i++) {
        struct wire_ring *rings = atomic_exchange(&views->spares[i], NULL);
        if (rings)
            SYSTEM_CALL(SYS_munmap, rings, WIRE_GROUP_BYTES);
    }
}

/* Another thread may have been first. */
static void publish_group(struct views *views, uint32_t group, struct wire_ring *rings)
{
    struct wire_ring *none = NULL;
    if (!atomic_compare_exchange_strong(&views->groups[group], &none, rings))
        SYSTEM_CALL(SYS_munmap, rings, WIRE_GROUP_BYTES);
}

/* Every thread that finds a spare takes one, so none has to wait for another to publish it. */
static bool use_spare(struct views *views)
{
    for (uint32_t i = 0; i < SPARE_GROUPS; i++) {
        struct wire_ring *rings =
            views->spares[i] ? atomic_exchange(&views->spares[i], NULL) : NULL;
        if (rings) {
            publish_group(views, views->first_spare + i, rings);
            return true;
        }
    }
    return false;
}

void views_unmap_rings(struct views *views)
{
    views_drop_spares(views);
    for (uint32_t group = 0; group < wire_group_count(views->slot_count); group++) {
        struct wire_ring *rings =
            views->groups[group] ? atomic_exchange(&views->groups[group], NULL) : NULL;
        if (rings && views_keep_rings_writable)
            memory_detach(rings, WIRE_GROUP_BYTES);
        else if (rings)
            SYSTEM_CALL(SYS_munmap, rings, WIRE_GROUP_BYTES);
    }
    if (atomic_exchange(&views->has_first_slot, false))
        views_unmap_buffer(views->first_buffer);
}

bool views_open(struct views *views, long file)
{
    views_unmap_rings(views);
    struct wire_control *control = map_file(file, 0, WIRE_CONTROL_BYTES, views->control);
    if (!control)
        return false;
    views->control = control;
    if (control->version != WIRE_VERSION)
        return false;
    views->slot_count = MIN(control->slot_count, WIRE_MAX_SLOTS);
    prepare_first_ring(views, file);
    return true;
}

/* The slots of processes that have just ended come back as soon as the recorder has read them. */
static bool claim_slot(struct views *views, uint32_t *slot)
{
    do {
        for (uint32_t group = 0; group < WIRE_MAX_GROUPS; group++)
            if (views->groups[group] && wire_claim_slot_in(views->control, group, slot))
                return true;
    } while (use_spare(views));
    static bool gave_up;
    for (int tries = 0; !wire_claim_slot(views->control, slot); tries++) {
        if (gave_up || tries == SLOT_TRIES) {
            gave_up = true;
            return false;
        }
        wire_wake_recorder(views->control);
        pause_briefly();
    }
    return true;
}

/* From this one on. The more a process has, the more it maps at once, to keep its mappings few. */
static uint32_t count_groups_to_map(const struct views *views, uint32_t first)
{
    uint32_t mapped = 0, count = 1, total = wire_group_count(views->slot_count);
    for (uint32_t group = 0; group < total; group++)
        mapped += views->groups[group] != NULL;
    while (count <= mapped / GROWTH_DIVISOR && first + count < total &&
           views->groups[first + count] == NULL)
        count++;
    return count;
}

/* Gives 0 or an error number. */
static int map_groups(struct views *views, uint32_t first)
{
    if (has_unknown_filter())
        return EPERM;
    uint32_t count = count_groups_to_map(views, first);
    uint64_t offset = wire_group_offset(first);
    long address =
        map_without_descriptor(views, offset, (size_t)count * WIRE_GROUP_BYTES, usual_stride());
    if (address == -ENOMEM) {
        count = 1;
        address = map_without_descriptor(views, offset, WIRE_GROUP_BYTES, WIRE_CONTROL_BYTES);
    }
    if (address < 0)
        return (int)-address;
    for (uint32_t i = 0; i < count; i++)
        publish_group(views, first + i, (struct wire_ring *)address + (size_t)i * WIRE_GROUP_SLOTS);
    return 0;
}

struct wire_ring *views_claim_ring(struct views *views, uint32_t *slot, uint8_t **buffer,
                                   enum wire_gap *gap)
{
    *buffer = NULL;
    if (atomic_exchange(&views->has_first_slot, false)) {
        *slot = views->first_slot;
        *buffer = views->first_buffer;
    } else if (!claim_slot(views, slot) || *slot >= views->slot_count) {
        *gap = WIRE_GAP_NO_SLOT;
        return NULL;
    }
    uint32_t group = *slot / WIRE_GROUP_SLOTS;
    int error = views->groups[group] ? 0 : map_groups(views, group);
    if (!error)
        return &views->groups[group][*slot % WIRE_GROUP_SLOTS];
    wire_release_slot(views->control, *slot);
    *gap = views_explain(error);
    return NULL;
}

void views_detach_writer(struct views *views, struct ring_writer *writer)
{
    for (uint32_t group = 0; group < WIRE_MAX_GROUPS; group++)
        if (range_holds((struct range){(uintptr_t)views->groups[group], WIRE_GROUP_BYTES},
                        (uintptr_t)writer->ring))
            memory_detach(atomic_exchange(&views->groups[group], NULL), WIRE_GROUP_BYTES);
    uint8_t *buffer = ring_buffer(writer);
    if (buffer && replace_buffer(buffer, NULL))
        memory_detach(buffer, WIRE_BUFFER_BYTES);
    writer->abandoned = true;
}

void views_leave_parent(struct views *views)
{
    if (views)
        views->has_first_slot = false;
    for (size_t i = 0; i < MAX_BUFFERS; i++)
        views_unmap_buffer(buffers.mapped[i]);
    buffers.count = buffers.bans = 0;
}
