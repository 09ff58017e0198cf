/* Sends calls to hooks that the agent does not export.
 *
 * Exporting mallocx or operator new would change programs that probe for the one or bring their
 * own of the other. Instead, where such a function exists, its symbol is pointed at the hook, which
 * catches all later binding (RTLD_DEEPBIND and dlsym too), and the slots already bound to it are
 * rewritten. Call these only through agent/hooks.h, which keeps the loader's list still. */
#pragma once

#include "agent/common/agent.h"
#include "wire/patch/plan.h"

#include <link.h>

struct redirection {
    const char *name;
    void *hook;
    void *real; /* NULL: the function does not exist here */
};

/* Points each of the table's names that `module` defines at the first hook whose `real` is that
 * definition. False if memory could not be made writable. */
bool redirect_symbols(const struct link_map *module, const struct redirection *table, size_t count);

/* Between these two, libc's symbols stay writable, which spares a process that is starting about
 * ten calls of mprotect. None of the program's code may run meanwhile. */
void redirect_begin_many(void);
void redirect_end_many(void);

/* As redirect_symbols, for the bound slots of every module but the agent. */
bool redirect_slots(const struct redirection *table, size_t count);

/* Both of those, for functions of libc. */
bool redirect_libc(const struct redirection *table, size_t count);

/* Makes a module that is not relocated yet bind the table's names to their hooks, wherever it would
 * have looked for them. `real` is not used. */
bool redirect_imports(const struct link_map *module, const struct redirection *table, size_t count);

/* As redirect_slots, for the loader's pointers to the allocator, which no relocation names. */
bool redirect_loader(const struct redirection *table, size_t count);

/* Writes jumps into a module's code, which no other thread may be able to run. */
bool redirect_code(const struct link_map *module, const struct pending_jumps *jumps);
