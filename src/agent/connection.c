#include "agent/connection.h"

#include "agent/memory.h"
#include "agent/next.h"
#include "agent/text.h"
#include "base/text.h"
#include "wire/ticket.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

enum { ANSWER_SECONDS = 10, SLOT_TRIES = 20, SLOT_PAUSE_NS = 1000000 };

struct connection connection;

static struct wire_ticket ticket;
static char ticket_entry[TICKET_ENTRY_SIZE];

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
    do
        size = SYSTEM_CALL(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
    while (size == -EINTR);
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

/* If the recorder's file is there, then this /proc counts pids as the recorder does. */
static long get_file_by_proc(uint32_t *outer_pid)
{
    char path[64], expected[64], link[64] = {0};
    char *end =
        text_append_number(TEXT_COPY(path, "/proc/"), path + sizeof path, ticket.recorder_pid);
    text_append_number(stpcpy(end, "/fd/"), path + sizeof path, ticket.file_descriptor);
    ticket_name(&ticket, TEXT_COPY(expected, "/memfd:"));
    SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, path, link, sizeof link - 1);
    if (!text_starts_with(link, expected))
        return -1;

    long length = SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self", link, sizeof link);
    for (long i = 0; i < length; i++)
        *outer_pid = *outer_pid * 10 + (uint32_t)(link[i] - '0');
    return SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
}

static long get_file(uint32_t *outer_pid)
{
    *outer_pid = 0;
    long file = get_file_by_socket(outer_pid);
    return file >= 0 ? file : get_file_by_proc(outer_pid);
}

static uint32_t map_control(void)
{
    uint32_t outer_pid;
    long file = get_file(&outer_pid);
    if (file < 0)
        return 0;
    long address = SYSTEM_CALL(SYS_mmap, NULL, WIRE_CONTROL_BYTES, PROT_READ | PROT_WRITE,
                               MAP_SHARED, file, 0);
    SYSTEM_CALL(SYS_close, file);
    struct wire_control *control = (struct wire_control *)address;
    if (address < 0 || control->version != WIRE_VERSION)
        return 0;
    __atomic_store_n(&connection.control, control, __ATOMIC_RELEASE);
    return outer_pid;
}

uint32_t connection_open(char *const *environment)
{
    const char *value = environment_get(environment, TICKET_VARIABLE);
    if (!value || getauxval(AT_SECURE) || !ticket_parse(value, &ticket))
        return 0;
    ticket_format(&ticket, ticket_entry);
    connection.injection = (struct injection){agent_module->l_name, ticket_entry};
    return map_control();
}

uint32_t connection_join(const struct wire_ticket *given)
{
    ticket = *given;
    return map_control();
}

/* Its address stays valid for good, since a thread may still be writing. */
void connection_leave(void)
{
    memory_detach(connection.control, WIRE_CONTROL_BYTES);
    connection.control->closed = true;
}

uint32_t connection_find_outer_pid(void)
{
    uint32_t outer_pid;
    long file = get_file(&outer_pid);
    if (file >= 0)
        SYSTEM_CALL(SYS_close, file);
    return outer_pid;
}

/* The slots of processes that have just ended come back as soon as the recorder has read them. */
static bool claim_slot(struct wire_control *control, uint32_t *slot)
{
    static bool gave_up;
    for (int tries = 0; !wire_claim_slot(control, slot); tries++) {
        if (gave_up || tries == SLOT_TRIES) {
            gave_up = true;
            return false;
        }
        _Atomic uint32_t never = 0;
        wire_wake_recorder(control);
        futex_wait(&never, 0, SLOT_PAUSE_NS);
    }
    return true;
}

bool connection_open_ring(struct ring_writer *writer, const struct wire_identity *identity,
                          struct wire_ring *place)
{
    struct wire_control *control = __atomic_load_n(&connection.control, __ATOMIC_ACQUIRE);
    if (place && writer->control != control) { /* a view of an earlier recorder's file */
        SYSTEM_CALL(SYS_munmap, place, WIRE_SLOT_BYTES);
        place = NULL;
    }
    /* An old size of 0 makes a second view of the shared file, which is then moved to the slot. */
    long address =
        place ? (long)place : SYSTEM_CALL(SYS_mremap, control, 0, WIRE_SLOT_BYTES, MREMAP_MAYMOVE);
    uint32_t slot;
    if (address < 0)
        return false;
    if (claim_slot(control, &slot)) {
        /* MAP_NONBLOCK keeps the kernel from filling in every page. */
        if (SYSTEM_CALL(SYS_remap_file_pages, address, WIRE_SLOT_BYTES, 0,
                        wire_slot_offset(slot) / getauxval(AT_PAGESZ), MAP_NONBLOCK) == 0) {
            ring_writer_open(writer, control, (struct wire_ring *)address, identity);
            wire_announce_slot(control, slot);
            return true;
        }
        wire_release_slot(control, slot);
    }
    SYSTEM_CALL(SYS_munmap, address, WIRE_SLOT_BYTES);
    return false;
}
