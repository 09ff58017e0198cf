#include "agent/loader/new_modules.h"

#include "wire/system.h"

#include <pthread.h>

enum { MAX_NAMESPACES = 16 }; /* glibc's limit */

/* Modules join a list at its end. */
static _Atomic(const struct link_map *) last_visited[MAX_NAMESPACES];

void new_modules_visit(void (*visit)(const struct link_map *))
{
    const struct r_debug *space = loaded_first_namespace();
    for (size_t i = 0; space && i < MAX_NAMESPACES; i++, space = loaded_next_namespace(space)) {
        const struct link_map *last = last_visited[i];
        for (const struct link_map *module = last ? last->l_next : space->r_map; module;
             module = module->l_next) {
            last_visited[i] = module;
            visit(module);
        }
    }
}

/* The loader's locks are recursive mutexes somewhere in its global state. While it maps and
 * relocates modules it holds two of them, and for anything else one at a time. */
static bool holds_loading_locks(void)
{
    const struct link_map *loader = loaded_module_at(_r_debug.r_brk);
    const Elf64_Sym *state = loaded_symbol(loader, "_rtld_global");
    if (!state)
        return false;
    int tid = (int)SYSTEM_CALL(SYS_gettid), held = 0;
    for (size_t at = 0; at + sizeof(pthread_mutex_t) <= state->st_size; at += sizeof(void *)) {
        const volatile pthread_mutex_t *lock = (void *)(loader->l_addr + state->st_value + at);
        held += lock->__data.__owner == tid && lock->__data.__count &&
                lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP;
    }
    return held >= 2;
}

bool new_modules_are_being_loaded(void)
{
    const struct r_debug *space = loaded_first_namespace();
    while (space && space->r_state != RT_ADD)
        space = loaded_next_namespace(space);
    return space && holds_loading_locks();
}

void new_modules_notice_free(const void *block)
{
    for (size_t i = 0; block && i < MAX_NAMESPACES; i++)
        if (last_visited[i] == block)
            last_visited[i] = ((const struct link_map *)block)->l_prev;
}
