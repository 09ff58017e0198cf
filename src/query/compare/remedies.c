/* The settings of glibc's malloc that address each cause. */
#include "query/compare/causes.h"

#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

enum { MANY_ARENAS = 256, TCACHE_BLOCKS = 65535 /* the most that glibc takes */ };

struct setting {
    const char *variable; /* NULL if there is only the tunable */
    const char *tunable;
    uint64_t value;
};

typedef VEC(struct setting) setting_list;

static struct setting never_trim(const struct costs_seen *slow)
{
    uint64_t bytes = 1 << 30;
    while ((double)bytes < 2 * slow->max_rss_bytes)
        bytes *= 2;
    return (struct setting){"MALLOC_TRIM_THRESHOLD_", "trim_threshold", bytes};
}

static setting_list choose(enum cause cause, const struct evidence *evidence)
{
    const struct costs_seen *slow = &evidence->slow;
    setting_list list = {0};
    if (cause == CAUSE_TRIMMING) {
        VEC_PUSH(list, never_trim(slow));
        /* That keeps the mmap threshold from rising, so it is put where it could have risen to. */
        if (slow->large_bytes)
            VEC_PUSH(list, (struct setting){"MALLOC_MMAP_THRESHOLD_", "mmap_threshold",
                                            GLIBC_MMAP_THRESHOLD_MAX});
        if (slow->mapping_us > slow->trimming_us / 4 && slow->max_rss_bytes > GLIBC_THREAD_HEAP)
            VEC_PUSH(list, (struct setting){"MALLOC_TOP_PAD_", "top_pad", GLIBC_THREAD_HEAP});
    } else if (cause == CAUSE_MMAP) {
        /* Otherwise glibc would still give large blocks back to the kernel, by trimming the heap.
         */
        VEC_PUSH(list, (struct setting){"MALLOC_MMAP_MAX_", "mmap_max", 0});
        VEC_PUSH(list, never_trim(slow));
    } else if (cause == CAUSE_CONTENTION && locks_are_allocators(evidence)) {
        VEC_PUSH(list, (struct setting){"MALLOC_ARENA_MAX", "arena_max", MANY_ARENAS});
    } else if (cause == CAUSE_FAST_PATH) {
        VEC_PUSH(list, (struct setting){NULL, "tcache_count", TCACHE_BLOCKS});
    }
    return list;
}

char *remedy_for(enum cause cause, const struct evidence *evidence, const char *script,
                 const char *tunables)
{
    /* A tunable overrides a variable, and a later tunable an earlier one. Nothing overrides the
     * tunables that a script sets itself. */
    if (!evidence->slow.uses_glibc || (script && strstr(script, "GLIBC_TUNABLES=")))
        return NULL;
    setting_list settings = choose(cause, evidence);
    if (!settings.count)
        return NULL;
    tunables = tunables ? tunables : "";
    bool as_tunables =
        *tunables || !settings.items[0].variable || (script && strstr(script, "MALLOC_"));
    char *text = xasprintf("%s%s", as_tunables ? "GLIBC_TUNABLES=" : "", tunables);
    VEC_EACH (setting, settings) {
        bool follows = setting > settings.items || *tunables;
        char *longer = as_tunables ? xasprintf("%s%sglibc.malloc.%s=%" PRIu64, text,
                                               follows ? ":" : "", setting->tunable, setting->value)
                                   : xasprintf("%s%s%s=%" PRIu64, text, follows ? " " : "",
                                               setting->variable, setting->value);
        free(text);
        text = longer;
    }
    VEC_FREE(settings);
    return text;
}
