#include "agent/process.h"

#include "agent/connection.h"
#include "agent/memory.h"
#include "agent/timer.h"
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

void process_confine(void)
{
    timer_stop_process();
    process.is_confined = true;
    process_stop_recording();
    connection_note_gap(WIRE_GAP_SANDBOX);
    connection.control->lost_events++; /* even if no other follows, its programs go unseen */
}

static void begin_image(uint32_t pid, uint32_t outer_pid)
{
    process.identity = (struct wire_identity){
        .image_id = ++connection.control->last_image_id,
        .forked_from = process.identity.image_id,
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

static bool map_image(void)
{
    if (process.image != &unrecorded)
        return true;
    struct image *image = memory_map(sizeof *image);
    if (!image || !memory_wipe_on_fork(image, sizeof *image))
        return false;
    image->generation = ++last_generation; /* or a running thread would take this for a fork */
    atomic_thread_fence(memory_order_release);
    process.image = image;
    process.uses_counter = connection.control->clock == WIRE_CLOCK_COUNTER;
    return true;
}

bool process_start(char *const *environment)
{
    uint32_t outer_pid = connection_open(environment);
    if (connection.control && map_image())
        begin_image((uint32_t)SYSTEM_CALL(SYS_getpid), outer_pid);
    process_advance_generation();
    return process.image->is_recording;
}

/* The identity is the same for each recorder, so a thread that is slow to see the change cannot
 * give one recorder another's. */
bool process_join(const struct wire_ticket *ticket)
{
    uint32_t pid = connection_join(ticket);
    if (!pid || !map_image())
        return false;
    process.uses_counter = connection.control->clock == WIRE_CLOCK_COUNTER;
    process.identity = (struct wire_identity){.image_id = pid,
                                              .forked_from = WIRE_UNRECORDED_IMAGE,
                                              .pid = pid,
                                              .parent_pid = (uint32_t)SYSTEM_CALL(SYS_getppid),
                                              .outer_pid = pid};
    struct image *image = process.image;
    for (uint32_t i = 0; i < image->module_count && i < MAX_MODULES; i++)
        image->modules[i] = NULL;
    if (image->module_count)
        rule_cache_clear(&image->rules);
    image->is_introduced = false;
    process_advance_generation();
    image->is_recording = true;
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
        begin_image(pid, is_inside ? pid : connection_find_outer_pid());
    }
    process_advance_generation();
}
