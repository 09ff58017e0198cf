#include "record/resident/bypass.h"

#include "os/time.h"
#include "record/tally/earlier_peaks.h"

#include <sys/param.h>

enum {
    /* A suspicion counts from the first age, and cannot be taken back after the second. */
    CREDIBLE_NS = 100000000,
    FINAL_NS = 2000000000,
    MIN_SPIKE_BYTES = 16 << 20,
    /* What an allocator's count may have beyond the bytes that were asked for. */
    GLIBC_BLOCK_BYTES = 32,
    GLIBC_THREAD_BYTES = 512 << 10,
    OTHER_BLOCK_BYTES = 4096,
    OTHER_THREAD_BYTES = 8 << 20,
};

static uint64_t excess(uint64_t bytes, uint64_t explained)
{
    return bytes - MIN(bytes, explained);
}

/* Keeps the largest amount, and the cause that says most. */
static void prove(struct bypass *proven, struct bypass found)
{
    if (!found.bytes)
        return;
    uint64_t bytes = MAX(proven->bytes, found.bytes);
    if (found.bytes > (proven->allocator ? 2 * proven->bytes : proven->bytes) ||
        (found.allocator && 2 * found.bytes > proven->bytes))
        *proven = found;
    proven->bytes = bytes;
}

void bypass_add_survey(struct bypass_evidence *evidence, struct survey *survey,
                       const struct heap_facts *facts, bool is_last)
{
    const struct profile_breakdown *breakdown = &survey->breakdown;
    prove(&evidence->proven, (struct bypass){breakdown->unseen, survey->linked_allocator});
    /* Strays explain nothing: they may be the start of a spike. */
    uint64_t strays = 0;
    VEC_EACH (stray, survey->strays)
        strays += stray->bytes;
    uint64_t others = breakdown->rss - breakdown_malloc_bytes(breakdown) - breakdown->mappings;
    evidence->most_surveyed_bytes =
        MAX(evidence->most_surveyed_bytes, excess(others, excess(strays, survey->tls_bytes)));
    evidence->has_last_survey = is_last && breakdown->rss && facts->uses_glibc &&
                                !facts->has_several_allocators && facts->knows_all &&
                                !facts->is_fork && !facts->sample_bytes &&
                                !survey->has_locked_memory && !survey->has_go;
    /* A fork's claims are those that its parent had a moment after it. */
    bool is_exact = is_last && facts->tids.count == 1 && !facts->is_fork;
    if (survey->strays.count)
        VEC_PUSH(evidence->suspicions,
                 (struct suspicion){monotonic_ns(), survey->strays, survey->allowance,
                                    survey->tls_bytes, is_exact});
    survey->strays = (stray_list){0};
}

void bypass_add_count(struct bypass_evidence *evidence, struct glibc_count count,
                      const struct heap_facts *facts)
{
    if (!facts->knows_all)
        return;
    uint64_t threads = facts->tids.count + 1, bytes;
    if (facts->uses_glibc && !facts->has_several_allocators) {
        /* Fast bins hold no more than was once live, and only small chunks. */
        uint64_t caches = threads * GLIBC_THREAD_BYTES + facts->peak_bytes / 16;
        bytes = excess(count.bytes,
                       facts->peak_bytes + facts->allocations * GLIBC_BLOCK_BYTES + caches);
        if (facts->tids.count == 1)
            bytes = MAX(
                bytes, excess(count.bytes - count.small_bytes,
                              facts->live_bytes + facts->live_blocks * GLIBC_BLOCK_BYTES + caches));
    } else {
        bytes = excess(count.bytes, MAX(2 * facts->peak_bytes, facts->footprint.bytes) +
                                        facts->live_blocks * OTHER_BLOCK_BYTES +
                                        threads * OTHER_THREAD_BYTES);
    }
    prove(&evidence->proven, (struct bypass){.bytes = bytes});
}

/* The stray bytes that nothing reported since has explained; 0 if they are within the allowance. */
static struct bypass weigh(const struct suspicion *suspicion, const struct image *image)
{
    uint64_t bytes = 0;
    VEC_EACH (stray, suspicion->strays) {
        uint64_t explained = 0;
        if (!suspicion->is_exact)
            explained =
                footprint_overlap(&image->blocks.coverage.footprint, stray->start, stray->end) +
                footprint_overlap(&image->ever_mapped, stray->start, stray->end);
        bytes += excess(stray->bytes, explained);
    }
    return (struct bypass){.bytes =
                               bytes > suspicion->allowance ? bytes - suspicion->tls_bytes : 0};
}

void bypass_review(struct bypass_evidence *evidence, const struct image *image)
{
    while (evidence->suspicions.count &&
           monotonic_ns() - evidence->suspicions.items->time_ns >= FINAL_NS) {
        prove(&evidence->proven, weigh(evidence->suspicions.items, image));
        VEC_FREE(evidence->suspicions.items->strays);
        VEC_REMOVE(evidence->suspicions, 0);
    }
}

/* Memory that came and went between two surveys shows only in the kernel's max RSS. */
static struct bypass find_spike(const struct bypass_evidence *evidence, const struct image *image,
                                uint64_t max_rss)
{
    if (!evidence->has_last_survey || image->unloads || image->blocks.coverage.footprint.is_full)
        return (struct bypass){0};
    uint64_t heap = MAX(image->blocks.coverage.footprint.bytes,
                        tally_run_level(&image->tally, SPACE_HEAP).peak);
    uint64_t explained = evidence->most_surveyed_bytes + heap + heap / 8 +
                         tally_run_level(&image->tally, SPACE_FILES).peak +
                         tally_run_level(&image->tally, SPACE_MAPPED).peak;
    if (image->thread_stacks.count > 1)
        MAP_EACH (stack, image->thread_stacks)
            explained += stack->value - stack->key;
    uint64_t bytes = excess(max_rss, explained);
    return (struct bypass){.bytes = bytes >= MIN_SPIKE_BYTES ? bytes : 0};
}

struct bypass bypass_judge(const struct bypass_evidence *evidence, const struct image *image,
                           uint64_t max_rss)
{
    struct bypass proven = evidence->proven;
    VEC_EACH (suspicion, evidence->suspicions)
        if (image->ending != PROFILE_ENDING_UNKNOWN ||
            monotonic_ns() - suspicion->time_ns >= CREDIBLE_NS)
            prove(&proven, weigh(suspicion, image));
    prove(&proven, find_spike(evidence, image, max_rss));
    return proven;
}

void bypass_evidence_free(struct bypass_evidence *evidence)
{
    VEC_EACH (suspicion, evidence->suspicions)
        VEC_FREE(suspicion->strays);
    VEC_FREE(evidence->suspicions);
}
