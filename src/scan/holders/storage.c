/* A container's header tells how many elements it has, and which part of its storage they fill. The
 * rest still has the pointers of elements that are gone. */
#include "scan/holders/parts.h"

#include <sys/param.h>

/* Where the parts of libstdc++'s iterators into a deque are, and the second iterator. */
enum { DEQUE_CURRENT = 0, DEQUE_FIRST = 8, DEQUE_LAST = 16, DEQUE_CHUNK = 24, DEQUE_END = 32 };

struct header {
    struct holder_search *search;
    const struct container *container;
    struct object object;
    uint64_t start; /* in the object */
    uint32_t block;
    const struct type *element;
    bool is_unreadable;
};

static uint64_t read_field(struct header *header, int64_t offset)
{
    uint64_t value = 0;
    header->is_unreadable |=
        offset < 0 || !object_read(header->search, header->object, header->start + (uint64_t)offset,
                                   sizeof value, &value);
    return value;
}

static struct header header_of(struct holder_search *search, const struct reference *reference,
                               const struct slot *slot, const struct type *storage)
{
    const struct container *container = slot->header->container;
    return (struct header){search,
                           container,
                           reference->object,
                           reference->offset - (uint64_t)container->pointer,
                           reference->target,
                           .element = storage->element};
}

/* The entries lie before the control bytes, to which the header points. */
static bool swiss_table_fits(struct header *header, uint64_t *offset)
{
    const struct scan_block *block = &header->search->graph->blocks[header->block];
    uint64_t control = read_field(header, header->container->pointer) - block->address;
    uint64_t buckets = read_field(header, header->container->extra) + 1;
    if (header->is_unreadable) /* each entry has one control byte */
        buckets = control / header->element->size;
    *offset = control - buckets * header->element->size;
    return buckets && buckets <= control / header->element->size && control < block->size &&
           buckets <= block->size - control;
}

bool storage_fits(struct holder_search *search, const struct reference *reference,
                  const struct slot *slot, const struct type *storage, uint64_t *offset)
{
    *offset = 0;
    enum container_layout layout = slot->header ? slot->header->container->layout : LAYOUT_NODES;
    if (layout == LAYOUT_TEXT)
        return true;
    if (layout == LAYOUT_SWISS_TABLE || layout == LAYOUT_FLAGGED_TEXT) {
        struct header header = header_of(search, reference, slot, storage);
        if (layout == LAYOUT_SWISS_TABLE)
            return swiss_table_fits(&header, offset);
        if (!(read_field(&header, 0) & 1) && !header.is_unreadable)
            return false;
    }
    uint64_t size = search->graph->blocks[reference->target].size;
    return !reference->is_interior && size >= storage->size &&
           (storage->kind != TYPE_ARRAY || size % storage->element->size == 0);
}

bool storage_find_used(struct holder_search *search, const struct reference *reference,
                       const struct slot *slot, const struct type *storage, uint64_t *start,
                       uint64_t *size)
{
    struct header header = header_of(search, reference, slot, storage);
    const struct container *container = header.container;
    uint64_t first = *start, end;
    switch (container->layout) {
    case LAYOUT_END_POINTER:
        end = read_field(&header, container->length);
        break;
    case LAYOUT_COUNTED:
        end = first + read_field(&header, container->length) * header.element->size;
        break;
    case LAYOUT_SWISS_TABLE:
        end = first;
        first -= (read_field(&header, container->extra) + 1) * header.element->size;
        break;
    case LAYOUT_GNU_DEQUE:
        first = read_field(&header, container->extra + DEQUE_CHUNK);
        end = read_field(&header, container->extra + DEQUE_END + DEQUE_CHUNK) + POINTER_SIZE;
        break;
    case LAYOUT_LLVM_DEQUE:
        first = read_field(&header, container->pointer + POINTER_SIZE);
        end = read_field(&header, container->pointer + 2 * (int64_t)POINTER_SIZE);
        break;
    default:
        return false;
    }
    if (header.is_unreadable || end < first)
        return false;
    *start = first;
    *size = end - first;
    return true;
}

/* Only the `size` bytes from `start` are in use. They may wrap round the end of the block. */
static void mark_used(struct holder_search *search, uint32_t block, uint64_t start, uint64_t size)
{
    const struct heap_graph *graph = search->graph;
    for (uint32_t edge = graph->first_edge[block]; edge < graph->first_edge[block + 1]; edge++) {
        uint64_t address = graph_edge_address(graph, block, edge);
        uint64_t distance = address - start + (address < start ? graph->blocks[block].size : 0);
        search->marks[edge].is_unused = distance >= size;
    }
}

static void mark_swiss_table(struct header *header)
{
    struct holder_search *search = header->search;
    const struct heap_graph *graph = search->graph;
    uint64_t control = read_field(header, header->container->pointer);
    for (uint32_t edge = graph->first_edge[header->block];
         edge < graph->first_edge[header->block + 1] && !header->is_unreadable; edge++) {
        uint64_t address = graph_edge_address(graph, header->block, edge);
        uint8_t state = 0x80; /* that bit is set unless the bucket is full */
        if (address < control)
            search_read(search, control + (control - 1 - address) / header->element->size, &state,
                        1);
        search->marks[edge].is_unused = state >> 7;
    }
}

static void mark_chunk(struct holder_search *search, uint64_t start, uint64_t end)
{
    uint32_t block = graph_block_at(search->graph, start);
    if (block != SCAN_NONE)
        mark_used(search, block, start, end - start);
}

static uint64_t measure_gnu_deque(struct header *header, uint64_t element_size)
{
    int64_t begin = header->container->extra, end = begin + DEQUE_END;
    uint64_t first = read_field(header, begin + DEQUE_CURRENT);
    uint64_t first_end = read_field(header, begin + DEQUE_LAST);
    uint64_t first_chunk = read_field(header, begin + DEQUE_CHUNK);
    uint64_t last = read_field(header, end + DEQUE_FIRST);
    uint64_t last_end = read_field(header, end + DEQUE_CURRENT);
    uint64_t chunks = (read_field(header, end + DEQUE_CHUNK) - first_chunk) / POINTER_SIZE;
    uint64_t chunk_size = read_field(header, end + DEQUE_LAST) - last;
    if (header->is_unreadable)
        return 0;
    mark_used(header->search, header->block, first_chunk, (chunks + 1) * POINTER_SIZE);
    mark_chunk(header->search, last, last_end);
    mark_chunk(header->search, first, chunks ? first_end : last_end);
    return ((chunks - 1) * chunk_size + (first_end - first) + (last_end - last)) / element_size;
}

/* The pointers to the first chunk and past the last follow the one to the map. */
static uint64_t measure_llvm_deque(struct header *header, uint64_t element_size)
{
    struct holder_search *search = header->search;
    const struct heap_graph *graph = search->graph;
    const struct container *container = header->container;
    uint64_t chunks = read_field(header, container->pointer + POINTER_SIZE);
    uint64_t chunks_end = read_field(header, container->pointer + 2 * (int64_t)POINTER_SIZE);
    uint64_t count = read_field(header, container->length);
    uint64_t start = read_field(header, container->extra) * element_size;
    if (header->is_unreadable)
        return 0;
    mark_used(search, header->block, chunks, chunks_end - chunks);
    for (uint32_t edge = graph->first_edge[header->block];
         edge < graph->first_edge[header->block + 1]; edge++) {
        if (search->marks[edge].is_unused)
            continue;
        const struct scan_block *chunk = &graph->blocks[graph->targets[edge]];
        uint64_t before =
            (graph_edge_address(graph, header->block, edge) - chunks) / POINTER_SIZE * chunk->size;
        uint64_t from = MAX(start, before),
                 to = MIN(start + count * element_size, before + chunk->size);
        mark_used(search, graph->targets[edge], chunk->address + from - before,
                  to > from ? to - from : 0);
    }
    return count;
}

/* Returns the number of elements. */
static uint64_t measure(struct header *header)
{
    const struct container *container = header->container;
    uint64_t address = header->search->graph->blocks[header->block].address;
    if (container->layout == LAYOUT_GNU_DEQUE || container->layout == LAYOUT_LLVM_DEQUE) {
        uint64_t size = header->element->element->element->size; /* a link to a chunk of them */
        return container->layout == LAYOUT_GNU_DEQUE ? measure_gnu_deque(header, size)
                                                     : measure_llvm_deque(header, size);
    }
    uint64_t count = read_field(header, container->length);
    if (container->layout == LAYOUT_SWISS_TABLE)
        mark_swiss_table(header);
    if (container->layout == LAYOUT_SWISS_TABLE || container->layout == LAYOUT_NODES)
        return count;

    uint64_t size = header->element->size;
    uint64_t first = container->layout == LAYOUT_RING ? read_field(header, container->extra) : 0;
    if (container->layout == LAYOUT_END_POINTER)
        count = (count - address) / size;
    /* A header that is being changed may not agree with itself. */
    header->is_unreadable |= count > header->search->graph->blocks[header->block].size / size;
    if (!header->is_unreadable)
        mark_used(header->search, header->block, address + first * size, count * size);
    return count;
}

void storage_measure(struct holder_search *search, const struct reference *reference,
                     const struct slot *slot, const struct type *storage)
{
    const struct container *container = slot->header->container;
    if (container->layout == LAYOUT_TEXT || container->layout == LAYOUT_FLAGGED_TEXT)
        return;
    /* Reading every small container's header would take longer than all the rest. */
    string_id name = search->shapes.items[search->block_shapes[reference->target]].name;
    uint64_t seen = map_get(&search->containers_seen, name);
    if (seen > MAX_COUNTED && (container->layout == LAYOUT_NODES || !storage->has_pointers ||
                               !graph_has_edges(search->graph, reference->target)))
        return;

    struct header header = header_of(search, reference, slot, storage);
    uint64_t count = measure(&header);
    if (seen > MAX_COUNTED)
        return;
    map_put(&search->containers_seen, name, header.is_unreadable ? MAX_COUNTED + 1 : seen + 1);
    struct element_count entry = {name, string_table_add(&search->strings, container->element_name),
                                  count};
    map_put(&search->counts_by_block, reference->target, VEC_PUSH(search->counts, entry) + 1);
}
