/* The functions that the agent forwards to, apart from the allocator's. */
#pragma once

#include "agent/common/agent.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>
#include <wordexp.h>

// clang-format off

/* What the program would have called without the agent. */
#define NEXT_FUNCTIONS(F) \
    F(mmap) F(munmap) F(mremap) F(mprotect) F(sbrk) F(brk) F(pthread_create) F(thrd_create) \
    F(execve) F(execvpe) F(execveat) F(fexecve) F(posix_spawn) F(posix_spawnp) F(system) \
    F(popen) F(_exit) F(_Fork) F(vfork) F(wordexp)

/* For the agent's own use, so from libc itself whatever else is preloaded. */
#define LIBC_FUNCTIONS(F) \
    F(clock_gettime) F(pthread_key_create) F(pthread_setspecific) F(pthread_attr_getstacksize) \
    F(pthread_mutexattr_init) F(pthread_mutexattr_setrobust) F(pthread_mutex_init) \
    F(pthread_mutex_lock) F(pthread_mutex_unlock) F(prctl) F(syscall) F(sigaction) \
    F(pthread_sigmask) F(confstr) F(sigaltstack) F(kill) F(killpg) \
    F(pthread_key_delete) F(mlockall) F(setrlimit) F(prlimit) F(dlopen) F(on_exit)

// clang-format on

#define DECLARE_POINTER(name) __typeof__(name) *name;

extern HIDDEN struct next_functions {
    NEXT_FUNCTIONS(DECLARE_POINTER)
} next;

extern HIDDEN struct libc_functions {
    LIBC_FUNCTIONS(DECLARE_POINTER)
} libc;

extern HIDDEN struct link_map *agent_module, *libc_module;

/* Where the search for those functions begins: after the agent, or at libc if that comes first. */
extern HIDDEN struct link_map *next_module;

/* The dl_iterate_phdr that the program itself calls. Only a late join needs it. */
extern HIDDEN __typeof__(dl_iterate_phdr) *iterate_modules;

void next_resolve(void);

/* Whether a call comes from the library that defines `function`, one of `next`, or straight from a
 * hook by way of that library's tail call. A hook has then seen the call already. */
bool next_is_caller(const void *function, uintptr_t return_address);
