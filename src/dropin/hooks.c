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

static bool install(enum hook_set set)
{
    if (set == HOOKS_SIGNALS) {
        sample_prepare();
        if (allocator.is_ahead) /* the hook on free notices unloads */
            hooks_install(HOOKS_HEAP);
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

static bool was_tried[HOOK_SETS], succeeded[HOOK_SETS];

/* No module can leave the list while the loader calls this. */
static int install_with_lock(struct dl_phdr_info *first, size_t size, void *set)
{
    (void)first;
    (void)size;
    succeeded[*(enum hook_set *)set] = install(*(enum hook_set *)set);
    return true;
}

bool hooks_install(enum hook_set set)
{
    if (!was_tried[set]) {
        was_tried[set] = true;
        if (set == HOOKS_PROCESS)
            thread_prepare();
        dl_iterate_phdr(install_with_lock, &set);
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
