#include "record/control/server.h"

#include "base/memory.h"
#include "control/protocol.h"
#include "os/abstract_socket.h"
#include "os/descriptor_message.h"
#include "os/thread.h"
#include "profile/file.h"
#include "record/control/debugger.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_CLIENTS = 32 };

struct control {
    int listener, stop; /* an eventfd */
    uint32_t target;
    struct recording *recording;
    bool follows_children;
    pthread_t thread;
    _Atomic bool is_stopping;

    pthread_mutex_t lock;
    int clients[MAX_CLIENTS]; /* that have not asked yet, the oldest first */
    size_t client_count;
};

struct control *control_open(uint32_t target, struct error *error)
{
    struct control *control = xmalloc(sizeof *control);
    *control = (struct control){socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                                eventfd(0, EFD_CLOEXEC), target, .lock = PTHREAD_MUTEX_INITIALIZER};
    uint64_t random = 0;
    bool has_random = getrandom(&random, sizeof random, 0) > 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                          CONTROL_NAME_START "%d-%u-%016" PRIx64, getpid(), target, random);
    if (has_random && control->listener >= 0 && control->stop >= 0 &&
        bind(control->listener, (struct sockaddr *)&address,
             offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length) == 0 &&
        listen(control->listener, SOMAXCONN) == 0)
        return control;
    error_format(error, "cannot open a Unix socket for snapshots: %m");
    control_close(&control);
    return NULL;
}

static void refuse(int client, const char *reason)
{
    struct control_answer answer = {0};
    snprintf(answer.refusal, sizeof answer.refusal, "%.255s", reason);
    descriptor_message_send(client, &answer, sizeof answer, -1);
}

static void confirm(const struct control *control, int client, int file)
{
    struct control_answer answer = {.pid = control->recording->pid};
    snprintf(answer.name, sizeof answer.name, "%s", control->recording->name);
    descriptor_message_send(client, &answer, sizeof answer, file);
}

static void give_snapshot(const struct control *control, int client, enum control_request_kind kind)
{
    int file = memfd_create("cairn-snapshot", MFD_CLOEXEC);
    if (file < 0) {
        refuse(client, strerror(errno));
        return;
    }
    struct profile profile;
    struct error error;
    bool is_taken = true;
    if (kind == CONTROL_SNAPSHOT_WITH_HOLDERS)
        is_taken = recording_snapshot_with_holders(control->recording, &profile, &error);
    else if (kind == CONTROL_SNAPSHOT_TO_KEEP)
        recording_snapshot_to_keep(control->recording, &profile);
    else
        recording_snapshot_for_file(control->recording, &profile);
    char *path = xasprintf("/proc/self/fd/%d", file);
    if (is_taken && profile_write(&profile, path, &error))
        confirm(control, client, file);
    else
        refuse(client, error.message);
    free(path);
    close(file);
    profile_free(&profile);
}

/* Returns false if the client has neither asked nor left. */
static bool answer(const struct control *control, int client)
{
    struct control_request request = {0};
    ssize_t size = recv(client, &request, sizeof request, MSG_DONTWAIT);
    if (size <= 0)
        return size == 0 || errno != EAGAIN;
    request.mark[CONTROL_MAX_MARK] = '\0';
    if (size != sizeof request || request.version != CONTROL_VERSION ||
        request.kind > CONTROL_SNAPSHOT_WITH_HOLDERS) {
        refuse(client, "it is recorded by Cairn " CAIRN_VERSION "; use that one");
    } else if (!control->follows_children && request.pid != control->recording->pid &&
               request.pid != control->target && request.pid != (uint32_t)getpid()) {
        refuse(client, "it is not being recorded, since --no-children left it out");
    } else if (request.kind != CONTROL_MARK) {
        give_snapshot(control, client, request.kind);
    } else {
        collector_mark(control->recording->collector, request.mark);
        confirm(control, client, -1);
    }
    return true;
}

static void drop_client(struct control *control, size_t index)
{
    close(control->clients[index]);
    control->client_count--;
    memmove(&control->clients[index], &control->clients[index + 1],
            (control->client_count - index) * sizeof *control->clients);
}

static void admit(struct control *control, int client)
{
    struct ucred peer;
    if (!(socket_peer(client, &peer) || socket_sender(client, NULL, &peer)) ||
        (peer.uid != geteuid() && peer.uid != 0)) {
        refuse(client, "the recording is another user's; ask as that user or as root");
        close(client);
    } else if (answer(control, client)) {
        close(client);
    } else {
        if (control->client_count == MAX_CLIENTS)
            drop_client(control, 0);
        control->clients[control->client_count++] = client;
    }
}

void control_answer_waiting(struct control *control)
{
    pthread_mutex_lock(&control->lock);
    for (size_t i = control->client_count; i-- && !control->is_stopping;)
        if (answer(control, control->clients[i]))
            drop_client(control, i);
    for (int client, i = 0; i < MAX_CLIENTS && !control->is_stopping &&
                            (client = accept4(control->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         i++)
        admit(control, client);
    pthread_mutex_unlock(&control->lock);
}

static void *run(void *argument)
{
    struct control *control = argument;
    struct debugger_watch debugger = {(pid_t)control->recording->pid, 0};
    while (!control->is_stopping) {
        struct pollfd events[2 + MAX_CLIENTS] = {{control->stop, POLLIN, 0},
                                                 {control->listener, POLLIN, 0}};
        size_t count = 2;
        pthread_mutex_lock(&control->lock);
        for (size_t i = 0; i < control->client_count; i++)
            events[count++] = (struct pollfd){control->clients[i], POLLIN, 0};
        pthread_mutex_unlock(&control->lock);
        bool is_asked = poll(events, count, DEBUGGER_LOOK_MS) > 0;
        control->recording->held_ns += debugger_look(&debugger);
        if (!is_asked)
            continue;
        errno = 0;
        control_answer_waiting(control);
        if (errno == EMFILE || errno == ENFILE) /* the client stays queued, so do not spin on it */
            poll(events, 1, DEBUGGER_LOOK_MS);
    }
    return NULL;
}

void control_start(struct control *control, struct recording *recording, bool follows_children)
{
    control->recording = recording;
    control->follows_children = follows_children;
    control->thread = start_thread("cairn-control", run, control);
}

bool control_is_wake(const struct signalfd_siginfo *info)
{
    return info->ssi_signo == SIGCONT && info->ssi_code == SI_QUEUE &&
           info->ssi_int == CONTROL_WAKE;
}

void control_close(struct control **closed)
{
    struct control *control = *closed;
    if (!control)
        return;
    if (control->recording) {
        control->is_stopping = true;
        eventfd_write(control->stop, 1);
        pthread_join(control->thread, NULL);
    }
    while (control->client_count)
        drop_client(control, 0);
    close(control->listener);
    close(control->stop);
    free(control);
    *closed = NULL;
}
