#include "record/common/channel.h"

#include "base/memory.h"
#include "os/abstract_socket.h"
#include "os/descriptor_message.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

uint64_t channel_size(const struct channel *channel)
{
    return wire_buffer_offset(channel->slot_count, channel->slot_count);
}

/* The limit on file size applies to shared memory too, though it is meant for the program's files.
 */
static bool set_size(struct channel *channel, struct error *error)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    channel->slot_count = WIRE_MAX_SLOTS;
    while (channel->slot_count && channel_size(channel) > limit.rlim_max)
        channel->slot_count--;
    if (!channel->slot_count)
        return FAIL(error, "the file size limit is too small for Cairn's shared memory; "
                           "raise `ulimit -f` to 2 MiB or more");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    bool sized = ftruncate(channel->file, (off_t)channel_size(channel)) == 0 &&
                 fcntl(channel->file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    if (!sized)
        error_format(error, "cannot size the shared memory: %m");
    setrlimit(RLIMIT_FSIZE, &limit);
    return sized;
}

static void *map_shared(const struct channel *channel, uint64_t offset, size_t size)
{
    headroom_expect(size);
    void *address =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, channel->file, (off_t)offset);
    if (address == MAP_FAILED) /* a writer that nobody reads would wait for ever */
        headroom_is_short = true;
    return address == MAP_FAILED ? NULL : address;
}

static bool open_file(struct channel *channel, struct error *error)
{
    char name[TICKET_NAME_SIZE];
    ticket_name(&channel->ticket, name);
    if (system_call_is_allowed(SYS_memfd_create))
        channel->file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (channel->file < 0)
        return FAIL(error, "cannot create shared memory: %m");
    if (!set_size(channel, error))
        return false;
    channel->control = map_shared(channel, 0, WIRE_CONTROL_BYTES);
    return channel->control || FAIL(error, "cannot map shared memory: %m");
}

static bool open_listener(struct channel *channel, struct error *error)
{
    struct sockaddr_un address;
    socklen_t length = ticket_address(&channel->ticket, &address);
    channel->listener = abstract_socket_listen(&address, length, channel->attached_pid, error);
    return channel->listener >= 0;
}

bool channel_open(struct channel *channel, enum wire_clock clock,
                  const struct record_settings *settings, struct error *error)
{
    *channel = (struct channel){.file = -1, .listener = -1};
    channel->attached_pid = settings_need_agent(settings) ? (pid_t)settings->attached_pid : 0;
    if (getrandom(&channel->ticket, sizeof channel->ticket, 0) < 0)
        return FAIL(error, "cannot get random numbers: %m");
    if (!open_file(channel, error) || !open_listener(channel, error)) {
        channel_close(channel);
        return false;
    }
    channel->ticket.recorder_pid = (uint64_t)getpid();
    channel->ticket.file_descriptor = (uint64_t)channel->file;
    channel->ticket.filters = known_filters;
    channel->buffers = xcalloc(channel->slot_count, sizeof *channel->buffers);

    struct wire_control *control = channel->control;
    control->version = WIRE_VERSION;
    control->name = channel->ticket.name;
    control->clock = clock;
    control->slot_count = channel->slot_count;
    control->follows_children = settings->follows_children;
    control->records_heap = settings->heap;
    control->counts_calls = settings->counted.count > 0;
    control->scans = settings->scans;
    control->sample_bytes = settings->sample_bytes;
    control->sample_seed = settings->sample_seed;
    control->timer_hz = settings->cpu == PROFILE_CPU_TIMER ? settings->hz : 0;
    wire_hold_for_good(&control->recorder_alive);
    memcpy(channel->settings, control, sizeof channel->settings);
    return true;
}

bool channel_is_intact(const struct channel *channel)
{
    return memcmp(channel->settings, (const char *)channel->control, sizeof channel->settings) == 0;
}

/* Root and the same user could take the file anyway. Anyone else must be part of the recording. */
static bool may_enter(const struct channel *channel, struct ucred peer)
{
    if (peer.uid == geteuid() || peer.uid == 0)
        return true;
    pid_t ancestor = peer.pid, root = channel->attached_pid ? channel->attached_pid : getpid();
    while (ancestor > 1 && ancestor != root)
        ancestor = procfs_parent(ancestor);
    return ancestor == root;
}

static void welcome(const struct channel *channel, int client, pid_t pid, int file)
{
    struct wire_welcome body = {channel->ticket.secret, (uint64_t)pid};
    descriptor_message_send(client, &body, sizeof body, file);
}

/* An agent that gets no answer takes the shared file from /proc, so it gets one it cannot map. */
static void decline(const struct channel *channel, int client, pid_t pid)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    welcome(channel, client, pid, null);
    close(null);
}

void channel_admit(struct channel *channel, pid_t only_pid)
{
    /* A few at a time, so that a flood of callers cannot keep signals waiting. */
    for (int client, i = 0;
         i < 16 && (client = accept4(channel->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; i++) {
        struct ucred peer;
        if ((socket_peer(client, &peer) || socket_sender(client, WIRE_PROMPT, &peer)) &&
            may_enter(channel, peer)) {
            if (only_pid && peer.pid != only_pid)
                decline(channel, client, peer.pid);
            else
                welcome(channel, client, peer.pid, channel->file);
        }
        recv(client, &(char){0}, 1, MSG_DONTWAIT); /* unread, it would reset the connection */
        close(client);
    }
}

struct wire_ring *channel_ring(struct channel *channel, uint32_t slot)
{
    if (slot >= channel->slot_count)
        return NULL;
    uint32_t group = slot / WIRE_GROUP_SLOTS;
    if (!channel->groups[group])
        channel->groups[group] = map_shared(channel, wire_group_offset(group), WIRE_GROUP_BYTES);
    return channel->groups[group] ? &channel->groups[group][slot % WIRE_GROUP_SLOTS] : NULL;
}

static uint8_t *map_buffer(void *context, uint32_t slot)
{
    struct channel *channel = context;
    if (!channel->buffers[slot])
        channel->buffers[slot] =
            map_shared(channel, wire_buffer_offset(channel->slot_count, slot), WIRE_BUFFER_BYTES);
    return channel->buffers[slot];
}

struct ring_buffer_source channel_buffer_source(struct channel *channel, uint32_t slot)
{
    return (struct ring_buffer_source){map_buffer, channel, slot};
}

void channel_abandon(const struct channel *channel)
{
    if (channel->control)
        channel->control->closed = true;
    shutdown(channel->listener, SHUT_RDWR);
}

void channel_shut(struct channel *channel)
{
    if (channel->control)
        channel->control->closed = true;
    if (channel->listener >= 0)
        close(channel->listener);
    channel->listener = -1;
}

/* The control block stays mapped: it holds the locked mutex, which is on this thread's list. */
void channel_close(struct channel *channel)
{
    channel_shut(channel);
    for (uint32_t group = 0; group < WIRE_MAX_GROUPS; group++)
        if (channel->groups[group])
            munmap(channel->groups[group], WIRE_GROUP_BYTES);
    for (uint32_t slot = 0; channel->buffers && slot < channel->slot_count; slot++)
        if (channel->buffers[slot])
            munmap(channel->buffers[slot], WIRE_BUFFER_BYTES);
    free(channel->buffers);
    if (channel->file >= 0)
        close(channel->file);
    *channel = (struct channel){.file = -1, .listener = -1};
}
