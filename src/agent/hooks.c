#include "agent/hooks.h"

#include "agent/api.h"
#include "agent/core/connection.h"
#include "agent/core/thread.h"
#include "agent/counting/count_patches.h"
#include "agent/heap/allocator.h"
#include "agent/heap/heap_hooks.h"
#include "agent/heap/libraries.h"
#include "agent/linked/linked.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"
#include "agent/process/fork_hooks.h"
#include "agent/process/kill_hooks.h"
#include "agent/process/sandbox_hooks.h"
#include "agent/timer/sample.h"
#include "agent/timer/signal_hooks.h"

#include <fcntl.h>
#include <sys/stat.h>

static struct redirection from_libc_to_export(const char *name)
{
    return (struct redirection){name, loaded_function_address(agent_module, name),
                                loaded_function_address(libc_module, name)};
}

/* A library that came by dlopen, or as another's dependency, is searched after libc. So its exports
 * catch nothing, and libc's functions have to be pointed at them. */
static void redirect_exports(void)
{
#define NAME_OF(name) #name,
    static const char *const names[] = {
        NEXT_FUNCTIONS(NAME_OF) "mmap64", "_Exit", "execv", "execvp", "execl", "execlp", "execle"};
    struct redirection hooks[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        hooks[i] = from_libc_to_export(names[i]);
    redirect_libc(hooks, COUNT_OF(hooks));
}

/* A RTLD_DEEPBIND plugin, and dlsym on libc's handle, look in libc first. If a library in between
 * replaces one of these, it may reach libc by those ways itself, and would come round again. */
static void redirect_launchers(void)
{
    static const char *const names[] = {
        "execve",   "execv",   "execvp",      "execvpe",      "execl",  "execlp", "execle",
        "execveat", "fexecve", "posix_spawn", "posix_spawnp", "system", "popen"};
    struct redirection hooks[COUNT_OF(names)];
    for (const struct link_map *module = next_module; module != libc_module;
         module = module->l_next)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (loaded_function(module, names[i]))
                return;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        hooks[i] = from_libc_to_export(names[i]);
    redirect_symbols(libc_module, hooks, COUNT_OF(hooks));
}

static bool follows_libc(void)
{
    const struct link_map *module = libc_module;
    while (module && module != agent_module)
        module = module->l_next;
    return module;
}

static bool is_only_thread(void)
{
    struct stat tasks = {0};
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0);
    return tasks.st_nlink == 2 + 1;
}

/* A recorder that attaches has interrupted this very thread. */
static bool may_be_running(void)
{
    return process.identity.origin != WIRE_ORIGIN_EXEC &&
           (connection.control->writes_jumps || !is_only_thread());
}

static bool was_tried[HOOK_SETS], succeeded[HOOK_SETS];
static bool is_heap_withdrawn;

static void install_once(enum hook_set set)
{
    if (set == HOOKS_HEAP && is_heap_withdrawn) {
        allocator.is_unhooked |= !libraries_hook_slots(true);
        is_heap_withdrawn = false;
    }
    if (was_tried[set])
        return;
    succeeded[set] = true;
    if (set == HOOKS_SIGNALS) {
        sample_prepare();
        if (allocator.is_ahead) /* the hook on free notices unloads */
            install_once(HOOKS_HEAP);
        succeeded[set] = signal_hook();
    } else if (set == HOOKS_LINKED) {
        linked_follow_loaded(may_be_running());
    } else if (set == HOOKS_COUNTING) {
        install_once(HOOKS_HEAP); /* for its watch on the loader */
        count_patches_follow_loaded(may_be_running());
    } else if (set == HOOKS_HEAP) {
        allocator_hook();
    } else if (set == HOOKS_API) {
        api_hook();
    } else if (set == HOOKS_CLONE) {
        fork_hook_clone();
    } else {
        sandbox_hook();
        kill_hook();
        if (follows_libc())
            redirect_exports();
        else
            redirect_launchers();
    }
    was_tried[set] = true;
}

/* Every wait here has a time limit, since the other thread may be waiting for this one. */
enum { PAUSE_NS = 1000000, PAUSES = 3000 };

/* A child that was forked during an installation would find the loader's lock held for good. */
static _Atomic uint32_t is_installing, forks_under_way;

static void before_fork(void)
{
    forks_under_way++;
    for (int i = 0; i < PAUSES && is_installing; i++)
        futex_wait(&is_installing, true, PAUSE_NS);
}

static void after_fork_in_parent(void)
{
    forks_under_way--;
}

static void after_fork_in_child(void)
{
    forks_under_way = is_installing = 0;
    process_after_fork();
    thread_announce();
    heap_hooks_continue_in_child();
    if (process.heap_mode && !process.is_sandboxed)
        linked_continue_in_child();
    if (process.image->is_recording && !process.is_sandboxed)
        count_patches_continue_in_child();
}

void hooks_prepare(void)
{
    static _Atomic bool is_prepared;
    if (atomic_exchange(&is_prepared, true))
        return;
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    thread_prepare();
}

struct attempt {
    void (*change)(enum hook_set);
    enum hook_set set;
    bool is_last, is_done;
};

/* dlopen lists a module before it relocates it, but lets it be found by address only afterwards.
 * Until then it cannot be hooked. */
static bool is_loading(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module && (!module->l_ld || loaded_module_at((uintptr_t)module->l_ld)))
        module = module->l_next;
    return module;
}

/* No module can join or leave the list while the loader calls this. */
static int make_attempt(struct dl_phdr_info *first, size_t size, void *argument)
{
    (void)first;
    (void)size;
    struct attempt *attempt = argument;
    attempt->is_done = attempt->is_last || !is_loading();
    if (attempt->is_done)
        attempt->change(attempt->set);
    return true;
}

static void change_late(void (*change)(enum hook_set), enum hook_set set)
{
    /* In a forked child, the lock may be held by a thread that has not come along. */
    struct attempt attempt = {change, set, .is_done = is_only_thread()};
    if (attempt.is_done)
        change(set);
    for (int i = 0; !attempt.is_done; i++) {
        is_installing = true;
        attempt.is_last = i == PAUSES;
        if (attempt.is_last || !forks_under_way)
            iterate_modules(make_attempt, &attempt);
        is_installing = false;
        if (!attempt.is_done)
            futex_wait(&is_installing, false, PAUSE_NS);
    }
}

bool hooks_install(enum hook_set set, enum wire_origin origin)
{
    hooks_prepare();
    was_tried[HOOKS_LINKED] = was_tried[HOOKS_COUNTING] = false;
    if (origin == WIRE_ORIGIN_EXEC)
        install_once(set);
    else if (!was_tried[set] || (set == HOOKS_HEAP && is_heap_withdrawn))
        change_late(install_once, set);
    return succeeded[set];
}

static void withdraw(enum hook_set set)
{
    (void)set;
    libraries_hook_slots(false);
    is_heap_withdrawn = true;
}

void hooks_withdraw(void)
{
    /* Where the agent was preloaded, the loader has bound the calls to it. */
    if (was_tried[HOOKS_HEAP] && !is_heap_withdrawn && allocator.is_ahead)
        change_late(withdraw, HOOKS_HEAP);
}
