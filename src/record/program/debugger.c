#include "record/program/debugger.h"

#include "record/system/clock.h"
#include "record/system/procfs.h"

#include <string.h>
#include <unistd.h>

static bool is_stopped_by_tracer(pid_t pid)
{
    char text[256] = "";
    int file = procfs_open(pid, "status");
    if (file < 0)
        return false;
    bool is_stopped = read(file, text, sizeof text - 1) > 0 && strstr(text, "\nState:\tt");
    close(file);
    return is_stopped;
}

uint64_t debugger_look(struct debugger_watch *watch)
{
    uint64_t now = monotonic_ns(), before = watch->stopped_at_ns;
    if (now - before < DEBUGGER_LOOK_MS * UINT64_C(1000000))
        return 0;
    watch->stopped_at_ns = is_stopped_by_tracer(watch->pid) ? now : 0;
    return before && watch->stopped_at_ns ? now - before : 0;
}
