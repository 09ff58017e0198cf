/* Follows the program into the programs that it runs, whatever environment it gives them, and
 * tells the recorder what to expect. These run between vfork and exec too. */
#include "agent/connection.h"
#include "agent/farewell.h"
#include "agent/late.h"
#include "agent/memory.h"
#include "agent/next.h"
#include "agent/send.h"
#include "agent/text.h"
#include "agent/timer_signal.h"
#include "wire/executable.h"
#include "wire/ticket.h"

#include <alloca.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

enum { MAX_STACK_BYTES = 8 << 10, MAX_FOUND_PATH = 1024 };

enum launcher { BY_EXECVE, BY_EXECVPE, BY_EXECVEAT, BY_FEXECVE, BY_SPAWN, BY_SPAWNP };

struct launch {
    enum launcher launcher;
    int folder, flags;
    const char *path;
    char *const *arguments;
    char *const *environment;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    pid_t child;
};

static int call_launcher(struct launch *launch, char *const *environment)
{
    switch (launch->launcher) {
    case BY_EXECVE:
        return next.execve(launch->path, launch->arguments, environment);
    case BY_EXECVPE:
        return next.execvpe(launch->path, launch->arguments, environment);
    case BY_EXECVEAT:
        return next.execveat(launch->folder, launch->path, launch->arguments, environment,
                             launch->flags);
    case BY_FEXECVE:
        return next.fexecve(launch->folder, launch->arguments, environment);
    default:
        return (launch->launcher == BY_SPAWN ? next.posix_spawn : next.posix_spawnp)(
            &launch->child, launch->path, launch->actions, launch->attributes, launch->arguments,
            environment);
    }
}

static int run(struct launch *launch, char *const *environment)
{
    bool ends_image = launch->launcher < BY_SPAWN && timer_signal_is_shared();
    if (ends_image)
        timer_set_obstacle(TIMER_IN_EXEC, true);
    struct revealed revealed = timer_signal_reveal(true);
    int result = call_launcher(launch, environment);
    timer_signal_conceal(revealed);
    if (ends_image)
        timer_set_obstacle(TIMER_IN_EXEC, false);
    return result;
}

static bool is_for_another_recording(char *const *environment)
{
    const char *ticket = environment_get(environment, TICKET_VARIABLE);
    return ticket && *ticket &&
           strcmp(ticket, connection.injection.ticket_entry + sizeof TICKET_VARIABLE) != 0;
}

static int run_rewritten(struct launch *launch, bool inject)
{
    const struct injection *injection = &connection.injection;
    if (is_for_another_recording(launch->environment) ||
        (inject && environment_is_injected(launch->environment, injection)))
        return run(launch, launch->environment);
    size_t size = environment_rewrite_size(launch->environment, injection);
    if (size <= MAX_STACK_BYTES)
        return run(launch,
                   environment_rewrite(launch->environment, injection, inject, alloca(size)));

    void *space = memory_map(size);
    if (!space)
        return run(launch, launch->environment);
    int result = run(launch, environment_rewrite(launch->environment, injection, inject, space));
    SYSTEM_CALL(SYS_munmap, space, size);
    return result;
}

static enum exec_verdict inspect(const struct launch *launch)
{
    char found[MAX_FOUND_PATH];
    bool searches = launch->launcher == BY_EXECVPE || launch->launcher == BY_SPAWNP;
    if (searches &&
        !executable_search(launch->path, environment_get(environ, "PATH"), found, sizeof found))
        return EXEC_MISSING;
    return executable_inspect(launch->folder, searches ? found : launch->path,
                              connection.injection.agent_path);
}

static enum exec_verdict judge(const struct launch *launch)
{
    return is_for_another_recording(launch->environment) ? EXEC_OTHER_RECORDING : inspect(launch);
}

static void send_exec(struct thread *thread, const struct launch *launch, uint32_t pid,
                      enum exec_verdict verdict)
{
    struct wire_exec *note = &thread->note.exec;
    note->pid = pid;
    note->verdict = verdict;
    bool has_name = !*launch->path && launch->arguments && launch->arguments[0];
    send_note(thread, launch->launcher >= BY_SPAWN ? WIRE_SPAWNED : WIRE_EXEC,
              TEXT_COPY(note->path, has_name ? launch->arguments[0] : launch->path));
}

/* Returns the lock, now held, that the kernel marks if the exec succeeds. */
static pthread_mutex_t *announce_own_exec(struct thread *thread, const struct launch *launch,
                                          enum exec_verdict verdict)
{
    farewell_prepare(thread);
    send_exec(thread, launch, process.identity.pid, verdict);
    farewell_wait(thread);
    pthread_mutex_t *lock = &thread->writer.ring->exec_lock;
    pthread_mutexattr_t attributes;
    libc.pthread_mutexattr_init(&attributes);
    libc.pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    return libc.pthread_mutex_init(lock, &attributes) == 0 && libc.pthread_mutex_lock(lock) == 0
               ? lock
               : NULL;
}

static int exec_and_report(struct launch *launch, enum exec_verdict verdict)
{
    uint32_t pid = (uint32_t)SYSTEM_CALL(SYS_getpid);
    pthread_mutex_t *lock = NULL;
    struct thread *thread = thread_enter(CALLER());
    if (thread) {
        if (pid == process.identity.pid)
            lock = announce_own_exec(thread, launch, verdict);
        else
            send_exec(thread, launch, pid, verdict);
        thread_leave(thread);
    }
    int result = run_rewritten(launch, exec_tolerates_agent(verdict));
    if (lock)
        libc.pthread_mutex_unlock(lock);
    if (thread && (thread = thread_enter(CALLER()))) {
        send_event(thread, WIRE_EXEC_FAILED, pid);
        thread_leave(thread);
    }
    return result;
}

static int spawn_and_report(struct launch *launch, enum exec_verdict verdict)
{
    int error = run_rewritten(launch, exec_tolerates_agent(verdict));
    struct thread *thread = error ? NULL : thread_enter(CALLER());
    if (thread) {
        send_exec(thread, launch, (uint32_t)launch->child, verdict);
        thread_leave(thread);
    }
    return error;
}

static int complete_profiles_and_exec(struct launch *launch)
{
    late_before_exec();
    int result = run(launch, launch->environment);
    late_after_failed_exec();
    return result;
}

static int launch_program(struct launch *launch)
{
    agent_ensure_started();
    bool is_spawn = launch->launcher >= BY_SPAWN;
    if (JOINS_LATE && !is_spawn && launch->path && late_is_profiling() &&
        inspect(launch) != EXEC_MISSING)
        return complete_profiles_and_exec(launch);
    if (!connection.injection.agent_path || !launch->path)
        return run(launch, launch->environment);
    if (!thread_wants_children() &&
        (is_spawn || !farewell_is_own_process() || wire_recorder_is_gone(connection.control)))
        return run_rewritten(launch, false);

    enum exec_verdict verdict = judge(launch);
    if (is_spawn)
        return spawn_and_report(launch, verdict);
    /* Shells try every folder of PATH in turn. */
    return verdict == EXEC_MISSING ? run_rewritten(launch, true) : exec_and_report(launch, verdict);
}

static int exec_by(enum launcher launcher, const char *path, char *const *arguments,
                   char *const *environment)
{
    return launch_program(&(struct launch){launcher, AT_FDCWD, .path = path, .arguments = arguments,
                                           .environment = environment});
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_by(BY_EXECVE, path, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return exec_by(BY_EXECVE, path, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return exec_by(BY_EXECVPE, name, arguments, environment);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
    return exec_by(BY_EXECVPE, name, arguments, environ);
}

EXPORT int execveat(int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    return launch_program(
        &(struct launch){BY_EXECVEAT, folder, flags, path, arguments, .environment = environment});
}

EXPORT int fexecve(int file, char *const arguments[], char *const environment[])
{
    return launch_program(
        &(struct launch){BY_FEXECVE, file, 0, "", arguments, .environment = environment});
}

static int exec_listed(enum launcher launcher, const char *path, const char *first, va_list rest,
                       bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the caller's va_start
    while (va_arg(counted, char *))
        count++;
    va_end(counted);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec_by(launcher, path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXEC_LISTED(name, launcher, has_environment)                     \
    EXPORT int name(const char *path, const char *first, ...)                   \
    {                                                                           \
        va_list rest;                                                           \
        va_start(rest, first);                                                  \
        int result = exec_listed(launcher, path, first, rest, has_environment); \
        va_end(rest);                                                           \
        return result;                                                          \
    }

DEFINE_EXEC_LISTED(execl, BY_EXECVE, false)
DEFINE_EXEC_LISTED(execlp, BY_EXECVPE, false)
DEFINE_EXEC_LISTED(execle, BY_EXECVE, true)

#define DEFINE_SPAWN(name, launcher)                                                           \
    EXPORT int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions, \
                    const posix_spawnattr_t *attributes, char *const arguments[],              \
                    char *const environment[])                                                 \
    {                                                                                          \
        struct launch launch = {launcher,    AT_FDCWD, 0,          path, arguments,            \
                                environment, actions,  attributes, 0};                         \
        int error = launch_program(&launch);                                                   \
        if (!error && child)                                                                   \
            *child = launch.child;                                                             \
        return error;                                                                          \
    }

DEFINE_SPAWN(posix_spawn, BY_SPAWN)
DEFINE_SPAWN(posix_spawnp, BY_SPAWNP)
