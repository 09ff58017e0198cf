#include "agent/allocator.h"
#include "agent/api.h"
#include "agent/connection.h"
#include "agent/heap_hooks.h"
#include "agent/introduction.h"
#include "agent/late.h"
#include "agent/modules.h"
#include "agent/next.h"
#include "agent/sampled_heap.h"
#include "agent/sandbox_hooks.h"

#include <sys/resource.h>

/* The kernel keeps other mappings at least 128 MiB below the top of the main stack. */
enum { MAX_MAIN_STACK = 100 << 20 };

/* Points at argc, followed by the arguments and the environment. `environ` is not set yet. */
extern void *__libc_stack_end;

bool agent_started;

struct range agent_main_stack(void)
{
    struct rlimit limit = {0};
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    size_t size = limit.rlim_cur < MAX_MAIN_STACK ? limit.rlim_cur : MAX_MAIN_STACK;
    return (struct range){(uintptr_t)__libc_stack_end + 16 - size, size};
}

void agent_start(void)
{
    agent_started = true;
    next_resolve();
    allocator_find();
    modules_start();

    const long *argument_count = __libc_stack_end;
    char *const *arguments = (char *const *)(argument_count + 1);
    process_prepare(arguments);
    if (JOINS_LATE || !process_start(arguments + *argument_count + 1))
        return;
    process.records_heap = connection.control->records_heap && sampled_heap_start();
    if (process.records_heap)
        allocator_hook();
    if (process.records_heap && !sampled_heap.blocks && allocator_is_glibc())
        heap_hooks_go_direct();
    sandbox_hook();
    api_hook();
    introduction_prepare();
    thread_prepare();
    thread_start_main(CALLER(), agent_main_stack());
    timer_start_process();
}

__attribute__((constructor)) static void construct(void)
{
    agent_ensure_started();
}

/* AddressSanitizer ends a program in which it is not the first library, unless told not to. */
EXPORT const char *__asan_default_options(void);
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
