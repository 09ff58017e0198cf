#include "dropin/hooks.h"

#include "agent/allocator.h"
#include "agent/late.h"
#include "agent/loaded.h"
#include "agent/next.h"
#include "agent/redirect.h"
#include "agent/sample.h"
#include "agent/sandbox_hooks.h"
#include "agent/signal_hooks.h"
#include "agent/thread.h"

#include <fcntl.h>
#include <sys/stat.h>

/* A library that came by dlopen, or as another's dependency, is searched after libc. So its exports
 * catch nothing, and libc's functions have to be pointed at them. */
static void redirect_exports(void)
{
#define NAME_OF(name) #name,
    static const char *const names[] = {
        NEXT_FUNCTIONS(NAME_OF) "mmap64", "_Exit", "execv", "execvp", "execl", "execlp", "execle"};
    struct redirection hooks[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        hooks[i] = (struct redirection){names[i], loaded_function_address(agent_module, names[i]),
                                        loaded_function_address(libc_module, names[i])};
    redirect_symbols(libc_module, hooks, COUNT_OF(hooks));
    redirect_slots(hooks, COUNT_OF(hooks));
}

static bool follows_libc(void)
{
    const struct link_map *module = libc_module;
    while (module && module != agent_module)
        module = module->l_next;
    return module;
}

static bool was_tried[HOOK_SETS], succeeded[HOOK_SETS];

static void install_once(enum hook_set set);

static bool install(enum hook_set set)
{
    if (set == HOOKS_SIGNALS) {
        sample_prepare();
        if (allocator.is_ahead) /* the hook on free notices unloads */
            install_once(HOOKS_HEAP);
        return signal_hook();
    }
    if (set == HOOKS_HEAP) {
        allocator_hook();
    } else {
        sandbox_hook();
        if (follows_libc())
            redirect_exports();
    }
    return true;
}

static void install_once(enum hook_set set)
{
    if (!was_tried[set])
        succeeded[set] = install(set);
    was_tried[set] = true;
}

/* Every wait here has an end: what it waits for may be waiting for the caller. */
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
    enum hook_set set;
    bool is_last;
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
    const struct attempt *attempt = argument;
    if (attempt->is_last || !is_loading())
        install_once(attempt->set);
    return true;
}

static bool is_only_thread(void)
{
    struct stat tasks = {0};
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0);
    return tasks.st_nlink == 2 + 1;
}

bool hooks_install(enum hook_set set)
{
    hooks_prepare();
    /* In a forked child, the lock may be held by a thread that has not come along. */
    if (!was_tried[set] && is_only_thread())
        install_once(set);
    for (int i = 0; !was_tried[set]; i++) {
        is_installing = true;
        struct attempt attempt = {set, i == PAUSES};
        if (attempt.is_last || !forks_under_way)
            dl_iterate_phdr(make_attempt, &attempt);
        is_installing = false;
        if (!was_tried[set])
            futex_wait(&is_installing, false, PAUSE_NS);
    }
    return succeeded[set];
}

enum { PAGE_BYTES = 4096 };

/* glibc puts a thread's descriptor in the last page of its stack, and keeps that block's start and
 * size side by side in it. pthread_getattr_np would allocate. */
struct range late_own_stack(void)
{
    const uintptr_t *descriptor = __builtin_thread_pointer();
    uintptr_t top = (uintptr_t)descriptor, end = (top | (PAGE_BYTES - 1)) + 1;
    for (const uintptr_t *word = descriptor; (uintptr_t)(word + 2) <= end; word++)
        if (word[0] && word[0] < top && word[0] % PAGE_BYTES == 0 && word[1] == end - word[0])
            return (struct range){word[0], top - word[0]};
    return SYSTEM_CALL(SYS_gettid) == process.identity.pid ? agent_main_stack() : (struct range){0};
}
