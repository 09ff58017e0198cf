#include "gperftools/library/heap.h"

#include "agent/common/memory.h"
#include "agent/heap/allocator.h"
#include "gperftools/library/message.h"
#include "gperftools/library/recorder.h"

#include <gperftools/heap-profiler.h>

bool heap_start(const char *prefix, bool removes_old_dumps)
{
    if (state.heap_is_on || !prefix || !recorder_begin(MAIL_START_HEAP, prefix, removes_old_dumps))
        return false;
    TEXT_COPY(state.heap_prefix, prefix);
    state.heap_is_on = true;
    if (state.mailbox)
        SAY("Starting tracking the heap");
    return true;
}

static void turn_off(void)
{
    state.heap_is_on = inherited.heap_is_automatic = false;
    recorder_release();
}

/* As gperftools words it. */
static const char *describe_use(uint64_t bytes)
{
    static char text[64];
    unsigned shift = bytes >> 20 ? 20 : bytes >> 10 ? 10 : 0;
    JOIN(text, ", ", digits_of(bytes >> shift, 0).text,
         shift == 20 ? " MB"
         : shift     ? " kB"
                     : " bytes",
         " in use");
    return text;
}

void heap_dump(enum mail_kind kind, const char *reason)
{
    if (!state.heap_is_on)
        return;
    recorder_mark("HeapProfilerDump");
    const struct mail_answer *answer = recorder_ask(kind, 0);
    if (answer)
        SAY("Dumping heap profile to ", state.heap_prefix, ".", digits_of(answer->count, 4).text,
            ".heap (", reason ? reason : "",
            kind == MAIL_FINISH_HEAP ? describe_use(answer->bytes) : "", ")");
    if (kind == MAIL_FINISH_HEAP)
        turn_off();
}

void heap_stop(void)
{
    if (state.heap_is_on)
        recorder_ask(MAIL_STOP_HEAP, 0);
    turn_off();
}

void HeapProfilerStart(const char *prefix)
{
    if (!state_lock())
        return;
    heap_start(prefix, false);
    state_unlock();
}

void HeapProfilerStop(void)
{
    if (!state.heap_is_on || !state_lock())
        return;
    heap_stop();
    state_unlock();
}

int IsHeapProfilerRunning(void)
{
    return state.heap_is_on;
}

void HeapProfilerDump(const char *reason)
{
    if (!state.heap_is_on || !state_lock())
        return;
    heap_dump(MAIL_DUMP_HEAP, reason);
    state_unlock();
}

/* Terminated, and in a mapping, since the program's allocator must not be called with the lock
 * held: a thread that holds its lock may be in a handler that waits for this one. */
static struct range fetch_text(void)
{
    const struct mail_answer *answer = state.heap_is_on ? recorder_ask(MAIL_READ_HEAP, 0) : NULL;
    if (!answer)
        return (struct range){0};
    size_t size = answer->count, done = 0;
    char *address = memory_map(size + 1);
    if (!address)
        return (struct range){0};
    for (; answer; answer = recorder_ask(MAIL_READ_HEAP, done)) {
        size_t piece = size - done < sizeof answer->text ? size - done : sizeof answer->text;
        memcpy(address + done, answer->text, piece);
        if ((done += piece) == size)
            return (struct range){(uintptr_t)address, size + 1};
    }
    SYSTEM_CALL(SYS_munmap, address, size + 1);
    return (struct range){0};
}

char *GetHeapProfile(void)
{
    struct range text = {0};
    if (state.heap_is_on && state_lock()) {
        text = fetch_text();
        state_unlock();
    }
    agent_ensure_started();
    const char *source = text.size ? (const char *)text.start : "";
    char *copy = allocator.first_malloc(strlen(source) + 1);
    if (copy)
        stpcpy(copy, source);
    if (text.size)
        SYSTEM_CALL(SYS_munmap, text.start, text.size);
    return copy;
}
