#include "record/ledger/ledger.h"

#include "record/ledger/weights.h"

#include <sys/param.h>

void ledger_init(struct ledger *ledger, const struct clock *clock, const char *agent_path)
{
    *ledger = (struct ledger){.clock = *clock, .agent_path = agent_path, .settings.heap = true};
    stacks_init(&ledger->stacks);
    running_timeline_init(&ledger->timeline);
}

void ledger_free(struct ledger *ledger)
{
    roster_free(&ledger->roster);
    stacks_free(&ledger->stacks);
    concerns_free(&ledger->concerns);
    pool_names_free(&ledger->pool_names);
    pauses_free(&ledger->pauses);
    running_timeline_free(&ledger->timeline);
}

uint64_t lifetime_limit_ns(unsigned bin)
{
    uint64_t limit = 1000;
    while (bin--)
        limit *= 10;
    return limit;
}

void ledger_calibrate(struct ledger *ledger)
{
    clock_calibrate(&ledger->clock);
    for (unsigned bin = 0; bin < LIFETIME_BINS - 1; bin++)
        ledger->lifetime_limits[bin] =
            (uint64_t)((double)lifetime_limit_ns(bin) / ledger->clock.ns_per_tick);
    ledger->lifetime_limits[LIFETIME_BINS - 1] = UINT64_MAX;
    for (unsigned bit = 0, bin = 0; bit < 64; bit++) {
        while (ledger->lifetime_limits[bin] < (uint64_t)1 << bit)
            bin++;
        ledger->lifetime_bins[63 - bit] = (uint8_t)bin;
    }
}

uint64_t ledger_advance(struct ledger *ledger, uint64_t time)
{
    ledger->now = MAX(ledger->now, time);
    return timeline_pass_time(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now);
}

/* No figure changes faster than the traffic. */
static uint64_t bytes_to_limit(struct heap_figures figures, struct heap_figures limits)
{
    if (figures.allocated >= limits.allocated || figures.freed >= limits.freed ||
        figures.live >= limits.live)
        return 0;
    return MIN(MIN(limits.allocated - figures.allocated, limits.freed - figures.freed),
               limits.live - figures.live);
}

void ledger_pass_bytes(struct ledger *ledger)
{
    struct trigger *trigger = ledger->trigger;
    uint64_t live = ledger->tree[SPACE_HEAP].live,
             freed = (timeline_traffic(&ledger->timeline) - live) / 2;
    struct heap_figures figures = {freed + live, freed, live};
    if (trigger && !bytes_to_limit(figures, trigger->limits))
        trigger->reached(trigger, figures);
    timeline_pass_bytes(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now,
                        trigger ? bytes_to_limit(figures, trigger->limits) : UINT64_MAX);
}

void ledger_replace(struct ledger *ledger, struct image *image, uint64_t address,
                    struct block block)
{
    if (ledger->settings.sample_bytes)
        weights_release(ledger, image, address);
    else
        ledger_release(ledger, image, address);
    image->missed_frees++;
    blocks_put(&image->blocks, address, block);
}

void ledger_begin_move(struct image *image, uint32_t thread, uint64_t address)
{
    struct block block;
    if (blocks_take(&image->blocks, address, &block))
        VEC_PUSH(image->moving, (struct moving_block){address, thread, block});
}

uint64_t ledger_end_move(struct ledger *ledger, struct image *image, uint32_t thread,
                         uint64_t address, bool succeeded)
{
    for (size_t i = image->moving.count; i--;) {
        struct moving_block moving = image->moving.items[i];
        if (moving.address != address || moving.thread != thread)
            continue;
        VEC_SWAP_REMOVE(image->moving, i);
        if (succeeded && ledger->settings.sample_bytes)
            weights_count_free(ledger, image, address, moving.block);
        else if (succeeded)
            ledger_count_frees(ledger, image, address, moving.block, 1);
        else if (!blocks_put(&image->blocks, address, moving.block))
            ledger_replace(ledger, image, address, moving.block);
        return moving.block.size;
    }
    image->unknown_frees += succeeded;
    return LEDGER_NO_BLOCK;
}

static void count_mapping(struct ledger *ledger, struct image *image, struct mapping mapping,
                          bool is_new)
{
    if (mapping.kind != MAPPING_ANONYMOUS && mapping.kind != MAPPING_FILE)
        return;
    struct site *site = &image->tally.sites.items[mapping.site];
    site_touch(site, &ledger->timeline);
    (is_new ? site_grow : site_shrink)(site, site->space, &image->tally, ledger->tree,
                                       mapping.end - mapping.start, ledger->now);
}

void ledger_unmap(struct ledger *ledger, struct image *image, uint64_t start, uint64_t end,
                  mapping_list *pieces)
{
    size_t first = pieces->count;
    mappings_cut(&image->mappings, start, end, pieces);
    for (size_t i = first; i < pieces->count; i++)
        count_mapping(ledger, image, pieces->items[i], false);
}

void ledger_map(struct ledger *ledger, struct image *image, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    mapping_list replaced = {0};
    ledger_unmap(ledger, image, mapping.start, mapping.end, &replaced);
    VEC_FREE(replaced);
    mappings_add(&image->mappings, mapping);
    count_mapping(ledger, image, mapping, true);
}

void ledger_protect(struct ledger *ledger, struct image *image, enum mapping_kind from,
                    struct mapping change)
{
    mapping_list pieces = {0};
    mappings_cut(&image->mappings, change.start, change.end, &pieces);
    VEC_EACH (piece, pieces) {
        if (piece->kind == from) {
            count_mapping(ledger, image, *piece, false);
            *piece = (struct mapping){piece->start, piece->end, change.kind, change.site};
            count_mapping(ledger, image, *piece, true);
        }
        mappings_add(&image->mappings, *piece);
    }
    VEC_FREE(pieces);
}

static uint64_t monotonic_now(const struct ledger *ledger)
{
    return ledger->clock.start_ns + clock_to_ns(&ledger->clock, ledger->now);
}

void ledger_pause(struct ledger *ledger, struct image *image)
{
    image->has_paused = true;
    if (!image->pauses++)
        pauses_begin(&ledger->pauses, image->identity.outer_pid, monotonic_now(ledger));
}

void ledger_resume(struct ledger *ledger, struct image *image)
{
    if (image->pauses && !--image->pauses)
        pauses_end(&ledger->pauses, image->identity.outer_pid, monotonic_now(ledger));
}

void ledger_note_concerns(const struct image *image, struct concerns *concerns)
{
    if (!image->name)
        return;
    concerns_add(concerns, CONCERN_PAUSED, image->name, image->has_paused);
    /* A forked child frees blocks that count in its parent. */
    if (!image->identity.forked_from && !image->has_paused) {
        concerns_add(concerns, CONCERN_UNKNOWN_FREES, image->name, image->unknown_frees);
        concerns_add(concerns, CONCERN_UNKNOWN_POOL_FREES, image->name, image->unknown_pool_frees);
    }
    concerns_add(concerns, CONCERN_MISSED_FREES, image->name, image->missed_frees);
}
