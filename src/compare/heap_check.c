/* What a recording of a variant's heap says of its allocator. */
#include "compare/recording.h"

#include "base/memory.h"
#include "query/compare/causes.h"
#include "query/select/interval.h"

#include <math.h>
#include <string.h>

/* Of allocations, bytes or time. */
#define MOST_UNSERVED_SHARE 0.1

/* By process, its highest share of any metric. The caller frees it. */
static double *weigh_processes(const struct profile *profile, const char *const *metrics)
{
    size_t count = profile->processes.count;
    double *weights = xcalloc(count, sizeof *weights);
    for (; *metrics; metrics++) {
        const struct profile_column *column = profile_find_column(profile, *metrics);
        int64_t *sums = rows_sum_by_process(profile, column ? column->values : NULL);
        int64_t total = column_total(profile, column);
        for (size_t i = 0; i < count; i++)
            weights[i] = fmax(weights[i], share_of(sums[i], total));
        free(sums);
    }
    return weights;
}

/* Thresholds are powers of two, like the bins' limits, so within a bin the stack's mean decides. */
static void add_sizes(struct heap_facts *facts, const struct profile *profile,
                      const struct profile_histogram *sizes)
{
    const struct profile_column *allocs = profile_find_column(profile, METRIC_ALLOCS);
    const struct profile_column *bytes = profile_find_column(profile, METRIC_BYTES);
    VEC_EACH (cell, sizes->cells) {
        double count = (double)cell->count;
        double size =
            allocs && bytes ? share_of(bytes->values[cell->row], allocs->values[cell->row]) : 0;
        if (cell->bin)
            size = fmax(size, (double)sizes->limits.items[cell->bin - 1]);
        if (cell->bin < sizes->limits.count)
            size = fmin(size, (double)sizes->limits.items[cell->bin]);
        facts->allocations += count;
        facts->bytes += count * size;
        facts->large_bytes += size >= GLIBC_MMAP_THRESHOLD ? count * size : 0;
        facts->huge_bytes += size >= GLIBC_MMAP_THRESHOLD_MAX ? count * size : 0;
    }
}

static struct heap_facts gather_facts(const struct profile *profile)
{
    struct heap_facts facts = {0};
    VEC_EACH (histogram, profile->histograms)
        if (strcmp(profile_text(profile, histogram->name), HISTOGRAM_SIZES) == 0)
            add_sizes(&facts, profile, histogram);
    double *weights = weigh_processes(profile, (const char *const[]){METRIC_BYTES, NULL}), most = 0;
    string_id allocator = 0;
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (weights[i] > most) {
            most = weights[i];
            allocator = profile->processes.items[i].allocator;
        }
    }
    free(weights);
    facts.allocator = allocator ? xstrdup(profile_text(profile, allocator)) : NULL;
    return facts;
}

/* NULL if the allocator served the process. Otherwise a sentence, which the caller frees. */
static char *explain_unserved(const struct variant *variant, const struct profile *profile,
                              const struct profile_process *process)
{
    const char *name = profile_text(profile, process->name);
    const char *used = profile_text(profile, process->allocator);
    VEC_EACH (note, profile->notes)
        if (note->kind == NOTE_OWN_MALLOC && note_is_about(note, name))
            return xasprintf("%s defines malloc itself.", name);
    if (process->has_linked_allocator)
        return xasprintf("%s has an allocator linked in, and used %s.", name, used);
    bool is_bypassed =
        (double)process->unseen_bytes > MOST_UNSERVED_SHARE * (double)process->max_rss_bytes;
    if (is_bypassed && process->unseen_allocator)
        return xasprintf("%s calls its own linked-in copy of %s.", name,
                         profile_text(profile, process->unseen_allocator));
    if (is_bypassed)
        return xasprintf("%s gets heap memory without calling malloc.", name);
    if (!*used)
        return xasprintf("%s takes no preloaded library: it is static, set-user-ID, or built for "
                         "another system.",
                         name);
    if (strcmp(used, variant->allocator) == 0)
        return NULL;
    return xasprintf(variant->library
                         ? "%s used %s, so something changed LD_PRELOAD on the way to it."
                         : "%s used %s, which is linked or preloaded; to compare with that, name "
                           "the allocator 'default'.",
                     name, used);
}

static void check_serving(struct variant *variant, const struct profile *profile,
                          struct notes *notes)
{
    double *weights = weigh_processes(
        profile, (const char *const[]){METRIC_ALLOCS, METRIC_BYTES, METRIC_CPU, NULL});
    double unserved = 0, most = -1;
    char *reason = NULL;
    for (size_t i = 0; i < profile->processes.count; i++) {
        char *own = explain_unserved(variant, profile, &profile->processes.items[i]);
        unserved += own ? weights[i] : 0;
        if (own && weights[i] > most) {
            most = weights[i];
            free(reason);
            reason = own;
        } else {
            free(own);
        }
    }
    if (unserved > MOST_UNSERVED_SHARE || !variant->heap.allocations)
        variant_reject(
            variant, VARIANT_NOT_SERVED,
            xasprintf("did not serve the program: %s", reason ? reason : "it allocates nothing."));
    else if (reason)
        notes_add(notes, NOTE_COMPARISON, "%s did not serve a small part of the work: %s",
                  variant->name, reason);
    free(reason);
    free(weights);
}

void heap_check(struct variant *variant, const struct profile *profile, struct notes *notes)
{
    variant->heap = gather_facts(profile);
    if (variant->allocator)
        check_serving(variant, profile, notes);
}
