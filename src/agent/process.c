#include "agent/process.h"

#include "agent/connection.h"
#include "agent/timer.h"
#include "wire/clock.h"

#include <sys/mman.h>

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

bool process_start(char *const *arguments, char *const *environment)
{
    static struct image unrecorded;
    process.image = &unrecorded;
    process.arguments = arguments;
    uint32_t outer_pid = connection_open(environment);
    long address = connection.control
                       ? SYSTEM_CALL(SYS_mmap, NULL, sizeof(struct image), PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : -1;
    if (address >= 0 &&
        SYSTEM_CALL(SYS_madvise, address, sizeof(struct image), MADV_WIPEONFORK) == 0) {
        process.image = (struct image *)address;
        process.uses_counter = connection.control->clock == WIRE_CLOCK_COUNTER;
        begin_image((uint32_t)SYSTEM_CALL(SYS_getpid), outer_pid);
    }
    process_advance_generation();
    return process.image->is_recording;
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
