/* Follows the program into the programs that it runs, whatever environment it gives them, and
 * tells the recorder what to expect. These run between vfork and exec too. */
#include "agent/process/exec_hooks.h"

#include "agent/common/memory.h"
#include "agent/common/side_stack.h"
#include "agent/common/text.h"
#include "agent/core/connection.h"
#include "agent/core/report.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/process/host.h"
#include "agent/process/image_end.h"
#include "agent/timer/timer.h"
#include "agent/timer/timer_signal.h"
#include "wire/executable.h"

#include <alloca.h>
#include <errno.h>
#include <stdarg.h>

enum { MAX_STACK_BYTES = 8 << 10, MAX_FOUND_PATH = 1024 };

static struct {
    __typeof__(posix_spawn) *spawn, *spawnp;
    pid_t (*getpid)(int);
} pidfd;

static __typeof__(posix_spawn) *spawner_of(const struct launch *launch)
{
    enum launcher launcher = launch->launcher;
    const struct next_functions *real = launch->libc.functions;
    if (launcher >= BY_PIDFD_SPAWN)
        return launcher == BY_PIDFD_SPAWN ? pidfd.spawn : pidfd.spawnp;
    return launcher == BY_SPAWN ? real->posix_spawn : real->posix_spawnp;
}

static int call_launcher(struct launch *launch, char *const *environment)
{
    const struct next_functions *real = launch->libc.functions;
    switch (launch->launcher) {
    case BY_EXECVE:
        return real->execve(launch->path, launch->arguments, environment);
    case BY_EXECVPE:
        return real->execvpe(launch->path, launch->arguments, environment);
    case BY_EXECVEAT:
        return real->execveat(launch->folder, launch->path, launch->arguments, environment,
                              launch->flags);
    case BY_FEXECVE:
        return real->fexecve(launch->folder, launch->arguments, environment);
    case BY_SYS_EXECVE:
        return (int)libc.syscall(SYS_execve, launch->path, launch->arguments, environment);
    case BY_SYS_EXECVEAT:
        return (int)libc.syscall(SYS_execveat, launch->folder, launch->path, launch->arguments,
                                 environment, launch->flags);
    default:
        return spawner_of(launch)(&launch->child, launch->path, launch->actions, launch->attributes,
                                  launch->arguments, environment);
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
           strncmp(ticket, connection.injection.ticket_entry + sizeof TICKET_VARIABLE,
                   TICKET_RECORDING_DIGITS) != 0;
}

static int run_rewritten(struct launch *launch, bool inject)
{
    const struct injection *injection = &connection.injection;
    if (is_for_another_recording(launch->environment) ||
        (inject && environment_is_injected(launch->environment, injection)))
        return run(launch, launch->environment);
    size_t size = environment_rewrite_size(launch->environment, injection);
    /* A mapping would stay behind in the parent of a vfork. */
    if (size <= MAX_STACK_BYTES && (process.is_sandboxed || !thread_may_lack_stack()))
        return run(launch,
                   environment_rewrite(launch->environment, injection, inject, alloca(size)));

    void *space = memory_map(size);
    if (!space)
        return run(launch, launch->environment);
    int result = run(launch, environment_rewrite(launch->environment, injection, inject, space));
    SYSTEM_CALL(SYS_munmap, space, size);
    return result;
}

static enum exec_verdict find_verdict(const struct launch *launch)
{
    char found[MAX_FOUND_PATH];
    bool searches = launch->launcher == BY_EXECVPE || launch->launcher == BY_SPAWNP ||
                    launch->launcher == BY_PIDFD_SPAWNP;
    if (searches &&
        !executable_search(launch->path, environment_get(launch->libc.environment, "PATH"), found,
                           sizeof found))
        return EXEC_MISSING;
    return executable_inspect(launch->folder, searches ? found : launch->path,
                              connection.injection.agent_path);
}

struct inspection {
    const struct launch *launch;
    enum exec_verdict verdict;
};

static void inspect_aside(void *argument)
{
    struct inspection *inspection = argument;
    inspection->verdict = find_verdict(inspection->launch);
}

static enum exec_verdict inspect(const struct launch *launch)
{
    struct inspection inspection = {.launch = launch};
    side_stack_run(inspect_aside, &inspection);
    return inspection.verdict;
}

static void send_exec(struct thread *thread, const struct launch *launch, uint32_t pid,
                      enum exec_verdict verdict)
{
    struct wire_exec *metadata = &thread->metadata.exec;
    metadata->pid = pid;
    metadata->verdict = verdict;
    bool has_name = !*launch->path && launch->arguments && launch->arguments[0];
    send_metadata(thread, launch->launcher >= BY_SPAWN ? WIRE_SPAWNED : WIRE_EXEC,
                  TEXT_COPY(metadata->path, has_name ? launch->arguments[0] : launch->path));
}

/* Returns the lock, now held, that the kernel marks if the exec succeeds. */
static pthread_mutex_t *announce_own_exec(struct thread *thread, const struct launch *launch,
                                          enum exec_verdict verdict)
{
    image_end_prepare(thread);
    send_exec(thread, launch, process.identity.pid, verdict);
    image_end_wait(thread);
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
    if (thread)
        report_event(CALLER(), WIRE_EXEC_FAILED, pid);
    return result;
}

/* Negative if it cannot be found out. */
static pid_t child_pid(const struct launch *launch)
{
    if (launch->launcher < BY_PIDFD_SPAWN)
        return launch->child;
    int saved_errno = errno;
    pid_t pid = pidfd.getpid ? pidfd.getpid(launch->child) : -1;
    errno = saved_errno;
    return pid;
}

static int spawn_and_report(struct launch *launch, enum exec_verdict verdict)
{
    int error = run_rewritten(launch, exec_tolerates_agent(verdict));
    pid_t child = error ? -1 : child_pid(launch);
    struct thread *thread = child > 0 ? thread_enter(CALLER()) : NULL;
    if (thread) {
        send_exec(thread, launch, (uint32_t)child, verdict);
        thread_leave(thread);
    }
    return error;
}

static int exec_watched_by_host(struct launch *launch)
{
    agent_host.before_exec();
    int result = run(launch, launch->environment);
    agent_host.after_failed_exec();
    return result;
}

int launch_run(struct launch *launch)
{
    agent_ensure_started();
    bool is_spawn = launch->launcher >= BY_SPAWN;
    if (!is_spawn && launch->path && agent_host.watches_exec && agent_host.watches_exec() &&
        inspect(launch) != EXEC_MISSING)
        return exec_watched_by_host(launch);
    if (!connection.injection.agent_path || !launch->path)
        return run(launch, launch->environment);
    if (!thread_wants_children() &&
        (is_spawn || !image_end_is_own_process() || wire_recorder_is_gone(connection.control)))
        return run_rewritten(launch, false);

    enum exec_verdict verdict =
        is_for_another_recording(launch->environment) ? EXEC_OTHER_RECORDING : inspect(launch);
    if (is_spawn)
        return spawn_and_report(launch, verdict);
    /* Shells try every folder of PATH in turn. */
    return verdict == EXEC_MISSING ? run_rewritten(launch, true) : exec_and_report(launch, verdict);
}

int exec_with(struct launching_libc own, enum launcher launcher, const char *path,
              char *const *arguments, char *const *environment)
{
    return launch_run(&(struct launch){own, launcher, AT_FDCWD, .path = path,
                                       .arguments = arguments, .environment = environment});
}

static int exec_by(enum launcher launcher, const char *path, char *const *arguments,
                   char *const *environment)
{
    return exec_with(first_libc(), launcher, path, arguments, environment);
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
    return launch_run(&(struct launch){first_libc(), BY_EXECVEAT, folder, flags, path, arguments,
                                       .environment = environment});
}

EXPORT int fexecve(int file, char *const arguments[], char *const environment[])
{
    return launch_run(&(struct launch){first_libc(), BY_FEXECVE, file, 0, "", arguments,
                                       .environment = environment});
}

int exec_listed(struct launching_libc own, enum launcher launcher, const char *path,
                const char *first, va_list rest, bool has_environment)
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
    return exec_with(own, launcher, path, arguments,
                     has_environment ? va_arg(rest, char **) : own.environment);
}

// clang-format off
EXPORT DEFINE_EXEC_LISTED(execl(LISTED), first_libc(), BY_EXECVE, false)
EXPORT DEFINE_EXEC_LISTED(execlp(LISTED), first_libc(), BY_EXECVPE, false)
EXPORT DEFINE_EXEC_LISTED(execle(LISTED), first_libc(), BY_EXECVE, true)
EXPORT DEFINE_SPAWN(posix_spawn(SPAWNING), first_libc(), BY_SPAWN)
EXPORT DEFINE_SPAWN(posix_spawnp(SPAWNING), first_libc(), BY_SPAWNP)
static DEFINE_SPAWN(pidfd_spawn_hook(SPAWNING), first_libc(), BY_PIDFD_SPAWN)
static DEFINE_SPAWN(pidfd_spawnp_hook(SPAWNING), first_libc(), BY_PIDFD_SPAWNP)

void exec_hooks_list(struct redirection rows[PIDFD_SPAWN_HOOKS])
// clang-format on
{
    pidfd.spawn = loaded_function_address(libc_module, "pidfd_spawn");
    pidfd.spawnp = loaded_function_address(libc_module, "pidfd_spawnp");
    pidfd.getpid = loaded_function_address(libc_module, "pidfd_getpid");
    rows[0] = (struct redirection){"pidfd_spawn", pidfd_spawn_hook, pidfd.spawn};
    rows[1] = (struct redirection){"pidfd_spawnp", pidfd_spawnp_hook, pidfd.spawnp};
}

long exec_by_syscall(long number, long a, long b, long c, long d, long e)
{
    if (next_is_caller(next.execve, RETURN_ADDRESS()))
        return libc.syscall(number, a, b, c, d, e);
    if (number == SYS_execve)
        return exec_by(BY_SYS_EXECVE, (const char *)a, (char *const *)b, (char *const *)c);
    return launch_run(&(struct launch){first_libc(), BY_SYS_EXECVEAT, (int)a, (int)e,
                                       (const char *)b, (char *const *)c,
                                       .environment = (char *const *)d});
}
