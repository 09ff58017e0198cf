/* The roots of a search, and its steps while the program is held. */
#include "scan/holders/parts.h"

#include "base/bulk_memory.h"
#include "base/memory.h"

#include <sys/param.h>

/* Words of no type that are this close, and point to blocks from one stack, share a label. */
enum { MAX_ARRAY_STRIDE = 64, MAX_NAMED_SYMBOL_SIZE = 32 << 10 };

/* Of a local or a thread-local. Its further words go without its name. */
enum { MAX_VARIABLE_SIZE = 64 << 20 };

struct holder_search *search_new(const struct search_inputs *inputs)
{
    struct heap_graph *graph = inputs->graph;
    struct holder_search *search = xmalloc(sizeof *search);
    *search = (struct holder_search){
        .inputs = *inputs,
        .graph = graph,
        .block_shapes = bulk_memory_table(graph->block_count, sizeof *search->block_shapes),
        .marks = bulk_memory_table(graph->first_edge[graph->block_count], sizeof *search->marks),
        .pages = page_cache_new(),
        .slots = slots_new(),
        .old_heap = old_heap_new(graph),
    };
    VEC_PUSH(search->shapes, (struct shape){0});
    search->typing = typing_new(search);
    VEC_PUSH(search->labels, (struct profile_holder){0});
    search_label_area(search, HOLDER_AREA, "[other roots]", NULL, NULL);
    shapes_find_dynamic(search);
    return search;
}

static void add_root(struct holder_search *search, const struct reference *reference,
                     struct slot slot)
{
    VEC_PUSH(search->root_edges,
             (struct root_edge){reference->target, typing_follow(search, reference, slot)});
}

static struct slot find_slot(struct holder_search *search, const struct variable *variable,
                             const struct reference *reference, uint32_t label)
{
    if (variable && variable->type)
        return slot_find(search, variable->type, reference->object, reference->offset, label);
    uint64_t size = variable ? variable->pieces[0].size : 0;
    if (size == SCAN_WORD || size > MAX_NAMED_SYMBOL_SIZE)
        return (struct slot){SLOT_WORD, .label = label};

    const struct root_edge *last = VEC_LAST(search->root_edges);
    bool goes_on = last && search->labels.items[last->mark.label].parent == label &&
                   reference->offset - search->last_root_offset <= MAX_ARRAY_STRIDE &&
                   block_stack(search, last->target) == block_stack(search, reference->target);
    search->last_root_offset = reference->offset;
    return (struct slot){SLOT_WORD,
                         .label = goes_on ? last->mark.label
                                          : label_of_offset(search, label, reference->offset)};
}

void search_add_static(struct holder_search *search, uint32_t label,
                       const struct variable *variable, uint64_t offset, uint32_t edge)
{
    struct reference reference = {.offset = offset,
                                  .target = search->graph->targets[edge],
                                  .is_interior = search->graph->places[edge].is_interior};
    if (variable)
        reference.object = (struct object){variable->pieces, variable->piece_count};
    add_root(search, &reference, find_slot(search, variable, &reference, label));
}

static bool is_wanted(enum variable_use use, const struct variable *variable, struct slot slot)
{
    if (use == USE_LOCAL_OWNER)
        return slot.ownership == OWNERSHIP_SOLE || slot.ownership == OWNERSHIP_SHARED;
    /* A buffer on the stack is full of the words of earlier calls. */
    return use == USE_THREAD_LOCAL || slot.kind == SLOT_POINTER ||
           (slot.kind == SLOT_WORD && variable->type && variable->type->has_pointers);
}

/* Then any other copy of a Rust Rc or Arc was left behind by a move. The count comes first. */
static bool has_one_owner(struct holder_search *search, uint64_t address)
{
    uint64_t count;
    return search_read(search, address, &count, sizeof count) && count == 1;
}

static void add_piece(struct holder_search *search, enum variable_use use,
                      const struct variable *variable, const struct piece *piece)
{
    const struct heap_graph *graph = search->graph;
    struct reference reference = {{variable->pieces, variable->piece_count},
                                  .is_local = use != USE_THREAD_LOCAL};
    uint32_t label = LABEL_NONE;
    for (uint64_t inner = piece->is_in_memory ? -piece->value % SCAN_WORD : 0, word;
         inner + SCAN_WORD <= MIN(piece->size, MAX_VARIABLE_SIZE); inner += SCAN_WORD) {
        reference.offset = piece->offset + inner;
        if (!object_read(search, reference.object, reference.offset, sizeof word, &word))
            continue;
        reference.target = graph_block_at(graph, word);
        if (reference.target == SCAN_NONE || graph->states[reference.target] != BLOCK_REACHABLE ||
            (piece->is_in_memory && map_get(&search->taken_words, piece->value + inner)))
            continue;
        reference.is_interior = word != graph->blocks[reference.target].address;
        if (!label)
            label = search_label_variable(
                search, reference.is_local ? HOLDER_LOCAL : HOLDER_THREAD_LOCAL, variable);
        struct slot slot = find_slot(search, variable, &reference, label);
        if (variable->is_movable && slot.ownership == OWNERSHIP_SHARED &&
            has_one_owner(search, word))
            slot.ownership = OWNERSHIP_SOLE;
        if (!is_wanted(use, variable, slot))
            continue;
        if (piece->is_in_memory)
            map_put(&search->taken_words, piece->value + inner, true);
        add_root(search, &reference, slot);
    }
}

void search_add_variable(struct holder_search *search, enum variable_use use,
                         const struct variable *variable)
{
    for (size_t i = 0; i < variable->piece_count; i++)
        add_piece(search, use, variable, &variable->pieces[i]);
}

void search_add_word(struct holder_search *search, uint32_t label, uint32_t block, bool is_interior,
                     bool is_weak)
{
    if (search->graph->states[block] == BLOCK_REACHABLE)
        add_root(
            search,
            &(struct reference){.target = block, .is_interior = is_interior, .is_local = is_weak},
            (struct slot){SLOT_WORD, .label = label_of_offset(search, label, NO_OFFSET)});
}

/* Gives a root to each block in a state that nothing has reached. */
static void add_unreached(struct holder_search *search, enum block_state state, uint32_t label)
{
    size_t count = search->root_edges.count;
    struct slot slot = {SLOT_POINTER, OWNERSHIP_SOLE,
                        .label = label_of_offset(search, label, NO_OFFSET)};
    for (uint32_t block = 0; block < search->graph->block_count; block++)
        if (search->graph->states[block] == state && !typing_has_reached(search, block))
            add_root(search, &(struct reference){.target = block}, slot);
    if (search->root_edges.count > count)
        typing_run(search);
}

static void free_held_parts(struct holder_search *search)
{
    struct map *maps[] = {&search->labels_by_hash, &search->labels_by_member,
                          &search->labels_by_offset, &search->shapes_by_key, &search->taken_words};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    free(search->pages);
    slots_free(search->slots);
    typing_free(search->typing);
    old_heap_free(search->old_heap);
    search->old_heap = NULL;
    search->pages = NULL;
    search->slots = NULL;
    search->typing = NULL;
}

void search_follow(struct holder_search *search)
{
    uint32_t lost = search_label_area(search, HOLDER_LOST, NULL, NULL, NULL);
    typing_run(search);
    add_unreached(search, BLOCK_REACHABLE, LABEL_OTHER_ROOTS);
    add_unreached(search, BLOCK_LOST_HEAD, lost);
    add_unreached(search, BLOCK_LOST_BELOW, lost);
    typing_remember(search);
    free_held_parts(search);
}

void search_free(struct holder_search *search)
{
    if (!search)
        return;
    free_held_parts(search);
    string_table_free(&search->strings);
    VEC_FREE(search->labels);
    VEC_FREE(search->shapes);
    VEC_FREE(search->root_edges);
    VEC_FREE(search->counts);
    map_free(&search->counts_by_block);
    map_free(&search->containers_seen);
    free(search->block_shapes);
    free(search->marks);
    free(search);
}
