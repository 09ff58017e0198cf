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

enum thread_halt thread_read_halt(struct thread_id id, struct thread_call *call,
                                  struct unwind_registers *registers)
{
    static const unsigned order[] = {SYSCALL_REGISTER_ORDER};
    if (!thread_read_call(id, call))
        return errno == EPERM || errno == EACCES ? HALT_REFUSED : HALT_NONE;
    registers->value[UNWIND_SP] = call->sp;
    registers->value[UNWIND_PC] = call->pc;
    registers->known = UNWIND_ESSENTIAL;
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(order); i++) {
        registers->value[order[i]] = call->arguments[i];
        registers->known |= UNWIND_BIT(order[i]);
    }
    return HALT_FOUND;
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
