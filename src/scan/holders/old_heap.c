/* After an attach or a fork the older blocks are no nodes of the graph, yet most paths from the
 * variables pass through them. So this follows the types through memory itself, and gives each edge
 * from an old object to a block the path that led there. */
#include "scan/holders/parts.h"

#include "base/memory.h"
#include "symbol/elf/range_index.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_WORDS = 1 << 25, /* that it looks at, in a second or two */
    MAX_PENDING = 1 << 22,
    MAX_PATH = 24,
    CHUNK_FLAGS = 7,
    CHUNK_FOLLOWS_USED = 1,
    CHUNK_IS_MAPPED = 2,
    CHUNK_ALIGNMENT = 16,
};

struct visit {
    uint64_t address, size;
    struct type *type;
    uint32_t label;
    bool is_old;
};

struct old_heap {
    struct range_index ranges;
    VEC(struct visit) pending;
    struct map seen; /* 64 neighbouring words → a bit for each at which an object was visited */
    struct map entered; /* a label, and the name of a type that has it */
    uint64_t words;
};

struct old_heap *old_heap_new(const struct heap_graph *graph)
{
    struct range_index ranges = {0};
    for (const struct scan_root *root = graph->roots; root < graph->roots + graph->root_count;
         root++)
        if (root->kind == ROOT_OLD_HEAP)
            range_index_add(&ranges, root->start, root->end, 0);
    if (!ranges.ranges.count)
        return NULL;
    range_index_sort(&ranges);
    struct old_heap *heap = xcalloc(1, sizeof *heap);
    heap->ranges = ranges;
    return heap;
}

void old_heap_free(struct old_heap *heap)
{
    if (!heap)
        return;
    range_index_free(&heap->ranges);
    VEC_FREE(heap->pending);
    map_free(&heap->seen);
    map_free(&heap->entered);
    free(heap);
}

bool search_leads_to_heap(const struct holder_search *search, uint64_t word)
{
    return graph_block_at(search->graph, word) != SCAN_NONE ||
           (search->old_heap && range_index_find(&search->old_heap->ranges, word));
}

static uint64_t read_word(struct holder_search *search, uint64_t address)
{
    uint64_t word;
    search_read(search, address, &word, sizeof word);
    return word;
}

/* The usable size that glibc keeps before a block, if the next header agrees. Otherwise 0. */
static uint64_t glibc_block_size(struct holder_search *search, uint64_t address)
{
    uint64_t header = read_word(search, address - SCAN_WORD),
             size = header & ~(uint64_t)CHUNK_FLAGS;
    uint64_t start = address - CHUNK_ALIGNMENT;
    if (address % CHUNK_ALIGNMENT || size % CHUNK_ALIGNMENT || size <= CHUNK_ALIGNMENT ||
        size >> SCAN_SIZE_BITS || !search_leads_to_heap(search, start + size - 1))
        return 0;
    if (header & CHUNK_IS_MAPPED)
        return (start | size) % (uint64_t)getpagesize() ? 0 : size - CHUNK_ALIGNMENT;
    uint64_t next = read_word(search, start + size + SCAN_WORD);
    return next & CHUNK_FOLLOWS_USED && next % CHUNK_ALIGNMENT <= CHUNK_FLAGS &&
                   next > CHUNK_ALIGNMENT && !(next >> SCAN_SIZE_BITS)
               ? size - SCAN_WORD
               : 0;
}

/* An object below another of its type is a part of the same list or tree. */
static uint32_t fold_label(struct holder_search *search, uint32_t label, const struct type *type)
{
    struct map *entered = &search->old_heap->entered;
    size_t length = 0;
    for (uint32_t above = label; above; above = search->labels.items[above].parent, length++)
        if (map_get(entered, hash_parts(above, (uintptr_t)type->name)))
            return above;
    map_put(entered, hash_parts(label, (uintptr_t)type->name), true);
    return length < MAX_PATH ? label : LABEL_NONE;
}

static bool is_first_visit(struct old_heap *heap, uint64_t address)
{
    uint64_t word = address / SCAN_WORD, bit = (uint64_t)1 << word % 64;
    uint64_t bits = map_get(&heap->seen, word / 64);
    map_put(&heap->seen, word / 64, bits | bit);
    return !(bits & bit);
}

static void find_extent(struct holder_search *search, const struct reference *reference,
                        const struct slot *slot, struct visit *visit)
{
    struct type *type = visit->type;
    if (slot->header &&
        storage_find_used(search, reference, slot, type, &visit->address, &visit->size))
        return;
    visit->size = type->size;
    if (type->is_storage && !type->is_open)
        return;
    const struct scan_block *block =
        visit->is_old ? NULL : &search->graph->blocks[reference->target];
    uint64_t room = block ? block->address + block->size - visit->address
                          : glibc_block_size(search, visit->address);
    uint64_t slack = block ? 0 : CHUNK_ALIGNMENT - 1;
    if (type->is_open) {
        visit->size = MAX(visit->size, room);
    } else if (!reference->is_interior && room >= 2 * type->size + slack &&
               room % type->size <= slack) {
        visit->type = type_array_of(search->inputs.types, type);
        visit->size = room - room % type->size;
    }
}

static void follow(struct holder_search *search, const struct reference *reference,
                   const struct slot *slot, uint64_t address)
{
    struct old_heap *heap = search->old_heap;
    struct type *type =
        slot->pointer && !slot->pointer->is_wide ? type_target(slot->pointer) : NULL;
    if (!type || type->is_polymorphic || !type->size) {
        struct type *dynamic = type && type->is_storage
                                   ? NULL
                                   : search->inputs.find_class(search->inputs.context,
                                                               read_word(search, address), false);
        type = dynamic && dynamic->has_pointers ? dynamic : type;
    }
    if (!type || !type->has_pointers || (!type->size && !type->is_open) ||
        slot->ownership == OWNERSHIP_NONE || heap->pending.count == MAX_PENDING ||
        !is_first_visit(heap, address))
        return;
    struct visit visit = {address, .type = type, .label = fold_label(search, slot->label, type),
                          .is_old = reference->target == SCAN_NONE};
    find_extent(search, reference, slot, &visit);
    if (visit.label)
        VEC_PUSH(heap->pending, visit);
}

static void visit_piece(struct holder_search *search, struct object object,
                        const struct piece *piece, const struct visit *visit)
{
    const struct heap_graph *graph = search->graph;
    for (uint64_t inner = 0, word;
         inner + SCAN_WORD <= piece->size && search->old_heap->words++ < MAX_WORDS;
         inner += SCAN_WORD) {
        /* As with a local, the claim of a block that is known counts for more. */
        struct reference reference = {object, piece->offset + inner, .is_local = true};
        if (!object_read(search, object, reference.offset, sizeof word, &word) ||
            !search_leads_to_heap(search, word))
            continue;
        struct slot slot = slot_find(search, visit->type, object, reference.offset, visit->label);
        reference.target = graph_block_at(graph, word);
        if (slot.kind != SLOT_POINTER)
            continue;
        if (reference.target != SCAN_NONE) {
            if (graph->states[reference.target] != BLOCK_REACHABLE)
                continue;
            reference.is_interior = word != graph->blocks[reference.target].address;
            if (visit->is_old)
                VEC_PUSH(
                    search->root_edges,
                    (struct root_edge){reference.target, typing_follow(search, &reference, slot)});
        }
        follow(search, &reference, &slot, word);
    }
}

void search_follow_old_heap(struct holder_search *search, enum holder_kind kind,
                            const struct variable *variable)
{
    struct old_heap *heap = search->old_heap;
    if (!heap || !variable->type || !variable->type->has_pointers)
        return;
    struct visit visit = {.type = variable->type,
                          .label = search_label_variable(search, kind, variable)};
    for (size_t i = 0; i < variable->piece_count; i++)
        visit_piece(search, (struct object){variable->pieces, variable->piece_count},
                    &variable->pieces[i], &visit);
    while (heap->pending.count) {
        visit = heap->pending.items[--heap->pending.count];
        struct piece whole = {0, visit.size, true, visit.address};
        visit_piece(search, (struct object){&whole, 1}, &whole, &visit);
    }
}
