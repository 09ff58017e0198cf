#include "patch/allocators/symbols.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbol/names/demangle.h"

enum { MAX_PREFIXES = 16, MAX_NAME = 128 };

/* clang-format off */

/* A symbol that ends so shows a family, and what comes before may be a prefix of its functions. A
 * program's wrappers can have the public names too, so only an inner one is proof. */
static const struct mark {
    const char *ending;
    enum family family;
    bool is_proof, gives_prefix;
    const char *rest; /* of the prefix */
} marks[] = {
    {"mallocx", FAMILY_JEMALLOC, false, true, ""},
    {"sallocx", FAMILY_JEMALLOC, true, true, ""},
    {"je_malloc", FAMILY_JEMALLOC, false, true, "je_"},
    {"_rjem_malloc", FAMILY_JEMALLOC, false, true, "_rjem_"},
    {"je_malloc_default", FAMILY_JEMALLOC, true, true, ""},
    {"arena_malloc_hard", FAMILY_JEMALLOC, true, false, ""},
    {"tcache_alloc_small_hard", FAMILY_JEMALLOC, true, false, ""},
    {"tc_malloc", FAMILY_TCMALLOC, false, true, ""},
    {"tc_newarray", FAMILY_TCMALLOC, true, true, ""},
    {"TCMallocInternalMalloc", FAMILY_TCMALLOC, true, true, ""},
    {"_mi_malloc_generic", FAMILY_MIMALLOC, true, true, ""},
    {"mi_malloc_aligned", FAMILY_MIMALLOC, true, true, ""},
};

/* Redis and Valkey are linked with link-time optimisation, which moves jemalloc's fast paths into
 * their own layer above it. */
static const struct entry_point redis_rows[] = {
    {"zmalloc", ALLOCATE_A}, {"zmalloc_usable", ALLOCATE_A}, {"ztrymalloc", ALLOCATE_A},
    {"ztrymalloc_usable", ALLOCATE_A}, {"zcalloc", ALLOCATE_A}, {"zcalloc_usable", ALLOCATE_A},
    {"ztrycalloc", ALLOCATE_A}, {"ztrycalloc_usable", ALLOCATE_A},
    {"zcalloc_num", ALLOCATE_A_TIMES_B}, {"zrealloc", MOVE_A_TO_B},
    {"zrealloc_usable", MOVE_A_TO_B}, {"ztryrealloc", MOVE_A_TO_B},
    {"ztryrealloc_usable", MOVE_A_TO_B}, {"zfree", FREE_A}, {"zfree_usable", FREE_A},
    {"zfree_with_size", FREE_A}, {"zmalloc_with_flags", ALLOCATE_A},
    {"zmalloc_no_tcache", ALLOCATE_A}, {"zrealloc_with_flags", MOVE_A_TO_B},
    {"zfree_with_flags", FREE_A}, {"zfree_no_tcache", FREE_A},
    {"valkey_malloc", ALLOCATE_A}, {"valkey_calloc", ALLOCATE_A},
    {"valkey_realloc", MOVE_A_TO_B}, {"valkey_free", FREE_A},
};

static const char *const inner_endings[FAMILIES][4] = {
    [FAMILY_JEMALLOC] = {"je_malloc_default", "je_free_default", "je_sdallocx_default"},
    [FAMILY_MIMALLOC] = {"_mi_malloc_generic"},
};

/* Code that an allocator reaches only through pointers, such as that which gets its memory. */
static const char *const inside_starts[FAMILIES][8] = {
    [FAMILY_JEMALLOC] = {"je_", "_rjem_"},
    [FAMILY_TCMALLOC] = {"_ZN8tcmalloc", "_ZNK8tcmalloc", "_ZN16MmapSysAllocator",
                         "_ZN16SbrkSysAllocator", "_Z20TCMalloc_SystemAlloc"},
    [FAMILY_MIMALLOC] = {"_mi_", "mi_process_", "mi_reserve_"},
};

/* tcmalloc defines the first few for the whole program. */
static const char *const outsider_names[] = {"mmap", "mmap64", "munmap", "mremap", "sbrk"};
static const char *const outsider_starts[] = {"__cxa_", "_Unwind_"};

/* clang-format on */

/* A symbol's name without the suffixes of clones. */
struct stem {
    const char *text;
    size_t length;
};

static bool stem_ends_with(struct stem stem, const char *ending)
{
    size_t length = strlen(ending);
    return stem.length >= length && memcmp(stem.text + stem.length - length, ending, length) == 0;
}

static bool stem_is(struct stem stem, const char *name)
{
    return strncmp(stem.text, name, stem.length) == 0 && !name[stem.length];
}

static struct stem stem_of(const char *symbol)
{
    return (struct stem){symbol, symbol_stem_length(symbol)};
}

bool is_same_stem(const char *a, const char *b)
{
    size_t length = symbol_stem_length(a);
    return length == symbol_stem_length(b) && memcmp(a, b, length) == 0;
}

struct prefix {
    enum family family;
    char text[MAX_NAME / 2];
};

/* What a first, quick pass over the symbols shows. */
struct clues {
    bool has_family[FAMILIES];
    bool has_malloc, has_free, has_sanitizer, is_redis;
    struct prefix prefixes[MAX_PREFIXES];
    size_t prefix_count;
};

static void add_prefix(struct clues *clues, const struct mark *mark, struct stem stem)
{
    struct prefix prefix = {.family = mark->family};
    size_t length = stem.length - strlen(mark->ending) + strlen(mark->rest);
    if (length >= sizeof prefix.text || clues->prefix_count == MAX_PREFIXES)
        return;
    memcpy(prefix.text, stem.text, length);
    for (size_t i = 0; i < clues->prefix_count; i++)
        if (clues->prefixes[i].family == prefix.family &&
            strcmp(clues->prefixes[i].text, prefix.text) == 0)
            return;
    clues->prefixes[clues->prefix_count++] = prefix;
}

static void take_clue(struct clues *clues, struct stem stem)
{
    clues->has_malloc |= stem_is(stem, "malloc");
    clues->has_free |= stem_is(stem, "free");
    clues->has_sanitizer |= stem_ends_with(stem, "__interceptor_malloc");
    clues->is_redis |= stem_is(stem, "zmalloc_used_memory");
    for (const struct mark *mark = marks; mark < marks + COUNT_OF(marks); mark++) {
        if (!stem_ends_with(stem, mark->ending))
            continue;
        clues->has_family[mark->family] |= mark->is_proof;
        if (mark->gives_prefix)
            add_prefix(clues, mark, stem);
    }
}

/* A large library has a hundred thousand symbols, and the program is waiting. */
static struct clues find_clues(const struct module_code *code)
{
    struct clues clues = {0};
    Elf64_Sym symbol;
    for (size_t at = 0; module_code_next_function(code, &at, &symbol);) {
        const char *name = bytes_string(code->names, symbol.st_name);
        if (!name || !*name)
            continue;
        if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
            clues.has_family[FAMILY_TCMALLOC] |=
                name[2] == 'N' && name[3] == '8' && text_starts_with(name, "_ZN8tcmalloc8PageHeap");
        else if (strstr(name, "alloc") || text_starts_with(name, "free") || strstr(name, "tc_new"))
            take_clue(&clues, stem_of(name));
    }
    return clues;
}

/* The names that are looked for. */
struct wanted {
    char name[MAX_NAME];
    enum rank rank;
    enum entry_kind kind;
    enum family family;
};

struct finder {
    struct clues clues;
    VEC(struct wanted) wanted;
    struct map numbers; /* of `wanted`, from 1, by a hash of the name */
    struct allocator_symbols found;
};

static void want(struct finder *finder, const char *prefix, struct entry_point entry,
                 enum rank rank, enum family family)
{
    struct wanted wanted = {.rank = rank, .kind = entry.kind, .family = family};
    char *end = stpcpy(stpcpy(wanted.name, prefix), entry.name);
    uint64_t hash = plan_hash(0, wanted.name, (size_t)(end - wanted.name));
    if (!map_get(&finder->numbers, hash))
        map_put(&finder->numbers, hash, VEC_PUSH(finder->wanted, wanted) + 1);
}

static enum family family_by_name(const char *name)
{
    if (text_starts_with(name, "tc_") || text_starts_with(name, "TCMalloc") ||
        strstr(name, "_size_returning_"))
        return FAMILY_TCMALLOC;
    return text_starts_with(name, "mi_") || text_starts_with(name, "_mi_") ? FAMILY_MIMALLOC
                                                                           : FAMILY_JEMALLOC;
}

/* The family that an unprefixed malloc belongs to, if it has no alias that says so. */
static enum family family_of_malloc(const struct clues *clues)
{
    if (clues->has_family[FAMILY_TCMALLOC])
        return FAMILY_TCMALLOC;
    bool has_other_prefix = false;
    for (size_t i = 0; i < clues->prefix_count; i++)
        has_other_prefix |=
            clues->prefixes[i].family == FAMILY_JEMALLOC && *clues->prefixes[i].text;
    if (clues->has_family[FAMILY_JEMALLOC] && !has_other_prefix)
        return FAMILY_JEMALLOC;
    return clues->has_family[FAMILY_MIMALLOC] ? FAMILY_MIMALLOC : FAMILY_OWN;
}

static void want_row(struct finder *finder, size_t row)
{
    const struct clues *clues = &finder->clues;
    struct entry_point entry = all_entry_points.items[row];
    enum family family = family_by_name(entry.name), standard = family_of_malloc(clues);
    bool is_basic = row < glibc_entry_points.count && strcmp(entry.name, "cfree") != 0;
    bool is_common = row < common_entry_points.count || text_starts_with(entry.name, "_aligned");
    if (text_starts_with(entry.name, "_Z")) {
        want(finder, "", entry, RANK_OPERATOR, standard);
        return;
    }
    if (is_common && clues->has_malloc)
        want(finder, "", entry, is_basic ? RANK_PRIMARY : RANK_SECONDARY, standard);
    if (!is_common && clues->has_family[family])
        want(finder, "", entry, RANK_PRIMARY, family);
    if (!is_common && standard == FAMILY_TCMALLOC && strcmp(entry.name, "sdallocx") == 0)
        want(finder, "", entry, RANK_PRIMARY, standard);
    for (size_t i = 0; clues->has_family[family] && i < clues->prefix_count; i++) {
        const struct prefix *prefix = &clues->prefixes[i];
        if (prefix->family == family && *prefix->text)
            want(finder, prefix->text, entry,
                 is_common && !is_basic ? RANK_SECONDARY : RANK_PRIMARY, family);
    }
}

static bool starts_with_any(const char *name, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count && starts[i]; i++)
        if (*name == *starts[i] && text_starts_with(name, starts[i]))
            return true;
    return false;
}

static bool is_inner(enum family family, struct stem stem)
{
    for (size_t i = 0; i < COUNT_OF(*inner_endings) && inner_endings[family][i]; i++) {
        const char *ending = inner_endings[family][i];
        if (stem_ends_with(stem, ending) ||
            (text_starts_with(ending, "je_") && stem_is(stem, ending + strlen("je_"))))
            return true;
    }
    return false;
}

/* Other suffixes only keep names apart. */
static bool is_clone(const char *suffix)
{
    return strstr(suffix, ".part") || strstr(suffix, ".isra") || strstr(suffix, ".constprop") ||
           strstr(suffix, ".specialized");
}

static struct found_function describe(const Elf64_Sym *symbol, struct stem stem)
{
    return (struct found_function){.extent = {symbol->st_value, symbol->st_size},
                                   .symbol = stem.text,
                                   .is_clone = is_clone(stem.text + stem.length),
                                   .is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL};
}

static void take_helper(struct finder *finder, struct stem stem, uint64_t address)
{
    for (size_t helper = 0; helper < HELPERS; helper++) {
        if (!stem_ends_with(stem, helper_names[helper]))
            continue;
        struct stem prefix = {stem.text, stem.length - strlen(helper_names[helper])};
        bool is_known = !prefix.length;
        for (size_t i = 0; i < finder->clues.prefix_count; i++)
            is_known |= stem_is(prefix, finder->clues.prefixes[i].text);
        if (is_known)
            finder->found.helpers[helper] = address;
    }
}

static void take_unwanted(struct finder *finder, struct found_function function, struct stem stem)
{
    for (enum family family = 0; family < FAMILIES; family++) {
        if (!finder->clues.has_family[family])
            continue;
        if (!function.is_clone && is_inner(family, stem)) {
            function.rank = RANK_INNER;
            function.family = family;
            VEC_PUSH(finder->found.functions, function);
        } else if (starts_with_any(stem.text, inside_starts[family], COUNT_OF(*inside_starts))) {
            VEC_PUSH(finder->found.insides, function.extent);
        }
    }
    bool is_outsider = starts_with_any(stem.text, outsider_starts, COUNT_OF(outsider_starts));
    for (size_t i = 0; i < COUNT_OF(outsider_names); i++)
        is_outsider |= stem_is(stem, outsider_names[i]);
    if (is_outsider)
        VEC_PUSH(finder->found.outsiders, function.extent);
}

static void take_symbol(struct finder *finder, const Elf64_Sym *symbol, const char *name)
{
    bool is_operator = text_starts_with(name, "_Zn") || text_starts_with(name, "_Zd");
    if (is_mangled(name) && !is_operator) {
        if (finder->clues.has_family[FAMILY_TCMALLOC] &&
            starts_with_any(name, inside_starts[FAMILY_TCMALLOC], COUNT_OF(*inside_starts)))
            VEC_PUSH(finder->found.insides, (struct extent){symbol->st_value, symbol->st_size});
        return;
    }
    struct stem stem = stem_of(name);
    if (strstr(name + stem.length, ".cold"))
        return;
    struct found_function function = describe(symbol, stem);
    if (!function.is_clone)
        take_helper(finder, stem, symbol->st_value);
    uint64_t number = map_get(&finder->numbers, plan_hash(0, stem.text, stem.length));
    const struct wanted *wanted = number ? &finder->wanted.items[number - 1] : NULL;
    if (!wanted || !stem_is(stem, wanted->name)) {
        take_unwanted(finder, function, stem);
        return;
    }
    function.rank = wanted->rank;
    function.kind = wanted->kind;
    function.family = wanted->family;
    VEC_PUSH(finder->found.functions, function);
}

static struct allocator_symbols find_unnamed(const struct module_code *code)
{
    struct finder finder = {.clues = find_clues(code)};
    struct clues *clues = &finder.clues;
    bool has_known = false;
    for (enum family family = 0; family < FAMILIES; family++)
        has_known |= finder.found.has_family[family] = clues->has_family[family];
    clues->has_malloc &= clues->has_free || has_known;
    /* A sanitizer judges each call by who made it. */
    if (clues->has_sanitizer || !(has_known || clues->has_malloc))
        return (struct allocator_symbols){0};
    finder.found.has_malloc = clues->has_malloc;
    finder.found.has_family[family_of_malloc(clues)] |= clues->has_malloc;

    for (size_t row = 0; row < all_entry_points.count; row++)
        want_row(&finder, row);
    for (size_t row = 0; clues->is_redis && row < COUNT_OF(redis_rows); row++)
        want(&finder, "", redis_rows[row], RANK_SECONDARY, FAMILY_JEMALLOC);
    Elf64_Sym symbol;
    for (size_t at = 0; module_code_next_function(code, &at, &symbol);) {
        const char *name = bytes_string(code->names, symbol.st_name);
        if (name && *name)
            take_symbol(&finder, &symbol, name);
    }
    VEC_FREE(finder.wanted);
    map_free(&finder.numbers);
    return finder.found;
}

/* The user may give the linkage name, or the one that Cairn shows. */
static bool has_name(const char *symbol, const char *name)
{
    if (*symbol == *name && stem_is(stem_of(symbol), name))
        return true;
    const char *colon = strrchr(name, ':');
    if (!is_mangled(symbol) || !strstr(symbol, colon ? colon + 1 : name))
        return false;
    char *readable = demangle(symbol);
    bool is_same = strcmp(readable, name) == 0;
    free(readable);
    return is_same;
}

static void find_named(const struct module_code *code, const struct named_functions *functions,
                       struct allocator_symbols *found)
{
    Elf64_Sym symbol;
    for (size_t at = 0; module_code_next_function(code, &at, &symbol);) {
        const char *name = bytes_string(code->names, symbol.st_name);
        VEC_EACH (named, *functions) {
            if (!name || !has_name(name, named->name) || strstr(name, ".cold"))
                continue;
            struct found_function function = describe(&symbol, stem_of(name));
            function.rank = RANK_NAMED;
            function.named = named;
            function.kind = !named->signature.size   ? FREE_A
                            : named->signature.block ? MOVE_A_TO_B_TIMES_C
                                                     : ALLOCATE_A_TIMES_B;
            VEC_PUSH(found->functions, function);
        }
    }
}

struct allocator_symbols allocator_symbols_find(const struct module_code *code,
                                                const struct named_functions *named,
                                                bool only_named)
{
    struct allocator_symbols found = {0};
    if (!only_named)
        found = find_unnamed(code);
    if (named->count)
        find_named(code, named, &found);
    VEC_EACH (function, found.functions) {
        struct extent described = module_code_function(code, function->extent.start);
        if (!function->extent.size && described.start == function->extent.start)
            function->extent = described;
    }
    return found;
}

void allocator_symbols_free(struct allocator_symbols *symbols)
{
    VEC_FREE(symbols->functions);
    VEC_FREE(symbols->insides);
    VEC_FREE(symbols->outsiders);
}
