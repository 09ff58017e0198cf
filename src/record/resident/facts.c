#include "record/resident/facts.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/tally/earlier_peaks.h"

enum {
    LARGE_BLOCK_BYTES = 128 << 10, /* from where glibc may map a block by itself */
    STACK_DESCRIPTOR_BYTES = 4096, /* above a thread's stack */
};

static void claim_ranges(struct heap_facts *facts, const struct map *ranges, uint64_t extra,
                         enum owner owner)
{
    MAP_EACH (range, *ranges)
        VEC_PUSH(facts->claims, (struct claim){range->key, range->value + extra, .owner = owner});
}

static struct mapper describe_mapper(struct stacks *stacks, uint32_t stack)
{
    const struct profile_stack *nodes = stacks->tree.nodes.items;
    struct mapper mapper = {.location = nodes[stack].location};
    pthread_mutex_lock(&stacks->lock);
    uint32_t module = stacks->locations.items[mapper.location].module;
    if (module != PROFILE_NONE) {
        mapper.path = stacks->modules.items[module].path;
        mapper.build_id = stacks->modules.items[module].build_id;
    }
    for (; mapper.path && stack && mapper.depth < MAPPER_DEPTH; stack = nodes[stack].parent) {
        struct code_location location = stacks->locations.items[nodes[stack].location];
        if (location.module != module)
            break;
        mapper.calls[mapper.depth++] = location.address;
    }
    pthread_mutex_unlock(&stacks->lock);
    return mapper;
}

static void claim_mappings(struct heap_facts *facts, struct stacks *stacks,
                           const struct image *image)
{
    static const enum owner owners[] = {[MAPPING_ANONYMOUS] = OWNER_MAPPING,
                                        [MAPPING_RESERVED] = OWNER_MAPPING,
                                        [MAPPING_FILE] = OWNER_FILE,
                                        [MAPPING_ALLOCATOR] = OWNER_ALLOCATOR,
                                        [MAPPING_INHERITED] = OWNER_MAPPING};
    mapping_list mappings = {0};
    struct map mappers = {0};
    mappings_list(&image->mappings, &mappings);
    VEC_EACH (mapping, mappings) {
        uint32_t stack = image_mapping_stack(image, mapping);
        uint32_t mapper =
            stack ? map_number(&mappers, stacks->tree.nodes.items[stack].location) : 0;
        if (mapper > facts->mappers.count)
            VEC_PUSH(facts->mappers, describe_mapper(stacks, stack));
        if (mapper)
            facts->mappers.items[mapper - 1].bytes += mapping->end - mapping->start;
        VEC_PUSH(facts->claims,
                 (struct claim){mapping->start, mapping->end, owners[mapping->kind], mapper});
    }
    map_free(&mappers);
    VEC_FREE(mappings);
}

/* By the name of its library. */
static bool is_sanitizer(const char *allocator)
{
    return strstr(allocator, "san.so") || text_starts_with(allocator, "libclang_rt.");
}

static void claim_large_block(void *facts, uint64_t address, struct block block)
{
    if (block.size >= LARGE_BLOCK_BYTES)
        VEC_PUSH(((struct heap_facts *)facts)->claims,
                 (struct claim){address, address + block.size, .owner = OWNER_LARGE_BLOCK});
}

struct heap_facts heap_facts_gather(struct ledger *ledger, const struct image *image)
{
    struct level heap = tally_run_level(&image->tally, SPACE_HEAP),
                 mapped = tally_run_level(&image->tally, SPACE_MAPPED),
                 files = tally_run_level(&image->tally, SPACE_FILES);
    const char *allocator = image->allocator ? image->allocator : "";
    const char *last = strrchr(allocator, '+');
    struct heap_facts facts = {
        .time_ns = ledger_now_ns(ledger),
        .live_bytes = heap.live,
        .live_blocks = image->blocks.count,
        .peak_bytes = heap.peak,
        .peak_ns = clock_to_ns(&ledger->clock, heap.peak_time),
        .inherited_bytes = image->inherited_bytes,
        .unmapped_bytes = mapped.peak - mapped.live + files.peak - files.live,
        .sample_bytes = ledger->settings.sample_bytes,
        .has_grown_since_peak = image->blocks.coverage.spread_time > heap.peak_time,
        .uses_glibc = strcmp(last ? last + 1 : allocator, "glibc") == 0,
        .has_several_allocators = last,
        .uses_sanitizer = is_sanitizer(allocator),
        .knows_all = image_knows_all(image),
        .has_earlier_memory = image->has_earlier_memory,
        .is_fork = image->identity.origin == WIRE_ORIGIN_FORK,
        .is_exiting =
            image->ending == PROFILE_ENDING_EXIT && image->identity.origin == WIRE_ORIGIN_EXEC,
        .allocator_bytes = image->allocator_bytes,
        .footprint = footprint_copy(&image->blocks.coverage.footprint),
    };
    for (size_t i = 0; facts.is_exiting && i < image->tally.sites.count; i++)
        facts.allocations += image->tally.sites.items[i].allocs;
    claim_mappings(&facts, &ledger->stacks, image);
    blocks_visit_large(&image->blocks, claim_large_block, &facts);
    claim_ranges(&facts, &image->thread_stacks, STACK_DESCRIPTOR_BYTES, OWNER_STACK);
    claim_ranges(&facts, &image->agent_memory, 0, OWNER_CAIRN);
    VEC_EACH (thread, image->tally.running_threads)
        VEC_PUSH(facts.tids, thread->tid);
    return facts;
}

void heap_facts_free(struct heap_facts *facts)
{
    footprint_free(&facts->footprint);
    VEC_FREE(facts->claims);
    VEC_FREE(facts->mappers);
    VEC_FREE(facts->tids);
}
