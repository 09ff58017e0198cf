#include "record/target/in_place.h"

#include "os/procfs.h"
#include "os/signals.h"
#include "wire/call_probe.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct handover {
    struct wire_ticket ticket;
    struct wire_exec program;
    char agent_path[PATH_MAX]; /* empty if there is no agent */
};

/* A fork does not copy these mappings. */
static bool map_rings_again(struct perf_events *events, struct error *error)
{
    VEC_EACH (ring, events->rings) {
        ring->page = mmap(NULL, (size_t)getpagesize() + ring->size, PROT_READ | PROT_WRITE,
                          MAP_SHARED, ring->file, 0);
        if (ring->page == MAP_FAILED)
            return FAIL(error, "cannot map perf events: %m; try --cpu timer");
    }
    return true;
}

/* The program must find neither a child nor a signal from one. */
static void forget_child(pid_t child)
{
    waitpid(child, NULL, 0);
    signal_take(SIGCHLD, 0);
}

bool in_place_split(struct in_place *split, struct perf_events *events, struct error *error)
{
    *split = (struct in_place){getpid(), (int)SYSCALL_IF_ALLOWED(SYS_pidfd_open, getpid(), 0), -1,
                               false};
    if (split->program == 1)
        return FAIL(error, "the end of process 1 would kill the recorder before it could save; "
                           "leave out --in-place");
    int ends[2];
    pid_t child;
    if (split->pidfd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (child = fork()) < 0)
        return FAIL(error, "cannot start the recorder's process: %m");
    split->is_recorder = !child;
    split->link = ends[split->is_recorder];
    close(ends[!split->is_recorder]);
    if (child) {
        forget_child(child);
        return true;
    }
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    leave_session();
    if ((child = fork()) > 0)
        _exit(0);
    return child == 0 ? map_rings_again(events, error)
                      : FAIL(error, "cannot start the recorder's process: %m");
}

bool in_place_release(const struct in_place *split, const char *agent_path,
                      const struct wire_ticket *ticket, const struct wire_exec *program)
{
    struct handover handover = {*ticket, *program, ""};
    snprintf(handover.agent_path, sizeof handover.agent_path, "%s", agent_path ? agent_path : "");
    char failure;
    bool has_started = send(split->link, &handover, sizeof handover, MSG_NOSIGNAL) > 0 &&
                       read(split->link, &failure, sizeof failure) == 0;
    close(split->link);
    return has_started;
}

void in_place_become(const struct in_place *split, char *const *command, int *status,
                     struct error *error)
{
    struct handover handover;
    if (read(split->link, &handover, sizeof handover) != sizeof handover)
        return;
    /* Yama lets only ancestors read a blocked thread's stack, unless it is told otherwise. */
    process_control(PR_SET_PTRACER, handover.ticket.recorder_pid);
    launch_here(command, *handover.agent_path ? handover.agent_path : NULL, &handover.ticket,
                &handover.program, status, error);
    send(split->link, "", 1, MSG_NOSIGNAL);
}
