#include "record/resident/breakdown.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"
#include "os/remote_memory.h"
#include "record/resident/code_claims.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    MIN_GAP_BYTES = 4 * FOOTPRINT_PAGE, /* a smaller one may hold the allocator's headers */
    /* Memory without blocks that is no sign of an unseen heap. */
    GLIBC_ALLOWANCE = 2 << 20,
    OTHER_ALLOWANCE = 8 << 20, /* most allocators keep their tables apart from the blocks */
    THREAD_ALLOWANCE = 64 << 10,
    IDLE_ALLOCATOR_BYTES = 512 << 10, /* what a linked-in one may touch just to start */
    SAMPLES_OF_DOUBT = 16,
    MAX_DRIFT_BYTES = 4 << 20, /* by which other parts may change while a breakdown is dated back */
};

#define MAX_SCANNED_BYTES ((uint64_t)64 << 30) /* of one area, page by page */

typedef VEC(struct claim) claim_list;

/* A survey that is being taken. */
struct surveyor {
    const struct heap_facts *facts;
    pid_t pid;
    claim_list claims; /* in order, and apart */
    int pagemap;
    uint64_t left; /* of the present area's resident bytes */
    uint64_t bytes[OWNERS];
    uint64_t arena_stray_bytes;    /* of the allocator's */
    uint64_t linked_covered_bytes; /* likewise: under seen blocks, in a linked-in one's mappings */
    stray_list strays;
};

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return ORDER(a->start, b->start);
}

/* The claims in order, widened to whole pages, and with none overlapping. Where they did, the one
 * that starts first wins; but a large block lies within its allocator's mapping. */
static claim_list settle_claims(struct heap_facts *facts)
{
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    claim_list settled = {0};
    VEC_SORT(facts->claims, compare_claims);
    VEC_EACH (item, facts->claims) {
        struct claim claim = {item->start & ~page_mask, (item->end + page_mask) & ~page_mask,
                              .owner =
                                  item->owner == OWNER_LARGE_BLOCK ? OWNER_ALLOCATOR : item->owner};
        struct claim *last = VEC_LAST(settled);
        if (last && claim.start < last->end)
            claim.start = last->end;
        if (claim.start >= claim.end)
            continue;
        if (last && last->end == claim.start && last->owner == claim.owner)
            last->end = claim.end;
        else
            VEC_PUSH(settled, claim);
    }
    return settled;
}

bool arena_heap_is_sound(struct arena_heap heap)
{
    uint64_t arena_offset = heap.arena % GLIBC_ARENA_BYTES;
    return arena_offset >= sizeof heap && arena_offset <= 2 * sizeof heap &&
           heap.previous % GLIBC_ARENA_BYTES == 0 && heap.size && heap.size <= heap.writable_size &&
           heap.writable_size <= GLIBC_ARENA_BYTES;
}

bool area_may_be_glibc_arena(const struct area *area)
{
    return area->start % GLIBC_ARENA_BYTES == 0 && area->name[0] != '/';
}

/* Where its header cannot be read, or only by paging it in, the address must do. */
static bool is_glibc_arena(const struct surveyor *surveyor, const struct area *area)
{
    struct arena_heap heap;
    return area_may_be_glibc_arena(area) &&
           (!procfs_resident(surveyor->pagemap, area->start,
                             area->start + (uint64_t)getpagesize()) ||
            !remote_read(surveyor->pid, area->start, &heap, sizeof heap) ||
            arena_heap_is_sound(heap));
}

/* As opposed to a shared mapping of a file on a disk. */
static bool is_shared_memory(const struct area *area)
{
    static const char *const starts[] = {"/dev/zero", "/dev/shm/", "/SYSV",
                                         "/memfd:", "[anon_shmem:"};
    for (size_t i = 0; area->is_shared && i < COUNT_OF(starts); i++)
        if (text_starts_with(area->name, starts[i]))
            return !is_cairns_area(area);
    return false;
}

/* Whose an area is where nothing claims it. */
static enum owner owner_by_name(const struct surveyor *surveyor, const struct area *area)
{
    const struct heap_facts *facts = surveyor->facts;
    if (is_cairns_area(area))
        return OWNER_CAIRN;
    if (strcmp(area->name, "[heap]") == 0)
        return OWNER_ALLOCATOR;
    if (strcmp(area->name, "[stack]") == 0)
        return OWNER_STACK;
    if (*area->name && !text_starts_with(area->name, "[anon:") &&
        !text_starts_with(area->name, "/dev/zero"))
        return OWNER_FILE;
    return facts->uses_sanitizer || (facts->uses_glibc && is_glibc_arena(surveyor, area))
               ? OWNER_ALLOCATOR
               : OWNER_UNKNOWN;
}

/* Takes the resident bytes of a part of the present area. */
static uint64_t take(struct surveyor *surveyor, const struct area *area, uint64_t start,
                     uint64_t end)
{
    uint64_t bytes = surveyor->left;
    if (bytes && end - start < area->end - area->start && end - start <= MAX_SCANNED_BYTES)
        bytes = procfs_resident(surveyor->pagemap, start, end);
    bytes = MIN(bytes, surveyor->left);
    surveyor->left -= bytes;
    return bytes;
}

/* Takes those of a part that no block has ever covered. Unless NULL, `strays` gets them. */
static uint64_t take_gaps(struct surveyor *surveyor, const struct area *area,
                          struct address_range part, stray_list *strays)
{
    uint64_t sum = 0;
    for (struct address_range gap = {.end = part.start}; surveyor->left && gap.end < part.end;) {
        gap = footprint_next_gap(&surveyor->facts->footprint, gap.end, part.end);
        uint64_t bytes =
            gap.end - gap.start >= MIN_GAP_BYTES ? take(surveyor, area, gap.start, gap.end) : 0;
        if (bytes && strays)
            VEC_PUSH(*strays, (struct stray){gap.start, gap.end, bytes});
        sum += bytes;
    }
    return sum;
}

static void take_claim(struct surveyor *surveyor, const struct area *area,
                       struct address_range part, enum owner owner)
{
    uint64_t bytes = take(surveyor, area, part.start, part.end);
    if (owner == OWNER_LINKED_ALLOCATOR &&
        footprint_overlap(&surveyor->facts->footprint, part.start, part.end)) {
        uint64_t left = surveyor->left;
        surveyor->left = bytes;
        bytes = take_gaps(surveyor, area, part, NULL);
        surveyor->linked_covered_bytes += surveyor->left;
        surveyor->bytes[OWNER_ALLOCATOR] += surveyor->left;
        surveyor->left = left;
    }
    surveyor->bytes[owner] += bytes;
}

static void take_unclaimed(struct surveyor *surveyor, const struct area *area,
                           struct address_range part, enum owner owner)
{
    const struct heap_facts *facts = surveyor->facts;
    if (owner == OWNER_UNKNOWN) {
        surveyor->bytes[owner] += take_gaps(surveyor, area, part, &surveyor->strays);
    } else if (owner == OWNER_ALLOCATOR && !area->is_locked && !facts->sample_bytes &&
               !facts->uses_sanitizer) {
        /* Locked and huge pages are resident before they are used. */
        if (area->has_huge_pages)
            part.end -= MIN(part.end - part.start, 2 * HUGE_PAGE_BYTES);
        uint64_t bytes = take_gaps(surveyor, area, part, &surveyor->strays);
        surveyor->arena_stray_bytes += bytes;
        surveyor->bytes[owner] += bytes;
    }
}

/* The kernel merges neighbouring mappings, so an area may have several owners. `first` is the first
 * claim that does not end before it. */
static void divide_area(struct surveyor *surveyor, const struct area *area, size_t first)
{
    enum owner owner = owner_by_name(surveyor, area);
    surveyor->left = area->rss;
    uint64_t done = area->start;
    for (size_t i = first; surveyor->left && i < surveyor->claims.count &&
                           surveyor->claims.items[i].start < area->end;
         i++) {
        const struct claim *claim = &surveyor->claims.items[i];
        struct address_range part = {MAX(claim->start, area->start), MIN(claim->end, area->end)};
        take_unclaimed(surveyor, area, (struct address_range){done, part.start}, owner);
        take_claim(surveyor, area, part, claim->owner);
        done = part.end;
    }
    take_unclaimed(surveyor, area, (struct address_range){done, area->end}, owner);
    surveyor->bytes[owner == OWNER_UNKNOWN ? OWNER_ALLOCATOR : owner] += surveyor->left;
}

static uint64_t count_untouched(const struct heap_facts *facts, int pagemap)
{
    uint64_t bytes = 0, page_mask = (uint64_t)getpagesize() - 1;
    VEC_EACH (claim, facts->claims) {
        uint64_t start = (claim->start + page_mask) & ~page_mask, end = claim->end & ~page_mask;
        if (claim->owner == OWNER_LARGE_BLOCK && start < end && end - start <= MAX_SCANNED_BYTES)
            bytes += end - start - procfs_resident(pagemap, start, end);
    }
    return bytes;
}

static void move_bytes(struct surveyor *surveyor, enum owner from, enum owner to, uint64_t most)
{
    uint64_t bytes = MIN(surveyor->bytes[from], most);
    surveyor->bytes[from] -= bytes;
    surveyor->bytes[to] += bytes;
}

static uint64_t find_allowance(const struct surveyor *surveyor, bool uses_only_glibc)
{
    const struct heap_facts *facts = surveyor->facts;
    uint64_t used = surveyor->bytes[OWNER_ALLOCATOR] - surveyor->arena_stray_bytes;
    uint64_t bytes = uses_only_glibc ? GLIBC_ALLOWANCE + used / 32 : OTHER_ALLOWANCE + used / 4;
    if (facts->sample_bytes) /* most blocks are unknown */
        bytes += 2 * (facts->peak_bytes + facts->inherited_bytes) +
                 SAMPLES_OF_DOUBT * facts->sample_bytes;
    return bytes + facts->tids.count * THREAD_ALLOWANCE;
}

/* Decides what the memory without seen blocks is. */
static void judge_strays(struct surveyor *surveyor, struct module_traits traits,
                         struct survey *survey)
{
    const struct heap_facts *facts = surveyor->facts;
    uint64_t *bytes = surveyor->bytes, covered = surveyor->linked_covered_bytes;
    uint64_t stray_bytes = bytes[OWNER_UNKNOWN] + surveyor->arena_stray_bytes;
    bool uses_only_glibc =
        facts->uses_glibc && !facts->has_several_allocators && !traits.has_allocator;
    survey->allowance = find_allowance(surveyor, uses_only_glibc) + traits.tls_bytes;
    survey->tls_bytes = traits.tls_bytes;
    move_bytes(surveyor, OWNER_UNKNOWN, OWNER_FILE, traits.tls_bytes);
    if (facts->has_earlier_memory) {
        move_bytes(surveyor, OWNER_UNKNOWN, OWNER_ALLOCATOR, facts->inherited_bytes);
    } else if (traits.has_go) {
        move_bytes(surveyor, OWNER_UNKNOWN, OWNER_MAPPING, UINT64_MAX);
    } else if (facts->knows_all && stray_bytes > survey->allowance) {
        move_bytes(surveyor, OWNER_ALLOCATOR, OWNER_UNKNOWN, surveyor->arena_stray_bytes);
        survey->strays = surveyor->strays;
        surveyor->strays = (stray_list){0};
    }
    /* Where seen blocks fill its mappings, the hooks do see that allocator. */
    if (covered && !uses_only_glibc && bytes[OWNER_LINKED_ALLOCATOR] <= survey->allowance)
        move_bytes(surveyor, OWNER_LINKED_ALLOCATOR, OWNER_ALLOCATOR, UINT64_MAX);
    else if (bytes[OWNER_LINKED_ALLOCATOR] <= IDLE_ALLOCATOR_BYTES + covered / 4)
        move_bytes(surveyor, OWNER_LINKED_ALLOCATOR, OWNER_MAPPING, UINT64_MAX);
}

/* Divides what is resident for malloc, once `heap_asked` is set. */
static void divide_malloc_bytes(struct survey *survey, const struct heap_facts *facts,
                                uint64_t bytes)
{
    struct profile_breakdown *breakdown = &survey->breakdown;
    uint64_t touched = breakdown->heap_asked - MIN(breakdown->heap_asked, survey->untouched_bytes);
    breakdown->heap = MIN(touched, bytes);
    breakdown->inherited = MIN(facts->inherited_bytes, bytes - breakdown->heap);
    breakdown->allocator = bytes - breakdown->heap - breakdown->inherited;
}

struct survey survey_take(pid_t pid, struct heap_facts *facts, struct map *verdicts)
{
    struct survey survey = {
        .breakdown = {.time_ns = facts->time_ns, .heap_asked = facts->live_bytes}};
    struct profile_breakdown *breakdown = &survey.breakdown;
    struct surveyor surveyor = {facts, pid, .pagemap = procfs_open(pid, "pagemap")};
    if (surveyor.pagemap < 0)
        return survey;
    area_list areas = procfs_areas(pid, true);
    survey.untouched_bytes = count_untouched(facts, surveyor.pagemap);
    struct module_traits traits = claim_modules(facts, pid, &areas);
    survey.has_go = traits.has_go;
    survey.linked_allocator = claim_linked_allocators(facts, pid, verdicts);
    surveyor.claims = settle_claims(facts);

    size_t next = 0;
    VEC_EACH (area, areas) {
        while (next < surveyor.claims.count && surveyor.claims.items[next].end <= area->start)
            next++;
        if (is_shared_memory(area))
            surveyor.bytes[OWNER_SHARED] += area->rss;
        else
            divide_area(&surveyor, area, next);
        breakdown->rss += area->rss;
        survey.has_locked_memory |= area->is_locked;
        survey.has_huge_pages |= area->has_huge_pages;
    }
    judge_strays(&surveyor, traits, &survey);
    divide_malloc_bytes(&survey, facts, surveyor.bytes[OWNER_ALLOCATOR]);
    breakdown->unseen = surveyor.bytes[OWNER_LINKED_ALLOCATOR];
    breakdown->mappings = surveyor.bytes[OWNER_MAPPING];
    breakdown->shared = surveyor.bytes[OWNER_SHARED];
    breakdown->files = surveyor.bytes[OWNER_FILE];
    breakdown->stacks = surveyor.bytes[OWNER_STACK];
    breakdown->cairn = surveyor.bytes[OWNER_CAIRN];
    VEC_FREE(surveyor.claims);
    VEC_FREE(surveyor.strays);
    areas_free(&areas);
    close(surveyor.pagemap);
    /* The page tables are read last. In a process that has gone they seem empty. */
    struct memory_status status;
    if (!procfs_memory(pid, &status)) {
        VEC_FREE(survey.strays);
        return (struct survey){0};
    }
    breakdown->swap = status.swap;
    return survey;
}

void survey_date_back(struct survey *survey, const struct heap_facts *facts, uint64_t max_rss,
                      uint64_t *others_near_peak)
{
    struct profile_breakdown *breakdown = &survey->breakdown;
    uint64_t in_malloc = breakdown_malloc_bytes(breakdown), others = breakdown->rss - in_malloc;
    if (facts->live_bytes >= facts->peak_bytes - facts->peak_bytes / 16) {
        *others_near_peak = others;
        return;
    }
    uint64_t returned =
        max_rss > breakdown->rss + breakdown->rss / 32 ? max_rss - breakdown->rss : 0;
    uint64_t drift = MAX(others, *others_near_peak) - MIN(others, *others_near_peak) +
                     (returned ? facts->unmapped_bytes : 0);
    uint64_t then = in_malloc + returned;
    bool was_touched = facts->peak_bytes <= then + then / 8 + survey->untouched_bytes;
    if (facts->has_grown_since_peak || !was_touched || returned > facts->footprint.bytes ||
        drift > MAX(max_rss / 16, MAX_DRIFT_BYTES))
        return;
    breakdown->time_ns = facts->peak_ns;
    breakdown->rss += returned;
    breakdown->heap_asked = facts->peak_bytes;
    divide_malloc_bytes(survey, facts, then);
}
