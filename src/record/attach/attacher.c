#include "record/attach/attacher.h"

#include "os/thread.h"
#include "os/time.h"
#include "record/patch/pending_jumps.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* For a safe point. */
#define JOINING_PATIENCE_NS 3000000000u
#define LEAVING_PATIENCE_NS 2000000000u

enum { LEAST_LEAVING_PATIENCE_NS = 100000000 };

struct message {
    struct agent_order order;
    uint64_t first_list; /* unless 0, it is for these jumps, and only the order's pid counts */
};

/* Forked children have the same layout, and the same jumps. */
struct patched {
    pid_t pid;
    uint64_t layout, first_list;
};

struct service {
    struct agent_caller caller;
    struct agent_order last_join;
    number_list joined;
    VEC(struct patched) patched;
};

static bool is_in_recording(pid_t pid, const struct wire_ticket *ticket)
{
    char name[TICKET_NAME_SIZE];
    ticket_name(ticket, name);
    area_list areas = procfs_areas(pid, false);
    bool is_found = false;
    VEC_EACH (area, areas)
        is_found |= strstr(area->name, name) != NULL;
    areas_free(&areas);
    return is_found;
}

static struct attacher_answer serve(struct service *service, struct agent_order order)
{
    struct attacher_answer answer = {.has_succeeded = true};
    if (order.step == ATTACH_JOIN) {
        service->last_join = order;
        VEC_PUSH(service->joined, order.pid);
    }
    /* A child has joined if it was forked after its parent did. */
    if (!order.ticket.name || !is_in_recording(order.pid, &order.ticket))
        answer.has_succeeded = agent_call(&service->caller, &order,
                                          monotonic_ns() + JOINING_PATIENCE_NS, &answer.error);
    return answer;
}

static uint64_t layout_of(pid_t pid)
{
    struct thread_status status = {0};
    thread_read_status((struct thread_id){pid, procfs_living_thread(pid)}, &status);
    return status.layout;
}

static struct attacher_answer patch(struct service *service, pid_t pid, uint64_t first_list)
{
    struct attacher_answer answer = {0};
    VEC_PUSH(service->patched, (struct patched){pid, layout_of(pid), first_list});
    answer.has_succeeded = pending_jumps_write(pid, first_list, &answer.error);
    return answer;
}

/* Jumps that stay only pass calls on. */
static void unpatch(const struct service *service, pid_t pid)
{
    uint64_t layout = layout_of(pid), first_list = 0;
    VEC_EACH (patched, service->patched)
        if (layout && patched->layout == layout && (!first_list || patched->pid == pid))
            first_list = patched->first_list;
    if (first_list)
        pending_jumps_undo(pid, first_list, &(struct error){0});
}

static bool leave_each(struct service *service, const number_list *pids, uint64_t deadline_ns)
{
    struct agent_order order = service->last_join;
    order.step = ATTACH_LEAVE;
    bool have_left = true;
    VEC_EACH (pid, *pids) {
        struct error error;
        uint64_t soonest_ns = monotonic_ns() + LEAST_LEAVING_PATIENCE_NS;
        order.pid = *pid;
        if (!is_in_recording(*pid, &order.ticket))
            continue;
        if (agent_call(&service->caller, &order, MAX(deadline_ns, soonest_ns), &error))
            unpatch(service, *pid);
        else
            have_left &= !is_in_recording(*pid, &order.ticket);
    }
    return have_left;
}

/* Parents go first, since until they have left their new children join. */
static bool leave_all(struct service *service)
{
    if (!service->last_join.pid)
        return true;
    uint64_t deadline_ns = monotonic_ns() + LEAVING_PATIENCE_NS;
    bool have_left = leave_each(service, &service->joined, deadline_ns);
    number_list descendants = procfs_descendants(service->joined.items[0]);
    have_left &= leave_each(service, &descendants, deadline_ns);
    VEC_FREE(descendants);
    return have_left;
}

/* No signal that is meant for the recorder or its terminal stops this process, and nobody who reads
 * the recorder's output waits for it. */
static void become_independent(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "cairn-attacher");
    int null = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(null, stream);
}

static _Noreturn void run(int socket, const char *agent_path)
{
    become_independent();
    thread_ask_for_short_turns();
    struct service service = {0};
    struct attacher_answer answer = {0};
    answer.has_succeeded = agent_caller_open(&service.caller, agent_path, &answer.error);
    number_list inherited = procfs_descriptors();
    VEC_EACH (file, inherited)
        if (*file > STDERR_FILENO && *file != socket && *file != service.caller.file)
            close(*file);
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    for (struct message message; recv(socket, &message, sizeof message, 0) == sizeof message;) {
        if (message.order.step == ATTACH_LEAVE) {
            VEC_PUSH(service.joined, message.order.pid);
            continue;
        }
        answer = message.first_list ? patch(&service, message.order.pid, message.first_list)
                                    : serve(&service, message.order);
        send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(!leave_all(&service));
}

bool attacher_start(struct attacher *attacher, const char *agent_path, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return FAIL(error, "cannot open a Unix socket: %m");
    pid_t pid = fork();
    if (!pid)
        run(ends[1], agent_path);
    if (pid < 0)
        error_format(error, "cannot start a process: %m; raise `ulimit -u`");
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    *attacher = (struct attacher){pid, ends[0]};
    struct attacher_answer answer = attacher_receive(attacher);
    *error = answer.error;
    return answer.has_succeeded;
}

void attacher_ask(const struct attacher *attacher, struct agent_order order)
{
    send(attacher->socket, &(struct message){.order = order}, sizeof(struct message), MSG_NOSIGNAL);
}

void attacher_ask_to_patch(const struct attacher *attacher, pid_t pid, uint64_t first_list)
{
    struct message message = {.order.pid = pid, .first_list = first_list};
    send(attacher->socket, &message, sizeof message, MSG_NOSIGNAL);
}

struct attacher_answer attacher_receive(const struct attacher *attacher)
{
    struct attacher_answer answer;
    ssize_t size;
    while ((size = recv(attacher->socket, &answer, sizeof answer, 0)) < 0 && errno == EINTR)
        ;
    if (size != sizeof answer)
        return (struct attacher_answer){.error = {"Cairn's helper process was killed; try again"}};
    if (answer.has_succeeded)
        answer.error = (struct error){0};
    return answer;
}

void attacher_dismiss(const struct attacher *attacher)
{
    if (attacher->pid)
        shutdown(attacher->socket, SHUT_WR);
}

bool attacher_finish(struct attacher *attacher)
{
    if (!attacher->pid)
        return true;
    attacher_dismiss(attacher);
    int status = 0;
    while (waitpid(attacher->pid, &status, 0) < 0 && errno == EINTR)
        ;
    close(attacher->socket);
    attacher->pid = 0;
    return !status;
}
