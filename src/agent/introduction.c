#include "agent/introduction.h"

#include "agent/allocator.h"
#include "agent/late.h"
#include "agent/send.h"
#include "agent/text.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

static struct wire_image description;
static char executable[WIRE_MAX_TEXT];

void introduction_prepare(void)
{
    const char *requested = (const char *)getauxval(AT_EXECFN);
    /* When the loader is run as a command, it is what /proc/self/exe names. */
    if (!getauxval(AT_BASE) || SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", executable,
                                           sizeof executable - 1) < 0)
        TEXT_COPY(executable, requested);
    bool is_by_descriptor =
        text_starts_with(requested, "/dev/fd/") || text_starts_with(requested, "/proc/");
    TEXT_COPY(description.name, text_file_name(is_by_descriptor ? executable : requested));
    TEXT_COPY(description.allocator, allocator.name);
    description.state_start = (uintptr_t)process.image;
    description.state_end = (uintptr_t)(process.image + 1);

    char *out = description.command;
    const char *end = out + sizeof description.command;
    for (char *const *argument = process.arguments; *argument; argument++)
        out = text_append(text_append(out, end, argument == process.arguments ? "" : " "), end,
                          *argument);
}

const char *introduction_executable(void)
{
    return executable;
}

void introduce_thread(struct thread *thread, enum wire_kind kind)
{
    struct wire_thread *note = &thread->note.thread;
    *note = (struct wire_thread){
        .stack_low = thread->own_stack.start,
        .stack_top = thread->own_stack.start + thread->own_stack.size,
        .state_start = (uintptr_t)thread,
        .state_end = (uintptr_t)(thread + 1),
        .tid = thread->tid,
    };
    SYSTEM_CALL(SYS_prctl, PR_GET_NAME, note->name);
    send_note(thread, kind, note->name + sizeof note->name - 1);
}

void introduce_image(struct thread *thread)
{
    struct wire_image *note = &thread->note.image;
    memcpy(note, &description, offsetof(struct wire_image, command));
    send_note(thread, WIRE_IMAGE, TEXT_COPY(note->command, description.command));
    if (JOINS_LATE)
        return; /* it tells the rest if the heap is asked for */
    if (allocator.is_in_executable && process.records_heap)
        send_event(thread, WIRE_UNSEEN, WIRE_UNSEEN_OWN_MALLOC);
    if (allocator.is_unhooked)
        send_event(thread, WIRE_UNSEEN, WIRE_UNSEEN_UNHOOKED);
}
