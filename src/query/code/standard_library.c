#include "query/code/standard_library.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool is_standard_crate(const char *name, size_t length)
{
    static const char *const crates[] = {"std", "core", "alloc", "hashbrown", "__rustc"};
    for (size_t i = 0; i < COUNT_OF(crates); i++)
        if (strlen(crates[i]) == length && strncmp(name, crates[i], length) == 0)
            return true;
    return false;
}

const char *rust_bare_type(const char *type)
{
    static const char *const marks[] = {"<", "&", "*", "[", "(", "mut ", "const ", "dyn "};
    for (size_t i = 0; i < COUNT_OF(marks);) {
        bool is_next = text_starts_with(type, marks[i]);
        type += is_next ? strlen(marks[i]) : 0;
        i = is_next ? 0 : i + 1;
    }
    return type;
}

/* Whether the type or trait there is a standard crate's or, like `&[T]` or `u8`, nobody's. */
static bool is_standard_type(const char *type)
{
    type = rust_bare_type(type);
    size_t length = strspn(type, NAME_LETTERS);
    return !text_starts_with(type + length, "::") || is_standard_crate(type, length);
}

const char *rust_trait_in(const char *name)
{
    int depth = 1;
    for (const char *at = name + 1; *at && depth; at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (depth == 1 && text_starts_with(at, " as "))
            return at + strlen(" as ");
    }
    return NULL;
}

static bool is_standard_cxx_name(const char *name)
{
    return text_starts_with(name, "std::") || text_starts_with(name, "__gnu_cxx::");
}

bool is_standard_name(const char *name)
{
    if (*name == '<') {
        const char *trait = rust_trait_in(name);
        return strstr(name, ">::") && is_standard_type(name) && (!trait || is_standard_type(trait));
    }
    size_t length = strcspn(name, ":<");
    return is_standard_cxx_name(name) || (name[length] == ':' && is_standard_crate(name, length));
}

/* Rust's v0 mangling starts with the crate that defines the function, whatever types it is made
 * for. Only the default methods of traits start with their type: then, and on damage, NULL. */
static const char *defining_crate(const char *symbol, size_t *length)
{
    const char *at = symbol + strlen("_R");
    for (char tag = 0; tag != 'C';) {
        tag = *at++;
        if (!tag || !strchr("NIMXC", tag) || (tag == 'N' && !*at++))
            return NULL;
        if (tag != 'N' && tag != 'I' && *at == 's') { /* a disambiguator, in base 62 */
            if (!(at = strchr(at, '_')))
                return NULL;
            at++;
        }
    }
    char *name;
    *length = strtoul(at, &name, 10);
    return isdigit((unsigned char)*at) ? name + (*name == '_') : NULL;
}

/* Rust's older mangling is that of C++, with a hash at the end. */
static bool is_legacy_rust(const char *symbol)
{
    for (const char *hash = symbol; (hash = strstr(hash, "17h")); hash++)
        if (strspn(hash + 3, "0123456789abcdef") == 16 && hash[3 + 16] == 'E')
            return true;
    return false;
}

bool is_rust_symbol(const char *symbol)
{
    return text_starts_with(symbol, "_R") || is_legacy_rust(symbol);
}

bool is_standard_source(const char *path)
{
    static const char *const folders[] = {
        "/include/c++/",     "libstdc++-v3/",      "/libcxx/include/", "/libcxx/src/",
        "library/core/src/", "library/alloc/src/", "library/std/src/", "/rust/deps/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strstr(path, folders[i]))
            return true;
    return false;
}

static bool is_standard_module(const char *path)
{
    const char *name = basename(path);
    return text_starts_with(name, "libstdc++.so") || text_starts_with(name, "libc++.so") ||
           text_starts_with(name, "libc++abi.so");
}

enum home { HOME_STANDARD = 1, HOME_OTHER = 2 };

/* By function, the homes of its frames. A function of the program can have a line of a standard
 * header, so a single one proves nothing. */
static uint8_t *find_homes(const struct profile *profile)
{
    uint8_t *homes = xcalloc(profile->functions.count, sizeof *homes);
    struct map homes_by_file = {0};
    VEC_EACH (location, profile->locations) {
        bool is_in_library = location->module != PROFILE_NONE &&
                             is_standard_module(profile_text(
                                 profile, profile->modules.items[location->module].path));
        for (uint32_t i = 0; i < location->frame_count; i++) {
            const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
            uint64_t home = map_get(&homes_by_file, frame->file);
            if (!home && frame->file) {
                home = is_standard_source(profile_text(profile, frame->file)) ? HOME_STANDARD
                                                                              : HOME_OTHER;
                map_put(&homes_by_file, frame->file, home);
            }
            homes[frame->function] |= is_in_library ? HOME_STANDARD : (uint8_t)home;
        }
    }
    map_free(&homes_by_file);
    return homes;
}

static bool is_standard_function(const char *name, const char *symbol, uint8_t homes)
{
    size_t length;
    if (text_starts_with(symbol, "_R")) {
        const char *crate = defining_crate(symbol, &length), *trait = rust_trait_in(name);
        if (crate)
            return is_standard_crate(crate, length);
        return trait ? is_standard_type(trait) : is_standard_name(name);
    }
    /* Rust's macros give lines of the library to the functions that use them. */
    if (is_legacy_rust(symbol))
        return is_standard_name(name);
    /* In C++, `core` and `alloc` are anyone's namespaces. */
    return homes == HOME_STANDARD ||
           (text_starts_with(symbol, "_Z") ? is_standard_cxx_name(name) : is_standard_name(name));
}

bool *find_standard_functions(const struct profile *profile)
{
    bool *standard = xcalloc(profile->functions.count, sizeof *standard);
    uint8_t *homes = find_homes(profile);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        const char *name = profile_text(profile, function->name);
        standard[i] =
            *name && *name != '[' &&
            is_standard_function(name, profile_text(profile, function->linkage_name), homes[i]);
    }
    free(homes);
    return standard;
}
