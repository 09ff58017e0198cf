/* Allocator wrappers only pass a request on, so at the leaf of a stack they are folded into their
 * caller, whose line is the one to change. */
#include "query/select/selection.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/code/standard_library.h"
#include "query/select/wait_sites.h"

#include <string.h>

/* A final * stands for any ending. docs/source.md describes this list. */
// clang-format off
static const char *const known_wrappers[] = {
    /* C++ and Rust, beside their standard libraries */
    "operator new*", "__cxa_allocate_exception", "__rust_alloc*", "__rust_realloc", "__rdl_*",
    "__rg_*",
    /* The C library and its loader */
    "malloc", "calloc", "realloc", "reallocarray", "__libc_reallocarray", "strdup", "strndup",
    "wcsdup", "__strdup", "__strndup", "__GI___strdup", "__GI___strndup",
    /* gnulib, libiberty and their many imitations */
    "xmalloc", "xcalloc", "xrealloc", "xreallocarray", "xzalloc", "xnmalloc", "xnrealloc",
    "x2realloc", "x2nrealloc", "xpalloc", "ximalloc", "xirealloc", "xicalloc", "xcharalloc",
    "xmallocz", "xmemdup", "xstrdup", "xstrndup",
    /* GLib */
    "g_malloc*", "g_realloc*", "g_try_malloc*", "g_try_realloc*", "g_slice_alloc*", "g_memdup*",
    "g_strdup", "g_strndup",
    /* CPython */
    "PyMem_*", "_PyMem_*", "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc",
    "_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc",
    /* SQLite */
    "sqlite3_malloc*", "sqlite3_realloc*", "sqlite3Malloc*", "sqlite3Realloc", "sqlite3MemMalloc",
    "sqlite3MemRealloc", "sqlite3DbMalloc*", "sqlite3DbRealloc*", "dbMallocRawFinish",
    "dbReallocFinish", "mallocWithAlarm",
    /* LLVM */
    "llvm::safe_malloc", "llvm::safe_calloc", "llvm::safe_realloc", "llvm::allocate_buffer",
    "llvm::MallocAllocator::Allocate", "llvm::SmallVectorBase<*",
    /* Arrow's pools and buffers */
    "arrow::BaseMemoryPoolImpl<*", "arrow::memory_pool::internal::*", "arrow::PoolBuffer::*",
    "arrow::(anonymous namespace)::MimallocAllocator::*",
    "arrow::(anonymous namespace)::SystemAllocator::*", "arrow::AllocateBuffer",
    "arrow::AllocateResizableBuffer",
    /* mimalloc's functions that call its others */
    "mi_new*", "mi_wcsdup", "mi_dupenv_s", "mi_reallocarr", "mi_stl_allocator<*",
    /* OpenSSL, Redis and Valkey */
    "CRYPTO_malloc", "CRYPTO_zalloc", "CRYPTO_realloc", "zmalloc*", "zcalloc*", "zrealloc*",
    "ztrymalloc*", "ztrycalloc*", "ztryrealloc*", "zstrdup*", "valkey_malloc*", "valkey_calloc",
    "valkey_realloc",
};
// clang-format on

static bool is_listed_wrapper(const char *function_name)
{
    for (size_t i = 0; i < COUNT_OF(known_wrappers); i++) {
        if (*known_wrappers[i] != *function_name)
            continue;
        const char *known = known_wrappers[i], *name = function_name;
        while (*known && *known == *name && *known != '*')
            known++, name++;
        if (*known == '*' || (!*known && !*name))
            return true;
    }
    const char *member = strrchr(function_name, ':');
    return member && text_starts_with(member, ":operator new");
}

/* A method of a Rust allocator, or the function that #[global_allocator] makes to call it. */
static bool is_rust_allocator(const char *name)
{
    const char *last = strrchr(name, ':');
    if (last && (text_starts_with(last, ":__rust_alloc") || strcmp(last, ":__rust_realloc") == 0))
        return true;
    return *name == '<' && (strstr(name, " as core::alloc::global::GlobalAlloc>::") ||
                            strstr(name, " as core::alloc::Allocator>::"));
}

bool is_known_wrapper(const char *function_name)
{
    return is_listed_wrapper(function_name) || is_rust_allocator(function_name) ||
           is_standard_name(function_name);
}

static uint32_t function_of(const struct profile *profile, struct call call)
{
    return profile->frames.items[call.frame].function;
}

/* Whether a call is in a C wrapper's own helper, whose symbol was stripped. Standard containers
 * and algorithms are no such wrappers: they call back into the program. */
static bool is_nameless_helper(const struct profile *profile, struct call call, const bool *known)
{
    if (call_function(profile, call)->linkage_name)
        return false;
    struct call caller = caller_of(profile, call);
    if (!caller.stack || !known[function_of(profile, caller)])
        return false;
    return stack_location(profile, caller.stack)->module ==
               stack_location(profile, call.stack)->module &&
           !strchr(call_name(profile, caller), ':');
}

/* The wrappers at the leaf of one stack. */
struct fold {
    struct call past_all;   /* the caller of the outermost wrapper */
    struct call past_named; /* that of the outermost one that --alloc-fn names, if has_named */
    bool has_named;
};

/* A stack and the wrappers among the frames of its own location. */
struct step {
    uint32_t stack;
    struct fold fold;
};

/* A long run of wrappers is remembered, so that many rows below it do not each climb it. */
enum { LONG_RUN = 16 };

struct folder {
    const struct profile *profile;
    const bool *known, *named; /* by function */
    bool *rust_allocators;     /* likewise; NULL if there are none */
    struct map numbers;        /* of `folds`, from 1, by stack */
    VEC(struct fold) folds;
    VEC(struct step) pending;
};

/* Whatever a Rust allocator calls on the way to malloc is a part of it. */
static bool is_rust_allocators_helper(const struct folder *folder, struct call call)
{
    enum { MAX_STEPS = 8 };
    for (int i = 0; folder->rust_allocators && call.stack && i < MAX_STEPS; i++) {
        if (folder->rust_allocators[function_of(folder->profile, call)])
            return true;
        call = caller_of(folder->profile, call);
    }
    return false;
}

static bool *find_rust_allocators(const struct profile *profile)
{
    bool *found = NULL;
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (!is_rust_allocator(profile_text(profile, profile->functions.items[i].name)))
            continue;
        found = found ? found : xcalloc(profile->functions.count, sizeof *found);
        found[i] = true;
    }
    return found;
}

/* `past_all` is in the caller's stack if every frame of the location is a wrapper. */
static struct fold fold_location(const struct folder *folder, uint32_t stack)
{
    const struct profile *profile = folder->profile;
    struct fold fold = {.past_all = innermost_call(profile, stack)};
    while (fold.past_all.stack == stack) {
        uint32_t function = function_of(profile, fold.past_all);
        if (!folder->known[function] && !folder->named[function] &&
            !is_nameless_helper(profile, fold.past_all, folder->known) &&
            !is_rust_allocators_helper(folder, fold.past_all))
            break;
        fold.past_all = caller_of(profile, fold.past_all);
        if (folder->named[function]) {
            fold.past_named = fold.past_all;
            fold.has_named = true;
        }
    }
    return fold;
}

static struct fold fold_stack(struct folder *folder, uint32_t stack)
{
    struct fold fold = {0};
    while (stack) {
        uint64_t number = map_get(&folder->numbers, stack);
        struct fold own = number ? folder->folds.items[number - 1] : fold_location(folder, stack);
        if (number || own.past_all.stack == stack) {
            fold = own;
            break;
        }
        VEC_PUSH(folder->pending, (struct step){stack, own});
        stack = own.past_all.stack;
    }
    for (size_t run = 1; folder->pending.count; run++) {
        struct step step = folder->pending.items[--folder->pending.count];
        if (!fold.has_named) {
            step.fold.past_all = fold.past_all;
            fold = step.fold;
        }
        if (run % LONG_RUN == 0)
            map_put(&folder->numbers, step.stack, VEC_PUSH(folder->folds, fold) + 1);
    }
    return fold;
}

/* Whether a call can take the cost of those below it. */
static bool is_code(const struct profile *profile, struct call call)
{
    return call.stack && strcmp(call_name(profile, call), PROFILE_TRUNCATED) != 0;
}

/* Where only wrappers follow the plumbing, the outermost says most. It may hold a thread's closure.
 */
static struct call stop_at_plumbing(const struct query *query, struct call call)
{
    for (struct call next = caller_of(query->profile, call); !call_is_plumbing(query, next);
         next = caller_of(query->profile, next))
        call = next;
    return call;
}

static struct call choose_site(const struct query *query, uint32_t stack, struct fold fold)
{
    struct call leaf = innermost_call(query->profile, stack), site = fold.past_all;
    if (query->options.keep_wrappers)
        site = fold.has_named ? fold.past_named : leaf;
    else if (call_is_plumbing(query, site) && !fold.has_named)
        return call_is_plumbing(query, leaf) ? leaf : stop_at_plumbing(query, leaf);
    return site.stack == stack || is_code(query->profile, site) ? site : leaf;
}

static void find_sites(struct query *query, const bool *known, const bool *named)
{
    const struct profile *profile = query->profile;
    struct folder folder = {.profile = profile,
                            .known = known,
                            .named = named,
                            .rust_allocators = find_rust_allocators(profile)};
    query->sites = xcalloc(profile->rows.count, sizeof *query->sites);
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = profile->rows.items[row].stack;
        const struct profile_wait *wait = row_wait(profile, row);
        query->sites[row] = wait && wait->waiter_stack && !query->options.keep_wrappers
                                ? wait_site(query, stack)
                                : choose_site(query, stack, fold_stack(&folder, stack));
    }
    query->holding_sites = xcalloc(profile->holdings.count, sizeof *query->holding_sites);
    for (size_t i = 0; i < profile->holdings.count; i++) {
        uint32_t stack = profile->holdings.items[i].stack;
        query->holding_sites[i] = choose_site(query, stack, fold_stack(&folder, stack));
    }
    free(folder.rust_allocators);
    map_free(&folder.numbers);
    VEC_FREE(folder.folds);
    VEC_FREE(folder.pending);
}

bool fold_wrappers(struct query *query, struct error *error)
{
    const struct profile *profile = query->profile;
    bool *known = xcalloc(profile->functions.count, sizeof *known);
    bool *named = xcalloc(profile->functions.count, sizeof *named);
    for (size_t i = 0; i < profile->functions.count; i++)
        known[i] = query->standard[i] ||
                   (profile->functions.items[i].linkage_name &&
                    is_listed_wrapper(profile_text(profile, profile->functions.items[i].name)));
    bool ok = true;
    for (size_t i = 0; ok && i < query->options.alloc_fn_count; i++)
        ok = pattern_match_functions(profile, query->options.alloc_fns[i], named, error);
    if (ok)
        find_sites(query, known, named);
    free(named);
    free(known);
    return ok;
}
