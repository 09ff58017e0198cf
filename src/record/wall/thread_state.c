#include "record/wall/thread_state.h"

#include "base/memory.h"
#include "record/common/cpu.h"

#include <errno.h>

bool thread_read_times(struct thread_id id, struct thread_times *times)
{
    char text[80], *next = text;
    if (!thread_read_file(id, "schedstat", text, sizeof text))
        return false;
    times->running_ns = strtoull(next, &next, 10);
    times->runnable_ns = strtoull(next, &next, 10);
    times->turns = strtoull(next, &next, 10);
    return true;
}

/* "running", "-1 SP PC", or "NUMBER ARGUMENT... SP PC". */
enum thread_halt thread_read_halt(struct thread_id id, long *call,
                                  struct unwind_registers *registers)
{
    static const unsigned order[] = {SYSCALL_REGISTER_ORDER, UNWIND_SP, UNWIND_PC};
    char text[256], *next;
    errno = 0;
    if (!thread_read_file(id, "syscall", text, sizeof text))
        return errno == EPERM || errno == EACCES ? HALT_REFUSED : HALT_NONE;
    *call = strtol(text, &next, 10);
    if (next == text)
        return HALT_NONE;
    registers->known = 0;
    for (size_t i = *call < 0 ? COUNT_OF(order) - 2 : 0; i < COUNT_OF(order); i++) {
        registers->value[order[i]] = strtoull(next, &next, 16);
        registers->known |= UNWIND_BIT(order[i]);
    }
    return registers->value[UNWIND_PC] ? HALT_FOUND : HALT_NONE;
}

number_list thread_read_children(struct thread_id id)
{
    number_list children = {0};
    char name[48];
    snprintf(name, sizeof name, "task/%d/children", id.tid);
    FILE *file = procfs_open_stream(id.pid, name);
    if (!file)
        return children;
    char *word = NULL;
    for (size_t capacity = 0; getdelim(&word, &capacity, ' ', file) > 0;)
        VEC_PUSH(children, (int)strtol(word, NULL, 10));
    free(word);
    fclose(file);
    return children;
}

uint32_t thread_inner_tid(struct thread_id id)
{
    uint32_t inner = (uint32_t)id.tid;
    uid_t owner;
    procfs_identity(id.tid, &inner, &owner);
    return inner;
}
