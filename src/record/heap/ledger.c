#include "record/heap/ledger.h"

#include <sys/param.h>

void ledger_init(struct ledger *ledger, const struct clock *clock)
{
    *ledger = (struct ledger){.clock = *clock, .settings.heap = true};
    ledger->processes = (struct process_table){ledger->tree, .timeline = &ledger->timeline};
    ledger->lineage.table = &ledger->processes;
    stacks_init(&ledger->stacks);
    running_timeline_init(&ledger->timeline);
}

void ledger_free(struct ledger *ledger)
{
    lineage_free(&ledger->lineage);
    process_table_free(&ledger->processes);
    stacks_free(&ledger->stacks);
    pending_notes_free(&ledger->notes);
    plan_server_free(&ledger->plan_server);
    pool_names_free(&ledger->pool_names);
    lock_inquiry_free(&ledger->lock_inquiry);
    VEC_FREE(ledger->pauses.recent);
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
    if (ledger->open_journals) /* the last one to close comes here again */
        return;
    struct trigger *trigger = ledger->trigger;
    uint64_t live = ledger->tree[SPACE_HEAP].live,
             freed = (timeline_traffic(&ledger->timeline) - live) / 2;
    struct heap_figures figures = {freed + live, freed, live};
    if (trigger && !bytes_to_limit(figures, trigger->limits))
        trigger->reached(trigger, figures);
    timeline_pass_bytes(&ledger->timeline, ledger->tree, &ledger->clock, ledger->now,
                        trigger ? bytes_to_limit(figures, trigger->limits) : UINT64_MAX);
}

void ledger_release_within(struct ledger *ledger, struct image *image, uint64_t start,
                           uint64_t size)
{
    struct block block;
    for (uint64_t at = start; at - start < size; at = wire_next_candidate(start, at)) {
        if (!blocks_take(&image->blocks, at, &block))
            continue;
        if (ledger->settings.sample_bytes)
            weights_count_free(ledger, image, at, block);
        else
            ledger_count_frees(ledger, image, at, block, 1);
        return;
    }
}

void ledger_begin_heap(struct ledger *ledger, struct trigger *trigger)
{
    VEC_EACH (image, ledger->lineage.running)
        image_forget_memory(*image);
    memset(ledger->tree, 0, sizeof ledger->tree);
    timeline_forget_memory(&ledger->timeline);
    ledger->trigger = trigger;
}

void ledger_count_frees(struct ledger *ledger, struct image *image, uint64_t address,
                        struct block block, uint64_t count)
{
    struct site *site = &image->tally.sites.items[block.site];
    site_touch(site, &ledger->timeline);
    site_shrink(site, SPACE_HEAP, &image->tally, ledger->tree, block.size, ledger->now);
    site_count_lifetimes(site, ledger_lifetime_bin(ledger, block.born, ledger->now), count);
    bool is_temporary =
        block.is_last || image->tally.threads.items[site->thread].last_block == address;
    site->temporary += is_temporary ? count : 0;
    ledger_count_traffic(ledger, block.size);
}

uint64_t ledger_release(struct ledger *ledger, struct image *image, uint64_t address)
{
    struct block block;
    if (!blocks_take(&image->blocks, address, &block)) {
        image->unknown_frees++;
        return LEDGER_NO_BLOCK;
    }
    ledger_count_frees(ledger, image, address, block, 1);
    return block.size;
}

void ledger_allocate(struct ledger *ledger, struct image *image, uint32_t site_index,
                     uint64_t address, uint64_t size)
{
    struct block block = {size, ledger->now, site_index, false};
    if (!blocks_put(&image->blocks, address, block))
        ledger_replace(ledger, image, address, block);
    struct site *site = &image->tally.sites.items[site_index];
    site_touch(site, &ledger->timeline);
    site_grow(site, SPACE_HEAP, &image->tally, ledger->tree, size, ledger->now);
    site_count_allocation(site, size);
    image->tally.threads.items[site->thread].last_block = address;
    ledger->timeline.allocs++;
    ledger_count_traffic(ledger, size);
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

static uint64_t *last_block_for(const struct image *image, struct block block)
{
    return &image->tally.threads.items[image->tally.sites.items[block.site].thread].last_block;
}

/* Stands for the block that a thread is moving, whose address may already be another block's. */
static uint64_t in_move_by(uint32_t thread)
{
    return (uint64_t)1 << 63 | thread;
}

void ledger_begin_move(struct image *image, uint32_t thread, uint64_t address)
{
    struct block block;
    if (!blocks_take(&image->blocks, address, &block))
        return;
    VEC_PUSH(image->moving, (struct moving_block){address, thread, block});
    if (*last_block_for(image, block) == address)
        *last_block_for(image, block) = in_move_by(thread);
}

uint64_t ledger_end_move(struct ledger *ledger, struct image *image, uint32_t thread,
                         uint64_t address, bool succeeded)
{
    for (size_t i = image->moving.count; i--;) {
        struct moving_block moving = image->moving.items[i];
        if (moving.address != address || moving.thread != thread)
            continue;
        VEC_SWAP_REMOVE(image->moving, i);
        bool is_last = *last_block_for(image, moving.block) == in_move_by(thread);
        uint64_t *last_block = last_block_for(image, moving.block);
        if (is_last)
            *last_block = address;
        else if (!succeeded && *last_block == address) /* of a block that is gone */
            *last_block = 0;
        if (succeeded && ledger->settings.sample_bytes)
            weights_count_free(ledger, image, address, moving.block);
        else if (succeeded)
            ledger_count_frees(ledger, image, is_last ? address : LEDGER_NO_BLOCK, moving.block, 1);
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
    if (is_new && mapping.kind != MAPPING_FILE && mapping.kind != MAPPING_RESERVED)
        image_remember_mapped(image, mapping.start, mapping.end);
    if (mapping.kind != MAPPING_ANONYMOUS && mapping.kind != MAPPING_FILE)
        return;
    struct site *site = &image->tally.sites.items[mapping.site];
    if (!is_new)
        ledger_before_fall(ledger, site->space);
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

/* A shared row cannot keep the last block of each of its threads, so the block itself says it. */
static void mark_last_blocks(struct image *image)
{
    VEC_EACH (moving, image->moving) {
        const struct site *site = &image->tally.sites.items[moving->block.site];
        const struct thread_tally *owner = &image->tally.threads.items[site->thread];
        moving->block.is_last |=
            owner->has_ended && owner->last_block == in_move_by(moving->thread);
    }
    VEC_EACH (thread, image->tally.threads) {
        struct block block;
        uint64_t address = thread->last_block;
        if (!thread->has_ended || !address)
            continue;
        if (blocks_take(&image->blocks, address, &block)) {
            block.is_last |= last_block_for(image, block) == &thread->last_block;
            blocks_put(&image->blocks, address, block);
        }
        thread->last_block = 0;
    }
}

uint32_t *ledger_fold_threads(struct ledger *ledger, struct image *image)
{
    mark_last_blocks(image);
    uint32_t *sites = tally_fold_threads(&image->tally, ledger->tree, &ledger->timeline);
    blocks_renumber(&image->blocks, sites);
    VEC_EACH (moving, image->moving)
        moving->block.site = sites[moving->block.site];
    pools_renumber(image, sites);
    mapping_list mappings = {0};
    mappings_list(&image->mappings, &mappings);
    mappings_free(&image->mappings);
    VEC_EACH (mapping, mappings) {
        mapping->site = sites[mapping->site];
        mappings_add(&image->mappings, *mapping);
    }
    VEC_FREE(mappings);
    image_forget_addresses(image);
    return sites;
}

static uint64_t monotonic_now(const struct ledger *ledger)
{
    return ledger->clock.start_ns + ledger_now_ns(ledger);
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

void image_add_notes(const struct image *image, struct pending_notes *notes)
{
    if (!image->name)
        return;
    pending_notes_add(notes, REASON_PAUSED, image->name, image->has_paused);
    /* A forked child frees blocks that count in its parent. */
    if (image->identity.origin == WIRE_ORIGIN_EXEC && !image->has_paused) {
        pending_notes_add(notes, REASON_UNKNOWN_FREES, image->name, image->unknown_frees);
        pending_notes_add(notes, REASON_UNKNOWN_POOL_FREES, image->name, image->unknown_pool_frees);
    }
    pending_notes_add(notes, REASON_MISSED_FREES, image->name, image->missed_frees);
}
