#include "record/heap/journal.h"

#include "record/heap/ledger.h"

#include <sys/param.h>

#define NO_CHANGE UINT32_MAX

void journal_open(struct journal *journal, struct ledger *ledger, struct image *image,
                  uint32_t thread)
{
    journal->image = image;
    journal->thread = thread;
    journal->changes.count = journal->batches.count = journal->settled = 0;
    journal->own = (struct peak_place){image->tally.levels[SPACE_HEAP].peak, NO_CHANGE};
    journal->tree = (struct peak_place){ledger->tree[SPACE_HEAP].peak, NO_CHANGE};
    ledger->open_journals++;
}

static inline int64_t bytes_of(struct change change)
{
    return change.size + (change.size < 0);
}

static inline struct batch add_up(const struct change *changes, const struct run *run)
{
    int64_t net = 0, high = 0, frees = 0, freed = 0;
    uint32_t high_end = run->first, end = run[1].first;
    for (uint32_t i = run->first; i < end;) {
        int64_t size = changes[i++].size, is_free = size >> 63; /* all ones if so */
        net += size - is_free;
        frees -= is_free;
        freed += ~size & is_free;
        high_end = net > high ? i : high_end;
        high = MAX(net, high);
    }
    return (struct batch){.rank = run->rank,
                          .time = run->time,
                          .first = run->first,
                          .high_end = high_end,
                          .end = end,
                          .allocs = end - run->first - (uint32_t)frees,
                          .net = net,
                          .high = high,
                          .high_time = run->time,
                          .traffic = (uint64_t)(net + 2 * freed),
                          .last_block = run[1].last_block};
}

static inline void append(struct batch *batch, const struct batch *next)
{
    if (batch->net + next->high > batch->high) {
        batch->high = batch->net + next->high;
        batch->high_end = next->high_end;
        batch->high_time = next->high_time;
    }
    batch->end = next->end;
    batch->allocs += next->allocs;
    batch->net += next->net;
    batch->traffic += next->traffic;
    batch->last_block = next->last_block;
}

/* An early allocation adds to space-time and an early free takes from it, so the larger bounds
 * both.
 */
static inline uint64_t unstamped_bytes(const struct change *changes, const struct run *run,
                                       const struct batch *sum)
{
    int64_t first = run->stamp ? bytes_of(changes[run->first]) : 0;
    return (sum->traffic - (uint64_t)labs(first) + (uint64_t)labs(sum->net - first)) / 2;
}

void journal_add_runs(struct journal *journal, const struct run *runs, size_t count, bool is_ahead,
                      struct unstamped *unstamped)
{
    const struct change *changes = journal->changes.items;
    bool may_append = journal->batches.count;
    for (const struct run *run = runs; run < runs + count; run++) {
        if (run->stamp) {
            unstamped_end(unstamped, run->time);
            unstamped->time = run->time;
            may_append &= !is_ahead || run->stamp >= WIRE_STAMP_CONTINUED;
        }
        if (run->first == run[1].first)
            continue;
        struct batch sum = add_up(changes, run), *last = VEC_LAST(journal->batches);
        if (sum.end - sum.first > !!run->stamp)
            unstamped->bytes += unstamped_bytes(changes, run, &sum);
        /* Where threads race, a batch may move no more bytes out of order than a run does. */
        if (may_append && (!is_ahead || last->traffic + sum.traffic <= WIRE_RUN_BYTES))
            append(last, &sum);
        else
            VEC_PUSH(journal->batches, sum);
        may_append = true;
    }
}

static inline void settle_level(struct level *level, struct peak_place *place,
                                const struct batch *batch, const uint32_t *stack,
                                const uint32_t *tally)
{
    if (level->peak != place->peak)
        *place = (struct peak_place){level->peak, batch->first};
    level_raise(level, (uint64_t)batch->high, batch->high_time, stack, tally);
    if (level->peak != place->peak)
        *place = (struct peak_place){level->peak, batch->high_end};
    level->live += (uint64_t)(batch->net - batch->high);
}

/* The sites were ahead of the levels, so a new peak found them with too many changes made. */
static void correct_shares(const struct journal *journal, const struct level *tree)
{
    struct tally *tally = &journal->image->tally;
    for (size_t i = MIN(journal->own.first, journal->tree.first); i < journal->changes.count; i++) {
        struct change change = journal->changes.items[i];
        struct site *site = &tally->sites.items[change.site];
        site_save_shares(site, &tally->levels[SPACE_HEAP], tree);
        site->own_share.bytes -= i >= journal->own.first ? (uint64_t)bytes_of(change) : 0;
        site->tree_share.bytes -= i >= journal->tree.first ? (uint64_t)bytes_of(change) : 0;
    }
}

void journal_settle(struct journal *journal, struct ledger *ledger, uint64_t limit)
{
    struct image *image = journal->image;
    struct tally *tally = &image->tally;
    struct level *tree = &ledger->tree[SPACE_HEAP];
    while (!journal_is_settled(journal) && journal_next_rank(journal) <= limit) {
        const struct batch *batch = &journal->batches.items[journal->settled++];
        uint32_t highest = batch->high_end - (batch->high_end > batch->first);
        const uint32_t *stack = &tally->sites.items[journal->changes.items[highest].site].stack;
        settle_level(&tally->levels[SPACE_HEAP], &journal->own, batch, stack, &tally->number);
        settle_level(tree, &journal->tree, batch, stack, &tally->number);
        if (batch->allocs)
            tally->threads.items[journal->thread].last_block = batch->last_block;
        image->blocks.count += 2 * (uint64_t)batch->allocs - (batch->end - batch->first);
        ledger->now = MAX(ledger->now, batch->time);
        ledger->timeline.allocs += batch->allocs;
        ledger->timeline.bytes_left -= (int64_t)batch->traffic;
    }
    if (!journal_is_settled(journal))
        return;
    correct_shares(journal, tree);
    journal->image = NULL;
    ledger->open_journals--;
    ledger_count_traffic(ledger, 0);
}

void journal_free(struct journal *journal)
{
    VEC_FREE(journal->changes);
    VEC_FREE(journal->batches);
}
