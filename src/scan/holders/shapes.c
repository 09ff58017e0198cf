/* What a block is, given the type that a pointer to it has, its size and its vtable. */
#include "scan/holders/parts.h"

#include "base/memory.h"

#include <sys/param.h>

enum {
    EDGES_CHECKED = 16,
    MAX_PART_OFFSET = 4096,
    /* First words are read for many blocks at a time, unless they are further apart than a page. */
    WINDOW_BYTES = 256 << 10,
    MAX_GAP = 4096,
};

uint32_t shape_add(struct holder_search *search, struct shape shape)
{
    uint64_t key =
        hash_parts(map_pair(shape.type->id, shape.is_part * 2u + shape.is_dynamic), shape.offset);
    uint64_t known = map_get(&search->shapes_by_key, key);
    if (!known) {
        shape.name = string_table_add(&search->strings, shape.type->name);
        shape.has_pointers = shape.type->has_pointers || !shape.type->size;
        if (shape.type->kind == TYPE_ARRAY)
            shape.has_pointers = shape.type->has_pointers;
        shape.is_storage = shape.type->is_storage;
        map_put(&search->shapes_by_key, key, known = VEC_PUSH(search->shapes, shape));
    }
    return (uint32_t)known;
}

bool shape_fits_edges(struct holder_search *search, uint32_t block, struct type *type,
                      uint64_t offset)
{
    const struct heap_graph *graph = search->graph;
    const struct scan_block *bounds = &graph->blocks[block];
    struct piece whole = {0, bounds->size - offset, true, bounds->address + offset};
    uint32_t first = graph->first_edge[block];
    uint32_t end = MIN(graph->first_edge[block + 1], first + EDGES_CHECKED);
    for (uint32_t edge = first; edge < end; edge++) {
        uint64_t inner = graph_edge_address(graph, block, edge) - whole.value;
        if (inner < whole.size && !graph->places[edge].is_interior &&
            slot_find(search, type, (struct object){&whole, 1}, inner, LABEL_NONE).kind !=
                SLOT_POINTER)
            return false;
    }
    return true;
}

/* A C structure that is only the header of a larger one may divide its size by chance. */
static struct type *as_array(struct holder_search *search, uint32_t block, struct type *element,
                             uint64_t offset)
{
    if (!element->size || element->is_open ||
        (search->graph->blocks[block].size - offset) % element->size)
        return NULL;
    struct type *array = type_array_of(search->inputs.types, element);
    return element->kind == TYPE_POINTER || !element->has_pointers ||
                   shape_fits_edges(search, block, array, offset)
               ? array
               : NULL;
}

static struct claim claim_from_start(struct holder_search *search, uint32_t block,
                                     struct shape shape)
{
    uint64_t size = search->graph->blocks[block].size;
    if (size < shape.type->size && !shape.type->is_open)
        return (struct claim){.is_refuted = true};
    struct type *array = size > shape.type->size ? as_array(search, block, shape.type, 0) : NULL;
    bool is_exact = array || size == shape.type->size || (shape.type->is_open && shape.type->size);
    shape.type = array ? array : shape.type;
    return (struct claim){shape_add(search, shape), is_exact, .is_whole = true};
}

/* new[] puts the number of elements before them, if they have a destructor. */
static bool follows_cookie(struct holder_search *search, const struct scan_block *block,
                           const struct type *element, uint64_t offset)
{
    uint64_t count;
    return element->size && offset == MAX(element->alignment, sizeof count) &&
           search_read(search, block->address + offset - sizeof count, &count, sizeof count) &&
           count == (block->size - offset) / element->size &&
           (block->size - offset) % element->size == 0;
}

static struct claim claim_from_within(struct holder_search *search, uint32_t block,
                                      struct type *type, uint64_t offset, bool is_owned)
{
    const struct scan_block *bounds = &search->graph->blocks[block];
    if (offset > bounds->size || type->size > bounds->size - offset)
        return (struct claim){.is_refuted = !type->is_open};
    if (follows_cookie(search, bounds, type, offset)) {
        struct shape shape = {type_array_of(search->inputs.types, type), .offset = offset};
        return (struct claim){shape_add(search, shape), .is_exact = true, .is_whole = true};
    }
    struct type *array = !is_owned && type->size && offset % type->size == 0
                             ? as_array(search, block, type, 0)
                             : NULL;
    struct shape shape = {array ? array : type, array ? 0 : offset, .is_part = !is_owned};
    bool is_useful = is_owned || (type->has_pointers && (array || offset < MAX_PART_OFFSET));
    return (struct claim){is_useful ? shape_add(search, shape) : 0, .is_whole = is_owned};
}

static struct type *find_implementer(struct holder_search *search,
                                     const struct reference *reference)
{
    uint64_t vtable;
    return object_read(search, reference->object, reference->offset + POINTER_SIZE, sizeof vtable,
                       &vtable)
               ? search->inputs.find_class(search->inputs.context, vtable, true)
               : NULL;
}

/* The last node of a std::list points to the list itself, which may be the start of a block. */
static bool leads_back(struct holder_search *search, const struct reference *reference,
                       const struct type *node)
{
    const struct shape *known = &search->shapes.items[search->block_shapes[reference->target]];
    if (reference->source != node || !known->type || known->type == node || known->offset)
        return false;
    const struct scan_block *block = &search->graph->blocks[reference->target];
    struct piece whole = {0, block->size, true, block->address};
    struct slot slot =
        slot_find(search, known->type, (struct object){&whole, 1}, reference->offset, LABEL_NONE);
    return slot.header && slot.header->name == node->name;
}

static struct claim claim_storage(struct holder_search *search, const struct reference *reference,
                                  const struct slot *slot, struct type *storage)
{
    struct shape shape = {.type = storage};
    if (leads_back(search, reference, storage) ||
        !storage_fits(search, reference, slot, storage, &shape.offset))
        return (struct claim){.is_refuted = true};
    return (struct claim){shape_add(search, shape), .is_exact = true, .is_whole = true};
}

struct claim shape_claim(struct holder_search *search, const struct reference *reference,
                         const struct slot *slot)
{
    struct type *pointer = slot->pointer;
    struct type *type = !pointer           ? NULL
                        : pointer->is_wide ? find_implementer(search, reference)
                                           : type_target(pointer);
    if (type && type->is_storage)
        return claim_storage(search, reference, slot, type);

    uint32_t block = reference->target, known = search->block_shapes[block];
    const struct shape *dynamic = &search->shapes.items[known];
    bool is_owned = slot->ownership == OWNERSHIP_SOLE || slot->ownership == OWNERSHIP_SHARED;
    bool is_vague = !type || type->size <= 1;
    bool may_be_base = type && (type->is_polymorphic || (is_owned && reference->is_interior));
    bool is_whole = !reference->is_interior || is_owned;
    if (dynamic->is_dynamic && (is_vague || (may_be_base && dynamic->type->has_pointers)))
        return (struct claim){known, true, .is_whole = is_whole || may_be_base};
    if (dynamic->is_dynamic && may_be_base && !type->has_pointers)
        return (struct claim){known, true, .is_whole = true};
    if (!type)
        return (struct claim){.is_whole = is_whole};
    if (type->size == 1) {
        struct shape bytes = {.type = type_array_of(search->inputs.types, type)};
        return (struct claim){shape_add(search, bytes), .is_whole = is_whole};
    }
    if (pointer->is_counted && !reference->is_interior)
        return claim_from_within(search, block, type,
                                 MAX(2 * (uint64_t)POINTER_SIZE, type->alignment), true);
    if (!reference->is_interior)
        return claim_from_start(search, block, (struct shape){.type = type});
    uint64_t address;
    object_read(search, reference->object, reference->offset, sizeof address, &address);
    return claim_from_within(search, block, type, address - search->graph->blocks[block].address,
                             is_owned);
}

/* The blocks from `first` whose first words one read should fetch. Returns the one after them. */
static uint32_t window_end(const struct heap_graph *graph, uint32_t first)
{
    const struct scan_block *blocks = graph->blocks;
    uint32_t end = first + 1;
    while (end < graph->block_count && blocks[end].address - blocks[end - 1].address <= MAX_GAP &&
           blocks[end].address + SCAN_WORD - blocks[first].address <= WINDOW_BYTES)
        end++;
    return end;
}

void shapes_find_dynamic(struct holder_search *search)
{
    const struct heap_graph *graph = search->graph;
    uint8_t *window = xmalloc(WINDOW_BYTES);
    for (uint32_t first = 0, end; first < graph->block_count; first = end) {
        end = window_end(graph, first);
        uint64_t start = graph->blocks[first].address;
        graph->memory.read(graph->memory.context, start, window,
                           graph->blocks[end - 1].address + SCAN_WORD - start);
        for (uint32_t block = first; block < end; block++) {
            uint64_t word;
            memcpy(&word, window + (graph->blocks[block].address - start), sizeof word);
            struct type *type =
                word && word % SCAN_WORD == 0 && graph->blocks[block].size >= SCAN_WORD
                    ? search->inputs.find_class(search->inputs.context, word, false)
                    : NULL;
            if (type)
                search->block_shapes[block] =
                    claim_from_start(search, block, (struct shape){type, .is_dynamic = true}).shape;
        }
    }
    free(window);
}
