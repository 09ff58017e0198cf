#include "query/select/wait_sites.h"

#include "query/code/name_list.h"

#include <string.h>

enum { MAX_FOLDED = 256 };

#define RUNTIME_MODULES \
    "libc.so* libpthread*.so* ld-*.so* libstdc++.so* libc++.so* libgcc_s.so* [[]*"

/* What a static program has of libc, and other libraries' thin layers over it. */
#define RUNTIME_FUNCTIONS                                                                     \
    "__* _IO_* pthread_* sem_*wait mtx_* cnd_* thrd_* futex_* lll_* syscall sleep usleep "    \
    "nanosleep "                                                                              \
    "clock_nanosleep pause read write poll select epoll_wait accept recv wait wait4 waitpid " \
    "fsync "                                                                                  \
    "flockfile parking_lot*::* <parking_lot*::* lock_api::* <lock_api::* boost::mutex::* "    \
    "boost::unique_lock<* boost::lock_guard<* runtime.* runtime/* syscall.* internal/*"

static bool is_in_runtime(const struct profile *profile, struct call call)
{
    uint32_t module = stack_location(profile, call.stack)->module;
    if (module == PROFILE_NONE)
        return *call_name(profile, call) == '[';
    return is_listed(RUNTIME_MODULES,
                     basename(profile_text(profile, profile->modules.items[module].path)));
}

static bool is_in_library(const struct query *query, struct call call)
{
    const char *name = call_name(query->profile, call);
    /* gfortran's names for the functions of a module begin like libc's own. */
    return query->standard[query->profile->frames.items[call.frame].function] ||
           (is_listed(RUNTIME_FUNCTIONS, name) && !strstr(name, "_MOD_"));
}

/* Without debug information, a thread's whole function may be inlined into the library's. */
struct call wait_site(const struct query *query, uint32_t stack)
{
    const struct profile *profile = query->profile;
    struct call leaf = innermost_call(profile, stack), in_program = {0}, call = leaf;
    for (int i = 0; call.stack && i < MAX_FOLDED; i++, call = caller_of(profile, call)) {
        if (is_in_runtime(profile, call))
            continue;
        if (!is_in_library(query, call))
            return call;
        in_program = in_program.stack ? in_program : call;
    }
    return in_program.stack ? in_program : leaf;
}
