#include "query/compare/roles.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/select/selection.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

/* Beside the public traits, of a function or a module. */
enum {
    CODE_KERNEL = 1 << 8,
    CODE_LABEL = 1 << 9,
    CODE_SYSTEM = 1 << 10, /* a runtime's or a standard library's */
    CODE_LIBC = 1 << 11,
    CODE_PRIVATE = CODE_KERNEL | CODE_LABEL | CODE_SYSTEM | CODE_LIBC,
};

/* malloc's code in libc is one piece, and smaller than this. */
enum { MALLOC_CODE_BYTES = 32 << 10 };

/* Patterns for fnmatch, with | between them. */
struct rule {
    unsigned traits;
    const char *patterns;
};

static const struct rule function_rules[] = {
    /* Entry points, which have names in a stripped library too. */
    {ROLE_ALLOCATOR, "malloc|calloc|realloc|reallocarray|free|cfree|free_sized|free_aligned_sized|"
                     "memalign|posix_memalign|aligned_alloc|valloc|pvalloc|malloc_trim|"
                     "malloc_usable_size|operator new*|operator delete*|__libc_*alloc|__libc_free|"
                     "__libc_memalign|__GI___libc_*alloc|__GI___libc_free|mallocx|rallocx|"
                     "dallocx|sdallocx"},
    /* Functions that the ones above jump to, or that are linked into the program under other names.
     */
    {ROLE_ALLOCATOR, "_int_malloc*|_int_free*|_int_realloc*|_int_memalign*|_mid_memalign*|"
                     "__libc_malloc2|__libc_calloc2|munmap_chunk*|malloc_consolidate*|systrim*|"
                     "tcmalloc::*|tc_malloc|tc_free|tc_new*|tc_delete*|je_*|_rjem_*|mi_malloc*|"
                     "mi_zalloc*|mi_realloc*|mi_free*|mi_heap_*|_mi_*"},
    {ROLE_LOCK, "*lll_lock_wa[ik]*|*pthread_mutex_*lock*|*pthread_rwlock_*lock*|mtx_lock|"
                "*SpinLock*::Slow*|*SpinLockDelay|*malloc_mutex_lock_slow|*::lock_contended"},
    {ROLE_TRIMMING, "brk|sbrk|__brk|__sbrk|madvise|__madvise|__GI_*madvise"},
    {ROLE_MAPPING, "mmap|mmap64|__mmap|__mmap64|__GI___mmap*|munmap|__munmap|__GI_*munmap|mremap|"
                   "__mremap|__GI___mremap"},
    {ROLE_JOINING, "*pthread_*join*|thrd_join|std::thread::join|wait|wait[34]|waitpid|waitid|"
                   "__wait4|__waitpid|__GI___wait4|vfork|__vfork|__libc_vfork"},
};

static const struct rule module_rules[] = {
    {ROLE_ALLOCATOR, "libtcmalloc*|libjemalloc*|libmimalloc*"},
    {CODE_SYSTEM | CODE_LIBC, "libc.so*"},
    {CODE_SYSTEM, "libm.so*|libstdc++.*|libc++*|libgcc_s.*|ld-linux*|ld-musl*|*vdso*"},
};

static unsigned apply_rules(const struct rule *rules, size_t count, const char *name)
{
    unsigned traits = 0;
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        char *patterns = xstrdup(rule->patterns);
        for (char *rest = patterns; rest;)
            traits |= fnmatch(strsep(&rest, "|"), name, 0) == 0 ? rule->traits : 0;
        free(patterns);
    }
    return traits;
}

static unsigned judge_function(const char *name)
{
    if (strcmp(name, PROFILE_KERNEL) == 0)
        return CODE_KERNEL;
    if (strcmp(name, PROFILE_WAITING_FOR_CPU) == 0)
        return CODE_LABEL | ROLE_QUEUED;
    if (strcmp(name, PROFILE_UNSAMPLED) == 0 || strcmp(name, PROFILE_WAITING_FOR_CAIRN) == 0 ||
        strcmp(name, PROFILE_RUNNING) == 0)
        return CODE_LABEL | ROLE_UNPLACED;
    if (strcmp(name, PROFILE_TRUNCATED) == 0)
        return CODE_LABEL;
    return apply_rules(function_rules, COUNT_OF(function_rules), name) |
           (is_known_wrapper(name) ? CODE_SYSTEM : 0);
}

static unsigned judge_module(const char *path, const char *library)
{
    if (strcmp(path, PROFILE_KERNEL) == 0)
        return CODE_KERNEL;
    if (library && text_starts_with(basename(path), basename(library)))
        return ROLE_ALLOCATOR;
    return apply_rules(module_rules, COUNT_OF(module_rules), basename(path));
}

struct judge {
    const struct profile *profile;
    unsigned *functions, *modules;     /* their traits */
    uint64_t malloc_start, malloc_end; /* in libc, as far as the stacks show it */
};

static unsigned traits_of(const struct judge *judge, struct call call)
{
    const struct profile *profile = judge->profile;
    const struct profile_location *location = stack_location(profile, call.stack);
    const struct profile_frame *frame = &profile->frames.items[call.frame];
    unsigned of_module = location->module == PROFILE_NONE ? 0 : judge->modules[location->module];
    if (of_module & CODE_KERNEL)
        return CODE_KERNEL;
    unsigned traits = of_module | judge->functions[frame->function];
    if (traits & CODE_LIBC && !call_function(profile, call)->linkage_name &&
        location->address >= judge->malloc_start && location->address <= judge->malloc_end)
        traits |= ROLE_ALLOCATOR;
    const char *file = profile_text(profile, frame->file);
    return traits | (text_starts_with(file, "/usr/include/") ? CODE_SYSTEM : 0);
}

/* Without libc's debug symbols, a function that an entry point jumps to has neither a name nor a
 * caller that tells. It lies among the entry points and the near functions that they call. */
static void find_malloc_code(struct judge *judge)
{
    const struct profile *profile = judge->profile;
    uint64_t start = UINT64_MAX, end = 0;
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        uint64_t address = stack_location(profile, stack)->address;
        struct call call = innermost_call(profile, stack);
        unsigned traits = traits_of(judge, call), entry = CODE_LIBC | ROLE_ALLOCATOR;
        for (; call.stack && traits & CODE_LIBC; traits = call.stack ? traits_of(judge, call) : 0) {
            uint64_t other = stack_location(profile, call.stack)->address;
            if (MAX(address, other) - MIN(address, other) > MALLOC_CODE_BYTES)
                break;
            if ((traits & entry) == entry) {
                start = MIN(start, address);
                end = MAX(end, address);
                break;
            }
            call = caller_of(profile, call);
        }
    }
    judge->malloc_start = start;
    judge->malloc_end = end;
}

static struct role judge_stack(const struct judge *judge, uint32_t stack)
{
    const struct profile *profile = judge->profile;
    struct role role = {0};
    struct call named = {0};
    unsigned all = 0;
    for (struct call call = innermost_call(profile, stack); call.stack;
         call = caller_of(profile, call)) {
        unsigned traits = traits_of(judge, call);
        /* Beyond the site, only an allocator that is part of the program changes the picture. */
        if (role.site.stack && !(traits & ROLE_ALLOCATOR))
            continue;
        all |= traits;
        if (traits & (CODE_KERNEL | CODE_LABEL))
            continue;
        role.function = role.function.stack ? role.function : call;
        if (traits & ROLE_ALLOCATOR) {
            role.site = (struct call){0};
            named = !named.stack && call_function(profile, call)->linkage_name ? call : named;
        } else if (!traits) {
            role.site = call;
        }
    }
    if (named.stack && !call_function(profile, role.function)->linkage_name)
        role.function = named;
    /* Of inlined functions, the one that they are in. */
    while (role.function.stack && caller_of(profile, role.function).stack == role.function.stack)
        role.function.frame++;
    role.site = role.site.stack ? role.site : role.function;
    role.traits = all & ~CODE_PRIVATE;
    role.part = all & CODE_KERNEL      ? PART_KERNEL
                : all & ROLE_ALLOCATOR ? PART_ALLOCATOR
                                       : PART_PROGRAM;
    return role;
}

struct role *roles_find(const struct profile *profile, const char *library)
{
    struct judge judge = {profile, xcalloc(profile->functions.count, sizeof(unsigned)),
                          xcalloc(profile->modules.count, sizeof(unsigned)), UINT64_MAX, 0};
    for (size_t i = 0; i < profile->functions.count; i++)
        judge.functions[i] =
            judge_function(profile_text(profile, profile->functions.items[i].name));
    for (size_t i = 0; i < profile->modules.count; i++)
        judge.modules[i] =
            judge_module(profile_text(profile, profile->modules.items[i].path), library);
    find_malloc_code(&judge);

    const struct profile_column *cpu = profile_find_column(profile, METRIC_CPU),
                                *wall = profile_find_column(profile, METRIC_WALL),
                                *faults = profile_find_column(profile, METRIC_FAULTS);
    struct role *roles = xcalloc(profile->rows.count, sizeof *roles);
    for (size_t row = 0; row < profile->rows.count; row++)
        if (column_value(cpu, row) || column_value(wall, row) || column_value(faults, row))
            roles[row] = judge_stack(&judge, profile->rows.items[row].stack);
    free(judge.modules);
    free(judge.functions);
    return roles;
}
