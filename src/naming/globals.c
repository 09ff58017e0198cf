#include "naming/globals.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/elf/file_guard.h"
#include "symbol/variables/data_file.h"

#include <inttypes.h>

/* The holder above a module's globals has only the last part of its path. */
static bool has_namesake(const struct profile *profile, const struct profile_module *module)
{
    const char *name = basename(profile_text(profile, module->path));
    VEC_EACH (other, profile->modules)
        if (other->build_id != module->build_id &&
            strcmp(basename(profile_text(profile, other->path)), name) == 0)
            return true;
    return false;
}

static bool name_holder(struct profile *profile, struct profile_holder *holder,
                        struct data_file *file)
{
    uint64_t address = strtoull(profile_text(profile, holder->name), NULL, 16), offset;
    struct variable variable;
    if (!data_file_variable(file, &(struct machine_state){0}, address, &variable) ||
        !variable_find_offset(&variable, address, &offset) || data_file_changed(file))
        return false;
    char *name =
        offset ? xasprintf("%s+0x%" PRIx64, variable.name, offset) : xstrdup(variable.name);
    holder->name = string_table_add(&profile->strings, name);
    holder->file = string_table_add(&profile->strings, variable.line ? variable.file : "");
    holder->line = variable.line;
    free(name);
    return true;
}

size_t globals_name(struct profile *profile, uint32_t index, const char *path)
{
    const struct profile_module *module = &profile->modules.items[index];
    const char *name = basename(profile_text(profile, module->path));
    char *label = xasprintf(HOLDER_DATA_OF, name);
    string_id area = string_table_find(&profile->strings, label);
    free(label);
    if (!area || has_namesake(profile, module))
        return 0;

    struct type_store types = {0};
    struct map named = {0};
    file_guard_enter();
    struct data_file *file =
        data_file_open(&types, path, profile_text(profile, module->build_id), name);
    VEC_EACH (holder, profile->holders)
        if (file && holder->parent != PROFILE_NONE &&
            profile->holders.items[holder->parent].name == area &&
            text_starts_with(profile_text(profile, holder->name), "+0x") &&
            name_holder(profile, holder, file))
            map_put(&named, holder->name, true);
    data_file_close(file);
    type_store_free(&types);
    file_guard_leave();
    size_t count = named.count;
    map_free(&named);
    return count;
}
