#include "agent/core/connection.h"

#include "agent/common/memory.h"
#include "agent/common/own_memory.h"
#include "agent/common/text.h"
#include "agent/core/thread_pool.h"
#include "agent/loader/next.h"
#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>

enum { ANSWER_SECONDS = 10 };

struct connection connection;

static struct wire_ticket ticket;

static long receive_welcome(long socket, uint32_t *outer_pid)
{
    struct wire_welcome welcome = {0};
    struct iovec part = {&welcome, sizeof welcome};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } rights = {0};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    long size;
    do {
        message.msg_controllen = sizeof rights;
        size = SYSTEM_CALL(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
    } while (size == -EINTR || (size == sizeof WIRE_PROMPT - 1 &&
                                SYSTEM_CALL(SYS_sendto, socket, "", 1, MSG_NOSIGNAL) == 1));
    if (size < 0 || rights.header.cmsg_type != SCM_RIGHTS)
        return -1;

    int file;
    memcpy(&file, CMSG_DATA(&rights.header), sizeof file);
    if (welcome.secret != ticket.secret) {
        SYSTEM_CALL(SYS_close, file);
        return -1;
    }
    *outer_pid = (uint32_t)welcome.outer_pid;
    return file;
}

static long get_file_by_socket(uint32_t *outer_pid)
{
    long socket = SYSTEM_CALL(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), file = -1;
    if (socket < 0)
        return -1;
    struct timeval patience = {.tv_sec = ANSWER_SECONDS};
    SYSTEM_CALL(SYS_setsockopt, socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    SYSTEM_CALL(SYS_setsockopt, socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    struct sockaddr_un address;
    socklen_t length = ticket_address(&ticket, &address);
    if (SYSTEM_CALL(SYS_connect, socket, &address, length) == 0)
        file = receive_welcome(socket, outer_pid);
    SYSTEM_CALL(SYS_close, socket);
    return file;
}

/* In another PID namespace, the path may lead to a stranger's file. */
static long open_recorders_file(const char *path)
{
    struct stat status = {0};
    if (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status, 0) < 0 || !S_ISREG(status.st_mode) ||
        status.st_nlink)
        return -1;
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    uint64_t name = 0;
    SYSTEM_CALL(SYS_pread64, file, &name, sizeof name, offsetof(struct wire_control, name));
    if (file >= 0 && name != ticket.name)
        SYSTEM_CALL(SYS_close, file);
    return name == ticket.name ? file : -1;
}

/* 0 if unknown. */
static uint32_t read_pid_in_proc(void)
{
    char text[16] = {0};
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        SYSTEM_CALL(SYS_read, file, text, sizeof text - 1);
        SYSTEM_CALL(SYS_close, file);
    }
    uint64_t pid;
    text_parse_number(text, &pid); /* up to the space */
    return (uint32_t)pid;
}

/* If the recorder's file is there, then this /proc counts pids as the recorder does. It takes only
 * calls that the dynamic loader makes too. */
static long get_file_by_proc(uint32_t *outer_pid)
{
    char path[64];
    JOIN(path, "/proc/", digits_of(ticket.recorder_pid, 0).text, "/fd/",
         digits_of(ticket.file_descriptor, 0).text);
    long file = open_recorders_file(path);
    if (file >= 0)
        *outer_pid = read_pid_in_proc();
    return file;
}

static long get_file(uint32_t *outer_pid)
{
    *outer_pid = 0;
    long file = get_file_by_socket(outer_pid);
    return file >= 0 ? file : get_file_by_proc(outer_pid);
}

/* An earlier recording's are used again, unless a thread is still writing to one of its rings. The
 * wait for the recorder has let the marks on the threads' states show. */
static struct views *find_views(void)
{
    static struct views first;
    if (!connection.views)
        return &first;
    return thread_pool_drop_rings() ? connection.views : own_memory_take(sizeof first);
}

bool connection_open(const struct wire_ticket *given, uint32_t *outer_pid)
{
    ticket = *given;
    long file = get_file(outer_pid);
    if (file < 0)
        return false;
    struct views *views = find_views();
    bool is_mapped = views && views_open(views, file);
    SYSTEM_CALL(SYS_close, file);
    if (!is_mapped) {
        if (views && views == connection.views)
            connection_close();
        return false;
    }
    connection.views = views;
    __atomic_store_n(&connection.control, views->control, __ATOMIC_RELEASE);
    return connection.is_open = true;
}

bool connection_has_ticket(const struct wire_ticket *given)
{
    return given->name == ticket.name;
}

/* The address is not unmapped, since a thread may still be writing there. */
void connection_close(void)
{
    memory_detach(connection.control, WIRE_CONTROL_BYTES);
    connection.control->closed = true;
    connection.is_open = false;
}

bool connection_release_rings(void)
{
    bool are_free = thread_pool_drop_rings();
    if (are_free && connection.views)
        views_unmap_rings(connection.views);
    return are_free;
}

static char ticket_entry[TICKET_ENTRY_SIZE];

void connection_pass_on(const struct wire_ticket *given)
{
    ticket_format(given, ticket_entry);
    connection.injection = (struct injection){agent_module->l_name, ticket_entry};
}

void connection_pass_filters_on(void)
{
    ticket.filters = known_filters;
    char entry[TICKET_ENTRY_SIZE]; /* another thread may be reading, and must find it whole */
    ticket_format(&ticket, entry);
    if (connection.injection.agent_path)
        memcpy(ticket_entry, entry, sizeof entry);
}

uint32_t connection_find_outer_pid(void)
{
    uint32_t outer_pid;
    long file = get_file(&outer_pid);
    if (file >= 0)
        SYSTEM_CALL(SYS_close, file);
    return outer_pid;
}
