#include "naming/globals.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/elf/file_guard.h"
#include "symbol/variables/data_file.h"
#include "symbol/variables/field_path.h"

#include <inttypes.h>

struct namer {
    struct profile *profile;
    const char *module; /* the last part of its path */
    struct data_file *file;
    struct map names; /* that were given */
};

/* Holders and locks have only the last part of a module's path. */
static bool has_namesake(const struct profile *profile, const struct profile_module *module)
{
    const char *name = basename(profile_text(profile, module->path));
    VEC_EACH (other, profile->modules)
        if (other->build_id != module->build_id &&
            strcmp(basename(profile_text(profile, other->path)), name) == 0)
            return true;
    return false;
}

/* If the text is `prefix` and an address, finds the variable there. */
static bool find_variable(const struct namer *namer, string_id id, const char *prefix,
                          struct variable *variable, uint64_t *offset)
{
    const char *text = profile_text(namer->profile, id);
    if (!text_starts_with(text, prefix) || !text_starts_with(text + strlen(prefix), "+0x"))
        return false;
    uint64_t address = strtoull(text + strlen(prefix), NULL, 16);
    return data_file_variable(namer->file, &(struct machine_state){0}, address, variable) &&
           variable_find_offset(variable, address, offset) && !data_file_changed(namer->file);
}

/* `path` is within the variable, and is freed. If it is NULL, the offset takes its place. */
static string_id add_name(struct namer *namer, const struct variable *variable, char *path,
                          uint64_t offset)
{
    char *name = path || !offset ? xasprintf("%s%s", variable->name, path ? path : "")
                                 : xasprintf("%s+0x%" PRIx64, variable->name, offset);
    string_id id = string_table_add(&namer->profile->strings, name);
    map_put(&namer->names, id, true);
    free(name);
    free(path);
    return id;
}

static void name_holders(struct namer *namer)
{
    struct profile *profile = namer->profile;
    char *area = xasprintf(HOLDER_DATA_OF, namer->module);
    VEC_EACH (holder, profile->holders) {
        struct variable variable;
        uint64_t offset;
        if (holder->parent == PROFILE_NONE ||
            strcmp(profile_text(profile, profile->holders.items[holder->parent].name), area) != 0 ||
            !find_variable(namer, holder->name, "", &variable, &offset))
            continue;
        holder->name = add_name(namer, &variable, NULL, offset);
        holder->file = string_table_add(&profile->strings, variable.line ? variable.file : "");
        holder->line = variable.line;
    }
    free(area);
}

static void name_locks(struct namer *namer)
{
    VEC_EACH (wait, namer->profile->waits) {
        struct variable variable;
        uint64_t offset;
        if (find_variable(namer, wait->lock, namer->module, &variable, &offset))
            wait->lock =
                add_name(namer, &variable,
                         variable.type ? field_path_of_lock(variable.type, offset) : NULL, offset);
    }
}

size_t globals_name(struct profile *profile, uint32_t index, const char *path)
{
    const struct profile_module *module = &profile->modules.items[index];
    if ((!profile->holders.count && !profile->waits.count) || has_namesake(profile, module))
        return 0;
    struct type_store types = {0};
    struct namer namer = {profile, .module = basename(profile_text(profile, module->path))};
    file_guard_enter();
    namer.file =
        data_file_open(&types, path, profile_text(profile, module->build_id), namer.module);
    if (namer.file) {
        name_holders(&namer);
        name_locks(&namer);
    }
    data_file_close(namer.file);
    type_store_free(&types);
    file_guard_leave();
    size_t count = namer.names.count;
    map_free(&namer.names);
    return count;
}
