#include "agent/core/process.h"

#include "agent/common/fork_wipe.h"
#include "agent/common/memory.h"
#include "agent/common/own_memory.h"
#include "agent/core/connection.h"
#include "wire/clock.h"

struct process process;

/* Survives a fork, so that no generation comes twice. */
static _Atomic uint64_t last_generation;

void process_advance_generation(void)
{
    process.image->generation = ++last_generation;
}

void process_stop_recording(void)
{
    process.image->is_recording = false;
    process_advance_generation();
}

void process_pause(void)
{
    if (!process.image->pauses++)
        process_advance_generation();
}

bool process_resume(void)
{
    uint32_t pauses = process.image->pauses;
    while (pauses && !atomic_compare_exchange_weak(&process.image->pauses, &pauses, pauses - 1))
        ;
    if (pauses == 1)
        process_advance_generation();
    return pauses;
}

static void begin_image(enum wire_origin origin, uint32_t pid, uint32_t outer_pid)
{
    process.identity = (struct wire_identity){
        .image_id = ++connection.control->last_image_id,
        .forked_from = origin == WIRE_ORIGIN_FORK ? process.identity.image_id : 0,
        .origin = origin,
        .pid = pid,
        .parent_pid = (uint32_t)SYSTEM_CALL(SYS_getppid),
        .outer_pid = outer_pid,
    };
    process.image->is_recording = true;
}

static struct image unrecorded;

void process_prepare(char *const *arguments)
{
    process.image = &unrecorded;
    process.arguments = arguments;
    process_advance_generation();
}

void process_after_fork(void)
{
    if (!process.is_sandboxed)
        fork_wipe_run();
}

static bool map_image(void)
{
    if (process.image != &unrecorded)
        return true;
    struct image *image = memory_map(sizeof *image);
    if (!image || !fork_wipe_add(image, sizeof *image))
        return false;
    own_memory_unlock((uintptr_t)image, sizeof *image);
    image->generation = ++last_generation; /* or a running thread would take this for a fork */
    atomic_thread_fence(memory_order_release);
    process.image = image;
    return true;
}

bool process_start_recording(enum wire_origin origin, uint32_t outer_pid)
{
    if (!map_image())
        return false;
    /* An earlier recording may have left these. */
    struct image *image = process.image;
    for (uint32_t i = 0; i < image->module_count && i < MAX_MODULES; i++)
        image->modules[i] = NULL;
    if (image->module_count)
        rule_cache_clear(&image->rules);
    image->is_announced = false;
    image->announced_regions = 0;
    image->pauses = process.unseen = 0;

    process.uses_counter = connection.control->clock == WIRE_CLOCK_COUNTER;
    process_advance_generation();
    begin_image(origin, (uint32_t)SYSTEM_CALL(SYS_getpid), outer_pid);
    return true;
}

void process_restart(void)
{
    struct wire_control *control = connection.control;
    if (control->follows_children && !wire_recorder_is_gone(control)) {
        /* A parent outside its child's PID namespace has no number there. */
        bool is_inside =
            process.identity.pid == process.identity.outer_pid && SYSTEM_CALL(SYS_getppid);
        uint32_t pid = (uint32_t)SYSTEM_CALL(SYS_getpid);
        begin_image(WIRE_ORIGIN_FORK, pid, is_inside ? pid : connection_find_outer_pid());
    }
    process_advance_generation();
}
