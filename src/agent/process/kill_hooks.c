#include "agent/process/kill_hooks.h"

#include "agent/core/connection.h"
#include "agent/core/send.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"

/* For a group, its leader. The note comes first, since the recorder may see the death before the
 * call returns. Returns NULL if none was made. */
static struct wire_signalled *note_signal(pid_t target, int signal)
{
    if (!signal || !connection.is_open || process.is_sandboxed || !process.image->is_recording)
        return NULL;
    uint64_t pid = (uint64_t)(target < 0 ? -(int64_t)target : target);
    struct wire_signalled *note = &connection.control->signalled[pid % WIRE_SIGNALLED_SLOTS];
    note->pid = 0;
    note->ticks = process.uses_counter ? counter_ordered() : send_read_monotonic();
    note->pid = pid;
    wire_tick(connection.control, WIRE_BARRIER_TICK);
    return note;
}

static int confirm(struct wire_signalled *note, int result)
{
    if (note && result != 0)
        note->pid = 0;
    return result;
}

static int hooked_kill(pid_t pid, int signal)
{
    struct wire_signalled *note = note_signal(pid, signal);
    return confirm(note, libc.kill(pid, signal));
}

static int hooked_killpg(pid_t group, int signal)
{
    struct wire_signalled *note = note_signal(group, signal);
    return confirm(note, libc.killpg(group, signal));
}

void kill_hook(void)
{
    const struct redirection hooks[] = {{"kill", hooked_kill, libc.kill},
                                        {"killpg", hooked_killpg, libc.killpg}};
    redirect_libc(hooks, COUNT_OF(hooks));
}
