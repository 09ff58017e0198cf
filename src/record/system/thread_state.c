#include "record/system/thread_state.h"

#include "base/map.h"
#include "base/memory.h"
#include "record/cpu.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Fields of "stat", numbered as in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_START_CODE = 26,
    FIELD_END_CODE = 27,
    FIELD_START_STACK = 28,
};

enum { PF_EXITING = 4 }; /* among the flags */

struct file_name {
    char text[48];
};

static struct file_name file_of(struct thread_id id, const char *name)
{
    struct file_name file;
    snprintf(file.text, sizeof file.text, "task/%d/%s", id.tid, name);
    return file;
}

bool thread_read_times(struct thread_id id, struct thread_times *times)
{
    char text[80], *next = text;
    if (!procfs_read(id.pid, file_of(id, "schedstat").text, text, sizeof text))
        return false;
    times->running_ns = strtoull(next, &next, 10);
    times->runnable_ns = strtoull(next, &next, 10);
    times->turns = strtoull(next, &next, 10);
    return true;
}

bool thread_read_status(struct thread_id id, struct thread_status *status)
{
    char text[1024];
    if (!procfs_read(id.pid, file_of(id, "stat").text, text, sizeof text))
        return false;
    char *name = strchr(text, '('), *next = strrchr(text, ')');
    if (!name || !next || strlen(next) < 4)
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(next - name - 1), name + 1);
    status->state = next[2];
    next += 3;
    uint64_t fields[FIELD_START_STACK + 1];
    for (int field = FIELD_STATE + 1; field <= FIELD_START_STACK; field++)
        fields[field] = strtoull(next, &next, 10);
    status->is_exiting = fields[FIELD_FLAGS] & PF_EXITING;
    status->thread_count = (uint32_t)fields[FIELD_THREADS];
    status->start_ticks = fields[FIELD_START_TIME];
    uint64_t code = hash_mix(hash_mix(fields[FIELD_START_CODE]) ^ fields[FIELD_END_CODE]);
    status->layout = fields[FIELD_START_STACK] ? code ^ fields[FIELD_START_STACK] : 0;
    return true;
}

/* "running", "-1 SP PC", or "NUMBER ARGUMENT... SP PC". */
enum thread_halt thread_read_halt(struct thread_id id, long *call,
                                  struct unwind_registers *registers)
{
    static const unsigned order[] = {SYSCALL_REGISTER_ORDER, UNWIND_SP, UNWIND_PC};
    char text[256], *next;
    errno = 0;
    if (!procfs_read(id.pid, file_of(id, "syscall").text, text, sizeof text))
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
    FILE *file = procfs_open_stream(id.pid, file_of(id, "children").text);
    if (!file)
        return children;
    char *word = NULL;
    for (size_t capacity = 0; getdelim(&word, &capacity, ' ', file) > 0;)
        VEC_PUSH(children, (int)strtol(word, NULL, 10));
    free(word);
    fclose(file);
    return children;
}

bool thread_times_exist(void)
{
    struct thread_times times;
    return thread_read_times((struct thread_id){getpid(), gettid()}, &times) && times.turns;
}

bool thread_children_exist(void)
{
    return access("/proc/thread-self/children", F_OK) == 0;
}

uint32_t thread_inner_tid(struct thread_id id)
{
    uint32_t inner = (uint32_t)id.tid;
    uid_t owner;
    procfs_identity(id.tid, &inner, &owner);
    return inner;
}
