/* The ledger's invariants (base/invariant.h). Sums may wrap, as junk can give any size. */
#include "record/heap/ledger.h"

#include "base/invariant.h"
#include "base/memory.h"

struct recount {
    const struct image *image;
    uint64_t *bytes, *blocks; /* by site */
    uint64_t total_blocks;
};

static void count_block(void *context, uint64_t address, struct block block)
{
    (void)address;
    struct recount *recount = context;
    INVARIANT(block.site < recount->image->tally.sites.count);
    recount->bytes[block.site] += block.size;
    recount->blocks[block.site]++;
    recount->total_blocks++;
}

/* Every allocation of a site is either freed or live, and its live bytes are its blocks' sizes. */
static void check_blocks(const struct ledger *ledger, const struct image *image)
{
    const struct tally *tally = &image->tally;
    struct recount recount = {image, xcalloc(tally->sites.count, sizeof(uint64_t)),
                              xcalloc(tally->sites.count, sizeof(uint64_t)), 0};
    blocks_visit(&image->blocks, count_block, &recount);
    INVARIANT(recount.total_blocks == image->blocks.count);
    VEC_EACH (moving, image->moving)
        count_block(&recount, moving->address, moving->block);
    /* A block of a sampled heap counts for more than itself. */
    for (size_t i = 0; i < tally->sites.count && !ledger->settings.sample_bytes; i++) {
        const struct site *site = &tally->sites.items[i];
        uint64_t blocks = recount.blocks[i];
        for (unsigned bin = 0; bin < LIFETIME_BINS; bin++)
            blocks += site_lifetimes_in(site, bin);
        INVARIANT(site->space != SPACE_HEAP ||
                  (site->live == recount.bytes[i] && site->allocs == blocks));
    }
    free(recount.bytes);
    free(recount.blocks);
}

/* Sites add up to their image, both now and at its peak, and images add up to the tree. */
static void check_levels(const struct ledger *ledger, const struct tally *tally)
{
    uint64_t live[SPACES] = {0}, peak[SPACES] = {0};
    VEC_EACH (site, tally->sites) {
        live[site->space] += site->live;
        peak[site->space] +=
            peak_share_bytes(site->own_share, site->live, &tally->levels[site->space]);
    }
    for (enum space space = 0; space < SPACES; space++) {
        INVARIANT(live[space] == tally->levels[space].live);
        INVARIANT(peak[space] == tally->levels[space].peak);
        uint64_t tree_live = 0;
        VEC_EACH (image, ledger->lineage.running)
            tree_live += (*image)->tally.levels[space].live;
        INVARIANT(tree_live == ledger->tree[space].live);
    }
}

void ledger_check(const struct ledger *ledger, const struct image *image)
{
    if (!CHECKS_INVARIANTS)
        return;
    check_blocks(ledger, image);
    check_levels(ledger, &image->tally);
}
