#include "record/resident/page_watch.h"

#include "os/time.h"
#include "record/resident/page_count.h"
#include "record/tally/earlier_peaks.h"

#include <sys/param.h>

enum {
    BUSY_BUDGET_NS = 12000000,
    BUSY_PER_THOUSAND = 8,
    IDLE_BUDGET_NS = 40000000,
    IDLE_PER_THOUSAND = 25,
    IDLE_ALLOCS = 1000, /* these two between two reviews */
    IDLE_CPU_NS = 8000000,
    /* Counts of many small processes would slow a shell script and explain nothing. */
    SMALL_BYTES = 8 << 20,
    SMALL_COUNTS = 16,
    LEAST_LEVEL_NS = 60000000,
};

void page_budget_review(struct page_budget *budget, const struct ledger *ledger, uint64_t cpu_ns)
{
    budget->is_idle = ledger->timeline.allocs - budget->allocs < IDLE_ALLOCS &&
                      cpu_ns - budget->cpu_ns < IDLE_CPU_NS;
    budget->cpu_ns = cpu_ns;
    budget->allocs = ledger->timeline.allocs;
}

static bool is_unhurried(struct page_request request)
{
    return request.occasion == OCCASION_SNAPSHOT ||
           (request.occasion == OCCASION_REVIEW && request.budget->is_idle);
}

/* Reviews leave a part of either budget for the end and for snapshots. */
static bool is_affordable(struct page_request request)
{
    enum scan_mode mode = request.ledger->settings.scans;
    if (mode == SCAN_FOR_HOLDERS || (mode == SCAN_AT_END && request.occasion == OCCASION_SNAPSHOT))
        return true;
    uint64_t thousandth = ledger_now_ns(request.ledger) / 1000;
    bool is_idle = is_unhurried(request);
    uint64_t limit = is_idle ? MAX(thousandth * IDLE_PER_THOUSAND, IDLE_BUDGET_NS)
                             : MAX(thousandth * BUSY_PER_THOUSAND, BUSY_BUDGET_NS);
    uint64_t spent = is_idle ? request.budget->idle_ns : request.budget->busy_ns;
    if (request.occasion == OCCASION_REVIEW)
        limit = limit / 4 * 3;
    return spent + page_count_estimate_ns(request.image) < limit;
}

static uint64_t live_bytes(const struct image *image)
{
    return image->tally.levels[SPACE_HEAP].live;
}

static void follow_level(struct page_watch *watch, const struct image *image, uint64_t now_ns)
{
    uint64_t live = live_bytes(image), slack = tally_run_level(&image->tally, SPACE_HEAP).peak / 32;
    if (live > watch->level_bytes + slack || live + slack < watch->level_bytes ||
        !watch->level_since_ns) {
        watch->level_bytes = live;
        watch->level_since_ns = now_ns;
    }
}

/* How much the allocator may be keeping of what was freed, times for how long. */
static double retention_of(const struct page_watch *watch, const struct image *image, uint64_t rss,
                           uint64_t now_ns)
{
    uint64_t live = live_bytes(image), peak = tally_run_level(&image->tally, SPACE_HEAP).peak;
    uint64_t level_ns = now_ns - MIN(watch->level_since_ns, now_ns);
    if (live > peak / 4 * 3 || peak - live < SMALL_BYTES || level_ns < LEAST_LEVEL_NS)
        return 0;
    return (double)(rss - MIN(rss, live)) * (double)level_ns;
}

/* While RSS climbs a count would soon be out of date, so the steps are then longer. */
static bool review_wants_count(struct page_watch *watch, struct page_request request)
{
    uint64_t rss = request.rss;
    bool is_climbing = rss > watch->reviewed_rss + watch->reviewed_rss / 256;
    unsigned step = !is_climbing ? 32 : request.ledger->settings.scans == SCAN_FOR_HOLDERS ? 10 : 2;
    watch->reviewed_rss = rss;
    return rss > watch->tried_rss + watch->tried_rss / step ||
           retention_of(watch, request.image, rss, ledger_now_ns(request.ledger)) >
               2 * watch->tried_retention;
}

static bool is_small(const struct image *image)
{
    return image->blocks.coverage.footprint.bytes + image->tally.levels[SPACE_MAPPED].peak <
           SMALL_BYTES;
}

bool page_watch_is_due(struct page_watch *watch, struct page_request request)
{
    const struct image *image = request.image;
    enum scan_mode mode = request.ledger->settings.scans;
    if (!mode || !image->entry || !image->identity.outer_pid)
        return false;
    follow_level(watch, image, ledger_now_ns(request.ledger));
    if (request.occasion == OCCASION_REVIEW && !review_wants_count(watch, request))
        return false;
    if (mode == SCAN_IF_CHEAP && request.occasion != OCCASION_SNAPSHOT && is_small(image) &&
        (request.occasion == OCCASION_REVIEW || request.budget->small_counts++ >= SMALL_COUNTS))
        return false;
    return is_affordable(request);
}

static bool knows_all_blocks(const struct ledger *ledger, const struct image *image)
{
    return image_knows_all(image) && !image->has_earlier_memory && !image->is_partly_seen &&
           !image->missed_frees && !ledger->lost_events && !image->inherited_pages.is_full &&
           !(image->unknown_frees && image->identity.origin == WIRE_ORIGIN_EXEC);
}

/* RSS stays high while a program frees its heap, but that does not explain how it got there. */
static bool is_nearer_peak(const struct profile_breakdown *now,
                           const struct profile_breakdown *best, const struct heap_facts *facts,
                           enum page_occasion occasion)
{
    if (now->rss <= best->rss)
        return false;
    if (facts->has_grown_since_peak || facts->live_bytes >= facts->peak_bytes / 8 * 7)
        return true;
    return now->heap + now->mappings >= MAX(best->heap + best->mappings, facts->peak_bytes / 2) &&
           occasion != OCCASION_END;
}

unsigned page_watch_count(struct page_watch *watch, struct page_request request,
                          const struct heap_facts *facts)
{
    struct image *image = request.image;
    uint64_t start_ns = thread_cpu_ns();
    struct page_count count =
        page_count_take(image, facts, knows_all_blocks(request.ledger, image));
    *(is_unhurried(request) ? &request.budget->idle_ns : &request.budget->busy_ns) +=
        thread_cpu_ns() - start_ns;

    uint64_t rss = count.breakdown.rss, tried_rss = MAX(rss, request.rss);
    double retention = retention_of(watch, image, tried_rss, facts->time_ns);
    bool stands_for[PAGE_MOMENTS] = {
        [PAGES_AT_PEAK] = is_nearer_peak(
            &count.breakdown, &watch->accounts[PAGES_AT_PEAK].breakdown, facts, request.occasion),
        [PAGES_AFTER_FALL] = request.occasion != OCCASION_END && retention > watch->tried_retention,
        [PAGES_AT_END] = request.occasion >= OCCASION_SNAPSHOT};
    watch->tried_rss = MAX(watch->tried_rss, tried_rss);
    watch->tried_retention = MAX(watch->tried_retention, retention);
    unsigned moments = 0;
    for (enum page_moment moment = 0; rss && moment < PAGE_MOMENTS; moment++) {
        if (!stands_for[moment])
            continue;
        moments |= 1u << moment;
        watch->accounts[moment] = (struct profile_account){
            .moment = moment,
            .level_ns = facts->time_ns - MIN(watch->level_since_ns, facts->time_ns),
            .breakdown = count.breakdown};
        image->tally.pages[moment].count = 0;
        VEC_EACH (share, count.shares)
            VEC_PUSH(image->tally.pages[moment], *share);
    }
    VEC_FREE(count.shares);
    return moments;
}

void page_watch_forget_end(struct page_watch *watch, struct image *image)
{
    watch->accounts[PAGES_AT_END] = (struct profile_account){0};
    VEC_FREE(image->tally.pages[PAGES_AT_END]);
}

static bool is_about(uint64_t value, uint64_t other, uint64_t rss)
{
    return MAX(value, other) - MIN(value, other) <= MAX(rss / 16, 1 << 20);
}

/* The count knows better which blocks are resident. */
static struct profile_breakdown join(const struct survey *survey, struct profile_breakdown counted)
{
    struct profile_breakdown breakdown = survey->breakdown;
    if (!survey->has_huge_pages) {
        counted.allocator -= counted.huge_slack;
        counted.huge_slack = 0;
    }
    if (!breakdown.rss || breakdown.time_ns != counted.time_ns ||
        !is_about(breakdown.rss, counted.rss, counted.rss))
        return counted;
    uint64_t own = breakdown.heap + breakdown.allocator;
    breakdown.heap = MIN(counted.heap, own);
    breakdown.allocator = own - breakdown.heap;
    breakdown_split(&breakdown, &counted);
    return breakdown;
}

void page_watch_describe(const struct page_watch *watch, const struct survey surveys[PAGE_MOMENTS],
                         struct residency *residency)
{
    struct profile_breakdown *highest = &residency->breakdown;
    for (enum page_moment moment = 0; moment < PAGE_MOMENTS; moment++) {
        struct profile_account *account = &residency->accounts[moment];
        *account = watch->accounts[moment];
        if (moment == PAGES_AT_PEAK && account->breakdown.rss < residency->max_rss_bytes / 2)
            *account = (struct profile_account){0};
        if (!account->breakdown.rss)
            continue;
        account->breakdown = join(&surveys[moment], account->breakdown);
        if (!highest->rss) /* it has never stood still for a survey */
            *highest = account->breakdown;
        if (!highest->is_split &&
            is_about(highest->rss, account->breakdown.rss, highest->rss / 2) &&
            is_about(highest->heap, account->breakdown.heap, highest->rss / 2))
            breakdown_split(highest, &account->breakdown);
    }
}
