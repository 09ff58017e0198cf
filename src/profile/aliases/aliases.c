#include "profile/aliases/aliases.h"

#include "base/memory.h"
#include "base/text.h"

#define SEVERAL_NAMES UINT32_MAX

/* Whether its first argument has its name too. That of a script does not: its module is the
 * interpreter. */
static bool was_run_by_name(const struct profile *profile, const struct profile_process *process)
{
    const char *command = profile_text(profile, process->command);
    char *first = check_allocation(strndup(command, strcspn(command, " ")));
    bool is_same = *first && strcmp(basename(first), profile_text(profile, process->name)) == 0;
    free(first);
    return is_same;
}

/* By process, the module in which its main thread's stacks begin; or PROFILE_NONE. */
static uint32_t *find_programs(const struct profile *profile)
{
    bool *is_program = xcalloc(profile->modules.count, sizeof *is_program);
    for (size_t i = 0; i < profile->modules.count; i++) {
        const char *path = profile_text(profile, profile->modules.items[i].path);
        is_program[i] = *path == '/' && !strstr(basename(path), ".so");
    }
    uint32_t *roots = xcalloc(profile->stacks.count, sizeof *roots);
    roots[0] = PROFILE_NONE;
    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        roots[i] =
            stack.parent ? roots[stack.parent] : profile->locations.items[stack.location].module;
    }
    uint32_t *programs = xcalloc(profile->processes.count, sizeof *programs);
    memset(programs, 0xff, profile->processes.count * sizeof *programs);
    VEC_EACH (row, profile->rows)
        if (roots[row->stack] != PROFILE_NONE && is_program[roots[row->stack]])
            programs[profile->threads.items[row->thread].process] = roots[row->stack];
    free(roots);
    free(is_program);
    return programs;
}

/* A program that was run under several names, as BusyBox is, keeps its own. */
static bool alias_modules(struct profile *profile)
{
    uint32_t *programs = find_programs(profile);
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (programs[i] == PROFILE_NONE || !was_run_by_name(profile, process))
            continue;
        string_id *alias = &profile->modules.items[programs[i]].alias;
        *alias = !*alias || *alias == process->name ? process->name : SEVERAL_NAMES;
    }
    free(programs);
    bool any = false;
    VEC_EACH (module, profile->modules) {
        if (module->alias == SEVERAL_NAMES || strcmp(basename(profile_text(profile, module->path)),
                                                     profile_text(profile, module->alias)) == 0)
            module->alias = 0;
        any |= module->alias != 0;
    }
    return any;
}

static void alias_nameless_functions(struct profile *profile)
{
    VEC_EACH (location, profile->locations) {
        if (location->module == PROFILE_NONE || !profile->modules.items[location->module].alias)
            continue;
        const struct profile_module *module = &profile->modules.items[location->module];
        struct profile_function *function =
            &profile->functions.items[profile->frames.items[location->first_frame].function];
        const char *name = profile_text(profile, function->name);
        const char *file = basename(profile_text(profile, module->path));
        if (function->alias || !text_starts_with(name, file) ||
            !text_starts_with(name + strlen(file), "+0x"))
            continue;
        char *alias = xasprintf("%s%s", profile_text(profile, module->alias), name + strlen(file));
        function->alias = string_table_add(&profile->strings, alias);
        free(alias);
    }
}

void profile_find_aliases(struct profile *profile)
{
    if (profile->imported) /* its commands are not known */
        return;
    profile_label_processes(profile);
    if (alias_modules(profile))
        alias_nameless_functions(profile);
}

void profile_use_function_aliases(struct profile *profile)
{
    VEC_EACH (function, profile->functions) {
        if (!function->alias)
            continue;
        string_id name = function->name;
        function->name = function->alias;
        function->alias = name;
    }
}
