#include "naming/callees.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/elf/file_guard.h"
#include "symbol/elf/plt.h"

static const struct profile_location *location_of(const struct profile *profile, uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}

static bool is_in_libc(const struct profile *profile, uint32_t stack)
{
    uint32_t module = stack ? location_of(profile, stack)->module : PROFILE_NONE;
    return module != PROFILE_NONE &&
           text_starts_with(basename(profile_text(profile, profile->modules.items[module].path)),
                            "libc.so");
}

static const char *linkage_name_of(const struct profile *profile, uint32_t stack)
{
    uint32_t function = profile->frames.items[location_of(profile, stack)->first_frame].function;
    return profile_text(profile, profile->functions.items[function].linkage_name);
}

/* For a block that libc has allocated, the location whose callee says more than the stack does; or
 * PROFILE_NONE. That is the one which called a nameless function of libc. Under getaddrinfo it is
 * the innermost, since only the cache of network interfaces comes from realloc. */
static uint32_t find_caller(const struct profile *profile, uint32_t stack)
{
    if (!is_in_libc(profile, stack))
        return PROFILE_NONE;
    uint32_t innermost = profile->stacks.items[stack].location;
    bool is_innermost_named = *linkage_name_of(profile, stack);
    while (is_in_libc(profile, profile->stacks.items[stack].parent))
        stack = profile->stacks.items[stack].parent;
    const char *name = linkage_name_of(profile, stack);
    if (!is_innermost_named && strcmp(name, "getaddrinfo") == 0)
        return innermost;
    uint32_t caller = profile->stacks.items[stack].parent;
    return caller && !*name && location_of(profile, caller)->module != PROFILE_NONE
               ? profile->stacks.items[caller].location
               : PROFILE_NONE;
}

static void name_callee(struct profile *profile, struct profile_location *location)
{
    const struct profile_module *module = &profile->modules.items[location->module];
    struct error ignored = {0};
    file_guard_enter();
    struct elf_image *image =
        elf_image_open(profile_text(profile, module->path), ELF_MAP, &ignored);
    if (image) {
        bool is_same = strcmp(image->build_id, profile_text(profile, module->build_id)) == 0;
        const char *name = is_same ? plt_find_callee(image, location->address) : NULL;
        location->callee = string_table_add(&profile->strings, name ? name : "");
        elf_image_close(image);
    }
    file_guard_leave();
}

void callees_add(struct profile *profile)
{
    enum { MAX_CALLERS = 256 };
    const struct profile_column *live = profile_find_column(profile, METRIC_LIVE);
    const struct profile_column *leaked = profile_find_column(profile, METRIC_LEAKED);
    struct map callers = {0};
    for (size_t row = 0; row < profile->rows.count && callers.count < MAX_CALLERS; row++) {
        uint32_t caller = column_value(live, row) || column_value(leaked, row)
                              ? find_caller(profile, profile->rows.items[row].stack)
                              : PROFILE_NONE;
        if (caller != PROFILE_NONE)
            map_put(&callers, caller, true);
    }
    MAP_EACH (entry, callers)
        name_callee(profile, &profile->locations.items[entry->key]);
    map_free(&callers);
}

void callees_drop_needless(struct profile *profile)
{
    bool *is_needed = xcalloc(profile->locations.count, sizeof *is_needed);
    VEC_EACH (row, profile->rows) {
        uint32_t caller = find_caller(profile, row->stack);
        if (caller != PROFILE_NONE)
            is_needed[caller] = true;
    }
    for (size_t i = 0; i < profile->locations.count; i++)
        if (!is_needed[i])
            profile->locations.items[i].callee = 0;
    free(is_needed);
}
