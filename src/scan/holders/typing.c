/* Types spread from the roots along the edges. The best claims go first, so a block seldom has to
 * be looked at again because a better one has turned up. */
#include "scan/holders/parts.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "scan/holders/queue.h"

#include <sys/param.h>

/* How far a block's shape is trusted, the least doubt first. A typed edge gives twice its rank,
 * plus 1 if the type does not explain the size. */
enum {
    DOUBT_STRONG = 2 * RANK_LOCAL, /* up to here */
    DOUBT_VTABLE = 2 * RANK_WORD,
    DOUBT_BYTES = 2 * RANK_NONE, /* a char* may point to anything */
    DOUBT_UNKNOWN,
    DOUBT_UNREACHED,
};

/* In a larger block of no type, the offset of a word is more likely an index than a field. */
enum { MAX_NAMED_OFFSET = 512, LEAST_ARRAY_LENGTH = 4 };

enum strength { STRENGTH_NONE, STRENGTH_EARLIER, STRENGTH_WEAK, STRENGTH_STRONG };

/* The shape of the typed blocks from one stack. */
struct suggestion {
    uint32_t shape; /* 0 if they disagree */
    enum strength strength;
    uint64_t size;
};

struct typing {
    uint8_t *doubts; /* by block */
    struct queue queues[DOUBT_UNREACHED];
    uint32_t waiting; /* a bit for each queue that may have blocks */
    struct prefetcher prefetcher;
    uint32_t *suggestions_by_site;
    struct suggestion *suggestions;
};

struct typing *typing_new(struct holder_search *search)
{
    const struct search_inputs *inputs = &search->inputs;
    struct typing *typing = xcalloc(1, sizeof *typing);
    typing->doubts = memset(bulk_memory_table(search->graph->block_count, 1), DOUBT_UNREACHED,
                            search->graph->block_count);
    struct heap_graph *graph = search->graph;
    typing->prefetcher =
        (struct prefetcher){graph,
                            {PREFETCHED(graph->blocks), PREFETCHED(search->block_shapes),
                             PREFETCHED(typing->doubts), PREFETCHED(graph->states)},
                            {PREFETCHED(graph->places), PREFETCHED(search->marks)},
                            .may_find_lists = true};
    typing->suggestions_by_site = xcalloc(inputs->site_count, sizeof *typing->suggestions_by_site);
    struct map stacks = {0}; /* each thread has sites of its own */
    for (size_t site = 0; site < inputs->site_count; site++)
        typing->suggestions_by_site[site] = map_number(&stacks, inputs->site_stacks[site]) - 1;
    typing->suggestions = xcalloc(stacks.count, sizeof *typing->suggestions);
    MAP_EACH (stack, stacks) {
        uint64_t known = map_get(inputs->stack_types, stack->key);
        if (!known)
            continue;
        struct shape shape = {.type = inputs->types->types.items[(known >> 32) - 1]};
        typing->suggestions[stack->value - 1] =
            (struct suggestion){shape_add(search, shape), STRENGTH_EARLIER, (uint32_t)known};
    }
    map_free(&stacks);
    return typing;
}

void typing_remember(struct holder_search *search)
{
    const struct search_inputs *inputs = &search->inputs;
    const struct typing *typing = search->typing;
    for (size_t site = 0; site < inputs->site_count; site++) {
        const struct suggestion *known = &typing->suggestions[typing->suggestions_by_site[site]];
        const struct shape *shape = &search->shapes.items[known->shape];
        if (known->shape && !shape->offset && !shape->is_dynamic && known->size <= UINT32_MAX)
            map_put(inputs->stack_types, inputs->site_stacks[site],
                    map_pair(shape->type->id, (uint32_t)known->size));
        else if (known->strength)
            map_remove(inputs->stack_types, inputs->site_stacks[site]);
    }
}

void typing_free(struct typing *typing)
{
    if (!typing)
        return;
    for (size_t i = 0; i < COUNT_OF(typing->queues); i++)
        queue_free(&typing->queues[i]);
    free(typing->doubts);
    free(typing->suggestions_by_site);
    free(typing->suggestions);
    free(typing);
}

bool typing_has_reached(const struct holder_search *search, uint32_t block)
{
    return search->typing->doubts[block] != DOUBT_UNREACHED;
}

static struct suggestion *suggestion_for(const struct holder_search *search, uint32_t block)
{
    const struct typing *typing = search->typing;
    return &typing->suggestions[typing->suggestions_by_site[search->graph->blocks[block].site]];
}

static void learn(struct holder_search *search, uint32_t block, unsigned doubt)
{
    uint32_t number = search->block_shapes[block];
    const struct shape *shape = &search->shapes.items[number];
    if (!number || shape->is_part || !block_stack(search, block))
        return;
    struct suggestion *known = suggestion_for(search, block);
    enum strength strength =
        doubt <= DOUBT_STRONG && doubt % 2 == 0 ? STRENGTH_STRONG : STRENGTH_WEAK;
    if (strength > known->strength)
        *known = (struct suggestion){number, strength, search->graph->blocks[block].size};
    else if (strength == known->strength && search->shapes.items[known->shape].name != shape->name)
        known->shape = 0;
}

/* Returns whether the block has taken the shape of the others from its stack. */
static bool take_suggestion(struct holder_search *search, uint32_t block)
{
    uint32_t *own = &search->block_shapes[block];
    if (*own && !search->shapes.items[*own].is_part)
        return false;
    const struct suggestion *suggestion = suggestion_for(search, block);
    const struct shape *shape = &search->shapes.items[suggestion->shape];
    if (!suggestion->shape || shape->is_dynamic) /* it would have the vtable too */
        return false;
    const struct type *type = shape->type;
    uint64_t size = search->graph->blocks[block].size;
    bool may_vary = type->is_open && size >= shape->offset + type->size &&
                    (type->kind != TYPE_ARRAY || (size - shape->offset) % type->element->size == 0);
    if (size != suggestion->size && !may_vary)
        return false;
    *own = suggestion->shape;
    return true;
}

static void enqueue(struct typing *typing, uint32_t block)
{
    queue_add(&typing->queues[typing->doubts[block]], block);
    typing->waiting |= 1u << typing->doubts[block];
}

/* Returns whether the claim was the best so far. */
static bool offer(struct holder_search *search, uint32_t block, struct claim claim, enum rank rank)
{
    uint32_t shape = claim.shape ? claim.shape : search->block_shapes[block];
    const struct type *type = search->shapes.items[shape].type;
    unsigned doubt = 2 * rank + !claim.is_exact;
    if (!claim.shape)
        doubt = search->shapes.items[shape].is_dynamic ? DOUBT_VTABLE : DOUBT_UNKNOWN;
    else if (!claim.is_exact && type->kind == TYPE_ARRAY && type->element->size == 1)
        doubt = DOUBT_BYTES;
    if (doubt >= search->typing->doubts[block])
        return false;
    search->typing->doubts[block] = (uint8_t)doubt;
    search->block_shapes[block] = shape;
    learn(search, block, doubt);
    if (graph_has_edges(search->graph, block))
        enqueue(search->typing, block);
    return true;
}

static struct edge_mark rank_word(const struct reference *reference, uint32_t label)
{
    enum rank rank = reference->is_local ? RANK_WEAK_WORD : RANK_WORD;
    if (reference->is_interior)
        rank = reference->is_local ? RANK_WEAK_INTERIOR_WORD : RANK_INTERIOR_WORD;
    return (struct edge_mark){label, rank, .is_exclusive = reference->is_local};
}

static struct edge_mark rank_pointer(const struct reference *reference, struct slot slot,
                                     bool is_whole)
{
    bool is_local = reference->is_local;
    if (slot.ownership == OWNERSHIP_SHARED)
        return (struct edge_mark){slot.label, .rank = RANK_OWNER};
    if (slot.ownership == OWNERSHIP_SOLE)
        return (struct edge_mark){slot.label, is_local ? RANK_LOCAL_OWNER : RANK_OWNER,
                                  .is_exclusive = true};
    enum rank rank = is_local ? RANK_LOCAL : RANK_POINTER;
    if (slot.ownership == OWNERSHIP_NONE || !is_whole)
        rank = is_local || slot.ownership == OWNERSHIP_NONE ? RANK_BORROWED : RANK_INTERIOR;
    return (struct edge_mark){slot.label, rank, .is_exclusive = is_local};
}

struct edge_mark typing_follow(struct holder_search *search, const struct reference *reference,
                               struct slot slot)
{
    struct claim claim = {0};
    if (slot.kind == SLOT_POINTER)
        claim = shape_claim(search, reference, &slot);
    if (claim.is_refuted)
        slot.kind = slot.ownership == OWNERSHIP_SOLE ? SLOT_STALE : SLOT_WORD;

    struct edge_mark mark = rank_word(reference, slot.label);
    if (slot.kind == SLOT_POINTER)
        mark = rank_pointer(reference, slot, claim.is_whole);
    else if (slot.kind == SLOT_STALE)
        mark = (struct edge_mark){label_of_offset(search, slot.label, NO_OFFSET), RANK_STALE,
                                  .is_exclusive = true};
    if (offer(search, reference->target, claim, mark.rank) && slot.header &&
        search->shapes.items[claim.shape].is_storage)
        storage_measure(search, reference, &slot, search->shapes.items[claim.shape].type);
    return mark;
}

/* Words that point to blocks from one stack share a label, and many such are taken for an array. */
static uint32_t label_word(struct holder_search *search, uint32_t block, uint32_t edge)
{
    const struct heap_graph *graph = search->graph;
    if (graph->blocks[block].size > MAX_NAMED_OFFSET)
        return label_of_offset(search, LABEL_NONE, NO_OFFSET);
    uint32_t first = graph->first_edge[block], end = graph->first_edge[block + 1];
    uint32_t stack = block_stack(search, graph->targets[edge]), alike = 0;
    for (uint32_t other = first; other < end; other++) {
        if (block_stack(search, graph->targets[other]) != stack)
            continue;
        edge = MIN(edge, other);
        if (++alike >= LEAST_ARRAY_LENGTH && alike > (end - first) / 3)
            return label_of_offset(search, LABEL_NONE, NO_OFFSET);
    }
    return label_of_offset(search, LABEL_NONE,
                           graph_edge_address(graph, block, edge) - graph->blocks[block].address);
}

static void expand(struct holder_search *search, uint32_t block)
{
    const struct heap_graph *graph = search->graph;
    struct shape shape = search->shapes.items[search->block_shapes[block]];
    const struct scan_block *bounds = &graph->blocks[block];
    struct piece whole = {0, bounds->size - shape.offset, true, bounds->address + shape.offset};
    bool has_layout = shape.type && shape.type->kind != TYPE_OPAQUE;
    uint64_t typed_size = !has_layout ? 0 : shape.type->is_open ? whole.size : shape.type->size;
    bool is_lost = graph->states[block] != BLOCK_REACHABLE;

    for (uint32_t edge = graph->first_edge[block]; edge < graph->first_edge[block + 1]; edge++) {
        prefetch_edge(&search->typing->prefetcher, edge, graph->first_edge[block + 1]);
        struct reference reference = {{&whole, 1},
                                      graph_edge_address(graph, block, edge) - whole.value,
                                      graph->targets[edge],
                                      graph->places[edge].is_interior,
                                      .source = shape.type};
        if (is_lost && graph->states[reference.target] == BLOCK_REACHABLE) {
            search->marks[edge].rank = RANK_NONE;
            continue;
        }
        bool is_unused = search->marks[edge].is_unused;
        struct slot slot = {.kind = SLOT_STALE};
        if (!is_unused && reference.offset < typed_size)
            slot = slot_find(search, shape.type, reference.object, reference.offset, LABEL_NONE);
        else if (!is_unused)
            slot = (struct slot){SLOT_WORD, .label = label_word(search, block, edge)};
        if (slot.kind == SLOT_WORD && !slot.label)
            slot.label = label_of_offset(search, LABEL_NONE, NO_OFFSET);
        search->marks[edge] = typing_follow(search, &reference, slot);
        search->marks[edge].is_unused = is_unused;
    }
}

static void drain(struct holder_search *search)
{
    struct typing *typing = search->typing;
    while (typing->waiting) {
        unsigned doubt = (unsigned)__builtin_ctz(typing->waiting);
        uint32_t block;
        if (!queue_take_block(&typing->queues[doubt], &typing->prefetcher, &block)) {
            typing->waiting &= ~(1u << doubt);
        } else if (typing->doubts[block] == doubt) {
            take_suggestion(search, block);
            expand(search, block);
        }
    }
}

void typing_run(struct holder_search *search)
{
    drain(search);
    /* For the blocks that have no edges, and the stacks that became known late. */
    for (uint32_t block = 0; block < search->graph->block_count; block++) {
        if (typing_has_reached(search, block) && take_suggestion(search, block)) {
            expand(search, block);
            drain(search);
        }
    }
}
