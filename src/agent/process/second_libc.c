#include "agent/process/second_libc.h"

#include "agent/heap/thunks.h"
#include "agent/loader/loaded.h"
#include "agent/process/exec_hooks.h"
#include "agent/process/shell_hooks.h"

enum { MAX_NAMESPACES = 16 }; /* glibc's limit */

static struct second_libc {
    const struct link_map *module;
    struct next_functions functions; /* only those that start programs */
    char ***environment;
} libcs[MAX_NAMESPACES];

static struct launching_libc libc_of(double thunk_bits)
{
    const struct second_libc *own = libcs;
    while (own->module != thunk_of(thunk_bits)->module)
        own++;
    return (struct launching_libc){&own->functions, *own->environment};
}

/* A thunk's address travels in the first register for a double, wherever that parameter stands. */

static int execve_hook(double bits, const char *path, char *const *arguments,
                       char *const *environment)
{
    return exec_with(libc_of(bits), BY_EXECVE, path, arguments, environment);
}

static int execvpe_hook(double bits, const char *name, char *const *arguments,
                        char *const *environment)
{
    return exec_with(libc_of(bits), BY_EXECVPE, name, arguments, environment);
}

static int execv_hook(double bits, const char *path, char *const *arguments)
{
    return execve_hook(bits, path, arguments, libc_of(bits).environment);
}

static int execvp_hook(double bits, const char *name, char *const *arguments)
{
    return execvpe_hook(bits, name, arguments, libc_of(bits).environment);
}

static int execveat_hook(double bits, int folder, const char *path, char *const *arguments,
                         char *const *environment, int flags)
{
    return launch_run(&(struct launch){libc_of(bits), BY_EXECVEAT, folder, flags, path, arguments,
                                       .environment = environment});
}

static int fexecve_hook(double bits, int file, char *const *arguments, char *const *environment)
{
    return launch_run(&(struct launch){libc_of(bits), BY_FEXECVE, file, 0, "", arguments,
                                       .environment = environment});
}

// clang-format off
static DEFINE_EXEC_LISTED(execl_hook(double bits, LISTED), libc_of(bits), BY_EXECVE, false)
static DEFINE_EXEC_LISTED(execlp_hook(double bits, LISTED), libc_of(bits), BY_EXECVPE, false)
static DEFINE_EXEC_LISTED(execle_hook(double bits, LISTED), libc_of(bits), BY_EXECVE, true)
static DEFINE_SPAWN(posix_spawn_hook(double bits, SPAWNING), libc_of(bits), BY_SPAWN)
static DEFINE_SPAWN(posix_spawnp_hook(double bits, SPAWNING), libc_of(bits), BY_SPAWNP)

static int system_hook(double bits, const char *command)
// clang-format on
{
    return shell_run(libc_of(bits), command);
}

static FILE *popen_hook(double bits, const char *command, const char *mode)
{
    return shell_open(libc_of(bits), command, mode);
}

/* The place of one that has been unloaded is free again. */
static struct second_libc *find_place(const struct link_map *module)
{
    for (size_t i = 0; i < MAX_NAMESPACES; i++)
        if (libcs[i].module == module)
            return &libcs[i];
    for (size_t i = 0; i < MAX_NAMESPACES; i++)
        if (!libcs[i].module ||
            loaded_module_at((uintptr_t)libcs[i].environment) != libcs[i].module)
            return &libcs[i];
    return NULL;
}

void second_libc_follow(const struct link_map *module)
{
    struct second_libc *own = find_place(module);
    char ***environment = loaded_symbol_address(module, "__environ");
    void *execve_now = loaded_function_address(module, "execve");
    if (!own || !environment || loaded_module_at((uintptr_t)execve_now) == agent_module)
        return;
#define FIND(name) loaded_function_address(module, #name)
#define KEEP(name) .name = FIND(name)
    *own = (struct second_libc){module,
                                {KEEP(execve), KEEP(execvpe), KEEP(execveat), KEEP(fexecve),
                                 KEEP(posix_spawn), KEEP(posix_spawnp), KEEP(system), KEEP(popen)},
                                environment};
#define ROW(name)                      \
    {                                  \
#name, name##_hook, FIND(name) \
    }
    struct redirection rows[] = {ROW(execve),   ROW(execvpe),     ROW(execv),        ROW(execvp),
                                 ROW(execveat), ROW(fexecve),     ROW(execl),        ROW(execlp),
                                 ROW(execle),   ROW(posix_spawn), ROW(posix_spawnp), ROW(system),
                                 ROW(popen)};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!rows[i].real || !(rows[i].hook = thunks_take(rows[i].hook, rows[i].real, module)))
            return;
    redirect_symbols(module, rows, COUNT_OF(rows));
}
