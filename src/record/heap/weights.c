/* The ledger of a sampled heap (wire/poisson.h). A sample counts as itself divided by its chance of
 * being taken, so sums are right on average whatever sizes a stack mixes. */
#include "record/heap/ledger.h"

#include "wire/poisson.h"

#include <math.h>

struct weight {
    uint64_t count, bytes;
    double chance;
};

/* Fractions are rounded at random, in a way that comes out the same at the block's free. */
static struct weight weigh(const struct ledger *ledger, uint64_t address, struct block block)
{
    double chance = -expm1(-((double)block.size + 1) / (double)ledger->settings.sample_bytes);
    uint64_t state = hash_mix(address) + block.born / BLOCK_TIME_STEP;
    double dither = (double)(poisson_random(&state) >> 11) * 0x1p-53;
    return (struct weight){(uint64_t)(1 / chance + dither),
                           block.size + (uint64_t)((double)block.size * (1 / chance - 1) + dither),
                           chance};
}

void weights_allocate(struct ledger *ledger, struct image *image, uint32_t site_index,
                      uint64_t address, uint64_t size)
{
    struct block block = {size, ledger->now, site_index, false};
    if (!blocks_put(&image->blocks, address, block))
        ledger_replace(ledger, image, address, block);
    struct weight weight = weigh(ledger, address, block);
    struct site *site = &image->tally.sites.items[site_index];
    site_touch(site, &ledger->timeline);
    site_grow(site, SPACE_HEAP, &image->tally, ledger->tree, weight.bytes, ledger->now);
    site_count_sizes(site, size_bin(size), weight.count);
    site->allocs += weight.count;
    site->bytes += weight.bytes;
    double count_variance = (1 - weight.chance) / (weight.chance * weight.chance);
    site_extras(site)->allocs_variance += count_variance;
    site_extras(site)->bytes_variance += count_variance * (double)size * (double)size;
    ledger->timeline.allocs += weight.count;
    ledger->heap_samples++;
    ledger_count_traffic(ledger, weight.bytes);
}

void weights_count_free(struct ledger *ledger, struct image *image, uint64_t address,
                        struct block block)
{
    struct weight weight = weigh(ledger, address, block);
    uint64_t *last_block =
        &image->tally.threads.items[image->tally.sites.items[block.site].thread].last_block;
    block.size = weight.bytes;
    ledger_count_frees(ledger, image, address, block, weight.count);
    *last_block = *last_block == address ? 0 : *last_block;
}

void weights_release(struct ledger *ledger, struct image *image, uint64_t address)
{
    struct block block;
    if (blocks_take(&image->blocks, address, &block))
        weights_count_free(ledger, image, address, block);
    else
        image->unknown_frees++;
}
