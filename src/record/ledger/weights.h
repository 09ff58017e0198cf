/* The ledger of a sampled heap (wire/poisson.h). A sample counts as itself divided by its chance of
 * being taken, so sums are right on average whatever sizes a stack mixes. */
#pragma once

#include "record/ledger/ledger.h"

void weights_allocate(struct ledger *ledger, struct image *image, uint32_t site, uint64_t address,
                      uint64_t size);

/* For a block that has been taken out of the image's. */
void weights_count_free(struct ledger *ledger, struct image *image, uint64_t address,
                        struct block block);

void weights_release(struct ledger *ledger, struct image *image, uint64_t address);
