#include "control/client.h"

#include "base/memory.h"
#include "os/abstract_socket.h"
#include "os/descriptor_message.h"
#include "os/output_file.h"
#include "os/procfs.h"
#include "profile/aliases/aliases.h"
#include "profile/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { STOP_POLL_MS = 100 };

/* A recorder that Ctrl-Z has stopped is woken for a moment, without the program. */
static void wait_for_answer(const struct remote *remote, int client)
{
    do {
        if (procfs_is_stopped(remote->recorder) &&
            sigqueue(remote->recorder, SIGCONT, (union sigval){.sival_int = CONTROL_WAKE}) != 0)
            return;
    } while (poll(&(struct pollfd){client, POLLIN, 0}, 1, STOP_POLL_MS) <= 0);
}

static bool exchange(const struct remote *remote, int client, struct control_request request,
                     struct remote_snapshot *result, struct error *error)
{
    struct control_answer *answer = &result->answer;
    request.version = CONTROL_VERSION;
    request.pid = (uint32_t)remote->pid;
    socket_send_signed(client, &request, sizeof request);
    wait_for_answer(remote, client);
    /* A refusal leaves the request unread, which the first read reports as a reset. */
    ssize_t size;
    do
        size = descriptor_message_receive(client, answer, sizeof *answer, &result->file);
    while (size < 0 && errno == ECONNRESET);
    if (size < 0 && errno == EAGAIN)
        return FAIL(error, "the recording is stopped, and is another user's");
    if (size <= 0)
        return FAIL(error, "the recording has just ended; 'cairn report' reads its profile");
    answer->refusal[sizeof answer->refusal - 1] = answer->name[sizeof answer->name - 1] = '\0';
    if (*answer->refusal)
        return FAIL(error, "%s", answer->refusal);
    /* Only a file in memory has seals. */
    return request.kind == CONTROL_MARK || fcntl(result->file, F_GET_SEALS) >= 0 ||
           FAIL(error, "its recorder sent no profile");
}

static bool ask(const struct remote *remote, struct control_request request,
                struct remote_snapshot *result, struct error *error)
{
    *result = (struct remote_snapshot){.file = -1};
    int client = remote_connect(remote);
    bool is_done = client < 0 ? FAIL(error, "cannot reach its recorder: %m")
                              : exchange(remote, client, request, result, error);
    if (client >= 0)
        close(client);
    if (!is_done) {
        remote_snapshot_close(result);
        error_add_context(error, "process %d", remote->pid);
    }
    return is_done;
}

bool remote_mark(const struct remote *remote, const char *name, struct error *error)
{
    struct control_request request = {.kind = CONTROL_MARK};
    snprintf(request.mark, sizeof request.mark, "%s", name);
    struct remote_snapshot nothing;
    return ask(remote, request, &nothing, error);
}

bool remote_snapshot(const struct remote *remote, enum control_request_kind kind,
                     struct remote_snapshot *snapshot, struct error *error)
{
    return ask(remote, (struct control_request){.kind = kind}, snapshot, error);
}

bool remote_snapshot_read(const struct remote_snapshot *snapshot, struct profile *profile,
                          struct error *error)
{
    char *path = xasprintf("/proc/self/fd/%d", snapshot->file);
    bool is_read = profile_read(profile, path, error);
    if (is_read)
        profile_find_aliases(profile);
    free(path);
    return is_read;
}

char *remote_snapshot_path(const struct remote_snapshot *snapshot)
{
    return profile_path_unused(basename(snapshot->answer.name), snapshot->answer.pid, "snapshot-");
}

bool remote_snapshot_save(const struct remote_snapshot *snapshot, const char *path,
                          struct error *error)
{
    struct output_file output;
    if (!output_file_open(&output, path, error))
        return false;
    char bytes[1 << 16];
    ssize_t size;
    for (off_t at = 0; (size = pread(snapshot->file, bytes, sizeof bytes, at)) > 0; at += size)
        fwrite(bytes, 1, (size_t)size, output.stream);
    return output_file_commit(&output, error);
}

void remote_snapshot_close(struct remote_snapshot *snapshot)
{
    if (snapshot->file >= 0)
        close(snapshot->file);
    snapshot->file = -1;
}
