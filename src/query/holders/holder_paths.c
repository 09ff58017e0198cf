#include "query/holders/holder_paths.h"

#include "base/memory.h"
#include "base/numbering.h"

#include <string.h>

enum { CROWD = 64 };

/* A holder's own holdings. */
struct own_blocks {
    size_t largest; /* SIZE_MAX if it has none */
    uint64_t count;
};

static const char *const kind_names[] = {
    [HOLDER_GLOBAL] = "global", [HOLDER_THREAD_LOCAL] = "thread-local",
    [HOLDER_LOCAL] = "local",   [HOLDER_AREA] = "area",
    [HOLDER_FIELD] = "field",   [HOLDER_OBJECTS] = "objects",
    [HOLDER_SHARED] = "shared", [HOLDER_LOST] = "lost",
    [HOLDER_REST] = "other",
};

static struct holder_path plain_path(const char *kind, const char *name)
{
    return (struct holder_path){
        .kind = kind, .name = name, .scope = "", .type = "", .element_type = "", .file = ""};
}

static void begin(struct holder_paths *paths)
{
    if (!paths->all.count)
        VEC_PUSH(paths->all, plain_path("total", "[total]"));
}

/* Variables of one name in two source files are two, wherever those files were built. */
static uint32_t number_path(struct holder_paths *paths, uint32_t parent, struct holder_path path)
{
    if (paths->all.items[parent].depth == HOLDER_MAX_DEPTH)
        return parent;
    path.name = string_table_get(&paths->texts, string_table_add(&paths->texts, path.name));
    const char *const parts[] = {path.kind, path.name, path.scope, path.type,
                                 path.line ? basename(path.file) : ""};
    uint32_t key = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = 1 + number_pair(&paths->parts, key, string_table_add(&paths->texts, parts[i]));
    uint32_t number = 1 + number_pair(&paths->numbers, parent, key);
    path.parent = parent;
    path.depth = paths->all.items[parent].depth + 1;
    if (number == paths->all.count)
        VEC_PUSH(paths->all, path);
    struct holder_path *known = &paths->all.items[number];
    path.is_crowd |= known->is_crowd;
    path.element_type = *path.element_type ? path.element_type : known->element_type;
    *known = path; /* the later profile has the lines of today */
    return number;
}

/* Blocks that have no type go by the function that allocated them. */
static char *name_untyped(const struct query *query, size_t holding)
{
    struct call site = holding == SIZE_MAX ? (struct call){0} : holding_site(query, holding);
    return site.stack ? xasprintf("[from %s]", call_name(query->profile, site))
                      : xstrdup("[no type]");
}

static char *name_holder(const struct query *query, const struct profile_holder *holder,
                         size_t largest_holding)
{
    const struct profile *profile = query->profile;
    const char *name = profile_text(profile, holder->name);
    switch (holder->kind) {
    case HOLDER_FIELD:
        if (*name)
            return xasprintf("%s%s", *name == '[' ? "" : ".", name);
        break;
    case HOLDER_LOCAL:
        if (*name)
            break;
        return holder->scope ? xasprintf("[frame of %s]", profile_text(profile, holder->scope))
                             : xstrdup("[stack]");
    case HOLDER_SHARED:
        return xasprintf("[shared%s%s]", *name ? " by " : "", name);
    case HOLDER_LOST:
        return xstrdup("[lost]");
    case HOLDER_REST:
        return xstrdup("[other holders]");
    default:
        break;
    }
    return *name          ? xstrdup(name)
           : holder->type ? xstrdup(profile_text(profile, holder->type))
                          : name_untyped(query, largest_holding);
}

static uint32_t add_holder(struct holder_paths *paths, const struct query *query, uint32_t parent,
                           const struct profile_holder *holder, struct own_blocks own)
{
    const struct profile *profile = query->profile;
    char *name = name_holder(query, holder, own.largest);
    bool is_variable = holder->kind == HOLDER_GLOBAL || holder->kind == HOLDER_THREAD_LOCAL ||
                       holder->kind == HOLDER_LOCAL;
    uint32_t number = number_path(
        paths, parent,
        (struct holder_path){.kind = (unsigned)holder->kind < COUNT_OF(kind_names)
                                         ? kind_names[holder->kind]
                                         : "unknown",
                             .is_variable = is_variable && holder->name,
                             .is_field = holder->kind == HOLDER_FIELD && holder->name,
                             .is_lost = holder->kind == HOLDER_LOST,
                             .is_crowd = holder->count > CROWD || own.count > CROWD,
                             .is_rest = holder->kind == HOLDER_REST,
                             .name = name,
                             .scope = profile_text(profile, holder->scope),
                             .type = profile_text(profile, holder->type),
                             .element_type = profile_text(profile, holder->element_type),
                             .file = profile_text(profile, holder->file),
                             .line = holder->line});
    free(name);
    return number;
}

/* By holder. */
static struct own_blocks *find_own_blocks(const struct profile *profile)
{
    const struct profile_holding *holdings = profile->holdings.items;
    struct own_blocks *all = xcalloc(profile->holders.count, sizeof *all);
    for (size_t i = 0; i < profile->holders.count; i++)
        all[i].largest = SIZE_MAX;
    for (size_t i = 0; i < profile->holdings.count; i++) {
        struct own_blocks *own = &all[holdings[i].holder];
        own->count += holdings[i].blocks;
        if (own->largest == SIZE_MAX || holdings[i].bytes > holdings[own->largest].bytes)
            own->largest = i;
    }
    return all;
}

static const char *program_of(const struct profile *profile, uint32_t scan)
{
    return profile_text(profile, profile->processes.items[profile->scans.items[scan].process].name);
}

uint32_t *holder_paths_add(struct holder_paths *paths, const struct query *query,
                           const bool *chosen)
{
    const struct profile *profile = query->profile;
    uint32_t *numbers = xcalloc(profile->holders.count, sizeof *numbers);
    struct own_blocks *own = find_own_blocks(profile);
    begin(paths);
    for (size_t i = 0; i < profile->holders.count; i++) {
        const struct profile_holder *holder = &profile->holders.items[i];
        if (chosen && !chosen[holder->scan])
            continue;
        uint32_t parent = 0;
        if (holder->parent != PROFILE_NONE)
            parent = numbers[holder->parent];
        else if (paths->by_process)
            parent =
                number_path(paths, 0, plain_path("process", program_of(profile, holder->scan)));
        numbers[i] = add_holder(paths, query, parent, holder, own[i]);
    }
    free(own);
    return numbers;
}

uint32_t holder_paths_add_type(struct holder_paths *paths, const struct query *query,
                               size_t holding)
{
    const char *type = profile_text(query->profile, query->profile->holdings.items[holding].type);
    char *untyped = *type ? NULL : name_untyped(query, holding);
    struct holder_path path = plain_path("type", untyped ? untyped : type);
    path.type = type;
    begin(paths);
    uint32_t number = number_path(paths, 0, path);
    free(untyped);
    return number;
}

void holder_paths_free(struct holder_paths *paths)
{
    VEC_FREE(paths->all);
    string_table_free(&paths->texts);
    map_free(&paths->numbers);
    map_free(&paths->parts);
}

char *holder_path_text(const struct holder_paths *paths, uint32_t path)
{
    const struct holder_path *own = &paths->all.items[path];
    if (!own->parent)
        return xstrdup(own->name);
    bool follows_process = paths->by_process && own->depth == 2;
    char *above = holder_path_text(paths, own->parent);
    char *text = xasprintf("%s%s%s", above,
                           follows_process                               ? ": "
                           : !own->is_field                              ? " → "
                           : *paths->all.items[own->parent].element_type ? "[]"
                                                                         : "",
                           own->name);
    free(above);
    return text;
}

bool scans_have_several_programs(const struct profile *profile, const bool *chosen)
{
    const char *first = NULL;
    for (uint32_t scan = 0; scan < profile->scans.count; scan++) {
        if (chosen && !chosen[scan])
            continue;
        if (first && first != program_of(profile, scan))
            return true;
        first = program_of(profile, scan);
    }
    return false;
}
