#include "agent/core/announce.h"

#include "agent/common/own_memory.h"
#include "agent/common/text.h"
#include "agent/core/send.h"
#include "base/text.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

static struct wire_image description;
static char executable[WIRE_MAX_TEXT];

void announce_prepare(const char *allocator_name)
{
    const char *requested = (const char *)getauxval(AT_EXECFN);
    /* When the loader is run as a command, it is what /proc/self/exe names. */
    if (!getauxval(AT_BASE) || !text_read_link("/proc/self/exe", executable, sizeof executable))
        TEXT_COPY(executable, requested);
    bool is_by_descriptor =
        text_starts_with(requested, "/dev/fd/") || text_starts_with(requested, "/proc/");
    TEXT_COPY(description.name, text_file_name(is_by_descriptor ? executable : requested));
    TEXT_COPY(description.allocator, allocator_name);

    char *out = description.command;
    const char *end = out + sizeof description.command;
    for (char *const *argument = process.arguments; *argument; argument++)
        out = text_append(text_append(out, end, argument == process.arguments ? "" : " "), end,
                          *argument);
}

const char *announced_executable(void)
{
    return executable;
}

void announce_thread(struct thread *thread, enum wire_kind kind)
{
    struct wire_thread *metadata = &thread->metadata.thread;
    *metadata = (struct wire_thread){
        .stack_low = thread->own_stack.start,
        .stack_top = thread->own_stack.start + thread->own_stack.size,
        .tid = thread->tid,
    };
    SYSTEM_CALL(SYS_prctl, PR_GET_NAME, metadata->name);
    send_metadata(thread, kind, metadata->name + sizeof metadata->name - 1);
}

void announce_image(struct thread *thread)
{
    struct wire_image *metadata = &thread->metadata.image;
    memcpy(metadata, &description, offsetof(struct wire_image, command));
    metadata->state_start = (uintptr_t)process.image;
    metadata->state_end = (uintptr_t)(process.image + 1);
    metadata->scan_layout = (struct wire_scan_layout){
        (uintptr_t)&process.image->threads, offsetof(struct thread, next),
        offsetof(struct thread, roots),
        (int64_t)((uintptr_t)&self.is_moving - (uintptr_t)__builtin_thread_pointer())};
    send_metadata(thread, WIRE_IMAGE, TEXT_COPY(metadata->command, description.command));
    announce_unseen(thread);
}

void announce_memory(struct thread *thread)
{
    _Atomic uint32_t *count = &process.image->announced_regions;
    for (uint32_t index; own_memory_region(index = *count);)
        if (atomic_compare_exchange_strong(count, &index, index + 1))
            send_event(thread, WIRE_OWN_MEMORY, own_memory_region(index));
}

void announce_unseen(struct thread *thread)
{
    for (unsigned reason = 0; reason < WIRE_UNSEEN_KINDS; reason++)
        if (process.unseen & 1u << reason)
            send_event(thread, WIRE_UNSEEN, reason);
}

void send_message(struct thread *thread, enum wire_kind kind, int64_t value, const char *text,
                  size_t room)
{
    struct wire_message *message = &thread->metadata.message;
    message->value = value;
    send_metadata(thread, kind, text_append(message->text, message->text + room, text ? text : ""));
}

void announce_allocator(struct thread *thread, const char *name)
{
    TEXT_COPY(description.allocator, name);
    description.has_linked_allocator = true;
    send_message(thread, WIRE_ALLOCATOR, 0, name, WIRE_MAX_NAME);
}

void report_unseen(struct caller caller, enum wire_unseen reason)
{
    if (__atomic_fetch_or(&process.unseen, 1u << reason, __ATOMIC_RELAXED) & 1u << reason)
        return;
    struct thread *thread = thread_enter(caller);
    if (!thread)
        return;
    send_event(thread, WIRE_UNSEEN, reason);
    thread_leave(thread);
}
