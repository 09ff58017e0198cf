/* Gives each block its node in the tree of holders. */
#include "scan/holders/tree.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "scan/block_index.h"
#include "scan/holders/dominators.h"
#include "scan/holders/queue.h"

/* Blocks of no type are taken for alike if they have one size, up to this. */
enum { MAX_CLASS_SIZE = 512 };

enum { CLASS_RECURS = 1, CLASS_UNTYPED = 2, CLASS_FLAG_BITS = 2 };

enum { UNPLACED = UINT32_MAX };

struct placement {
    struct tree *tree;
    /* By block; NULL if nothing is shared. A signature has bits for the labels that hold it. */
    uint32_t *dominators, *signatures;
    struct map classes;   /* a node and a class that it has blocks of */
    struct map decisions; /* to a node, plus 1 */
    struct queue blocks;
};

static const struct shape *shape_of(const struct holder_search *search, uint32_t block)
{
    return &search->shapes.items[search->block_shapes[block]];
}

string_id block_type(const struct holder_search *search, uint32_t block)
{
    return shape_of(search, block)->is_part ? 0 : shape_of(search, block)->name;
}

bool blocks_are_akin(const struct holder_search *search, uint32_t first, uint32_t second)
{
    return !search->block_shapes[first] && !search->block_shapes[second] &&
           block_stack(search, first) == block_stack(search, second);
}

/* A block below another of its class is a part of the same list or tree. */
static uint32_t block_class(const struct holder_search *search, uint32_t block)
{
    if (search->block_shapes[block])
        return shape_of(search, block)->name << CLASS_FLAG_BITS |
               (shape_of(search, block)->has_pointers ? CLASS_RECURS : 0);
    uint64_t size = search->graph->blocks[block].size;
    return size > MAX_CLASS_SIZE ? CLASS_UNTYPED
                                 : (uint32_t)size << CLASS_FLAG_BITS | CLASS_UNTYPED | CLASS_RECURS;
}

static uint32_t add_node(struct tree *tree, struct tree_node node)
{
    node.merged = (uint32_t)tree->nodes.count;
    node.depth = node.merged ? tree->nodes.items[node.parent].depth + 1 : 0;
    return (uint32_t)VEC_PUSH(tree->nodes, node);
}

static bool has_room_below(const struct tree *tree, uint32_t node)
{
    return tree->nodes.count < MAX_TREE_NODES && tree->nodes.items[node].depth < MAX_TREE_DEPTH;
}

uint64_t tree_child_key(const struct tree *tree, uint32_t parent, uint32_t label, string_id type)
{
    return hash_parts(label_step_hash(&tree->search->labels.items[label]), map_pair(parent, type));
}

static uint32_t extend(struct tree *tree, uint32_t node, uint32_t label, string_id type)
{
    if (!label)
        return node;
    node = extend(tree, node, tree->search->labels.items[label].parent, 0);
    uint64_t key = tree_child_key(tree, node, label, type);
    uint32_t child = (uint32_t)map_get(&tree->children, key);
    if (child || (node != TREE_ROOT && !has_room_below(tree, node)))
        return child ? child : node;
    child = add_node(tree, (struct tree_node){.parent = node, .label = label, .type = type});
    map_put(&tree->children, key, child);
    return child;
}

uint32_t tree_extend(struct tree *tree, uint32_t node, uint32_t label, uint32_t block)
{
    const struct profile_holder *step = &tree->search->labels.items[label];
    bool goes_by_type = step->kind == HOLDER_OBJECTS && !step->type;
    return extend(tree, node, label, goes_by_type ? block_type(tree->search, block) : 0);
}

/* The nearest node from `node` up that has blocks of the class, or the root. */
static uint32_t find_recurrence(const struct placement *placement, uint32_t node, uint32_t class)
{
    while (node != TREE_ROOT &&
           !(class & CLASS_RECURS && map_get(&placement->classes, map_pair(node, class))))
        node = placement->tree->nodes.items[node].parent;
    return node;
}

static uint32_t note_class(struct placement *placement, uint32_t node, uint32_t class)
{
    if (class & CLASS_RECURS)
        map_put(&placement->classes, map_pair(node, class), true);
    return node;
}

struct step {
    uint32_t source, label, target; /* `source` is SCAN_NONE for a root */
    uint32_t from;                  /* the source's node */
};

static uint32_t place_single(struct placement *placement, struct step step)
{
    const struct holder_search *search = placement->tree->search;
    if (step.source != SCAN_NONE && blocks_are_akin(search, step.source, step.target))
        return step.from;
    uint32_t class = block_class(search, step.target);
    uint64_t key = hash_parts(map_pair(step.from, step.label), class);
    uint64_t known = map_get(&placement->decisions, key);
    if (known)
        return (uint32_t)known - 1;
    uint32_t node = find_recurrence(placement, step.from, class);
    if (node == TREE_ROOT)
        node = note_class(placement,
                          tree_extend(placement->tree, step.from, step.label, step.target), class);
    if (placement->tree->nodes.count < MAX_TREE_NODES)
        map_put(&placement->decisions, key, node + 1);
    return node;
}

/* A shared node of the class that hangs from `above` and has `node` below it, or the root. */
static uint32_t find_shared_recurrence(const struct tree *tree, uint32_t node, uint32_t above,
                                       uint32_t class, bool is_akin)
{
    const struct tree_node *nodes = tree->nodes.items;
    for (; node != above && node != TREE_ROOT; node = nodes[node].parent, is_akin = false)
        if (nodes[node].sharing && nodes[node].depth <= nodes[above].depth + 1 &&
            (is_akin || tree->sharings.items[nodes[node].sharing - 1].class == class))
            return node;
    return TREE_ROOT;
}

static bool is_at_or_above(const struct tree *tree, uint32_t upper, uint32_t node)
{
    while (tree->nodes.items[node].depth > tree->nodes.items[upper].depth)
        node = tree->nodes.items[node].parent;
    return node == upper;
}

static uint32_t add_shared(struct placement *placement, uint64_t key, uint32_t parent,
                           uint32_t class, string_id type)
{
    struct tree *tree = placement->tree;
    uint64_t known = map_get(&placement->decisions, key);
    if (known)
        return (uint32_t)known - 1;
    uint32_t sharing = (uint32_t)VEC_PUSH(tree->sharings, (struct sharing){.class = class}) + 1;
    uint32_t node =
        add_node(tree, (struct tree_node){.parent = parent, .type = type, .sharing = sharing});
    map_put(&placement->decisions, key, node + 1);
    return note_class(placement, node, class);
}

static uint32_t place_shared(struct placement *placement, struct step step)
{
    struct tree *tree = placement->tree;
    const struct holder_search *search = tree->search;
    uint32_t dominator = placement->dominators[step.target];
    uint32_t above = dominator == NO_DOMINATOR ? TREE_ROOT : tree->places[dominator];
    if (dominator != NO_DOMINATOR && blocks_are_akin(search, dominator, step.target))
        return above;
    uint32_t class = block_class(search, step.target);
    bool is_akin = step.source != SCAN_NONE && blocks_are_akin(search, step.source, step.target);
    uint32_t node = find_shared_recurrence(tree, step.from, above, class, is_akin);
    if (node != TREE_ROOT && is_at_or_above(tree, tree->nodes.items[node].parent, above))
        return node;
    if ((node = find_recurrence(placement, above, class)) != TREE_ROOT)
        return node;
    if (!has_room_below(tree, above))
        return above != TREE_ROOT ? above : add_shared(placement, 0, TREE_ROOT, CLASS_UNTYPED, 0);
    uint64_t key = hash_parts(hash_parts(map_pair(above, class), map_pair(step.from, step.label)),
                              placement->signatures[step.target]);
    node = add_shared(placement, key, above, class, block_type(search, step.target));
    uint32_t *first = &tree->sharings.items[tree->nodes.items[node].sharing - 1].first;
    if (*first == TREE_ROOT)
        *first = tree_extend(tree, step.from, step.label, step.target);
    return node;
}

/* A node counts the first kind of container that it meets, which is the outermost. */
static void count_elements(struct tree *tree, uint32_t node, uint32_t block)
{
    const struct holder_search *search = tree->search;
    const struct shape *shape = shape_of(search, block);
    struct element_count *sum = &tree->nodes.items[node].elements;
    if (!shape->is_storage || (sum->container && sum->container != shape->name))
        return;
    sum->container = shape->name;
    uint64_t known = map_get(&search->counts_by_block, block);
    if (known) {
        sum->element = search->counts.items[known - 1].element;
        sum->count += search->counts.items[known - 1].count;
    }
}

static void place(struct placement *placement, struct step step)
{
    struct tree *tree = placement->tree;
    if (tree->places[step.target] != UNPLACED)
        return;
    bool is_shared = placement->dominators && tree->degrees[step.target] > 1;
    uint32_t node = is_shared ? place_shared(placement, step) : place_single(placement, step);
    tree->places[step.target] = node;
    count_elements(tree, node, step.target);
    if (graph_has_edges(tree->search->graph, step.target))
        queue_add(&placement->blocks, step.target);
}

/* Offsets in blocks of no type would split what is shared into countless parts. */
static uint32_t label_bits(const struct holder_search *search, uint32_t label)
{
    const struct profile_holder *step = &search->labels.items[label];
    uint64_t hash = hash_parts(label, 0);
    return step->kind == HOLDER_OBJECTS && !step->parent && !step->type
               ? 0
               : 1u << hash % 32 | 1u << hash / 32 % 32;
}

static void find_sharing(struct placement *placement)
{
    const struct holder_search *search = placement->tree->search;
    const struct heap_graph *graph = search->graph;
    uint32_t *entries = xcalloc(search->root_edges.count, sizeof *entries);
    for (size_t i = 0; i < search->root_edges.count; i++)
        entries[i] = search->root_edges.items[i].target;
    placement->dominators =
        dominators_find(&(struct flow_graph){graph->block_count, graph->first_edge, graph->targets,
                                             entries, (uint32_t)search->root_edges.count});
    free(entries);

    uint32_t *signatures = bulk_memory_table(graph->block_count, sizeof *signatures);
    VEC_EACH (root, search->root_edges)
        signatures[root->target] |= label_bits(search, root->mark.label);
    for (uint32_t edge = 0; edge < graph->first_edge[graph->block_count]; edge++)
        signatures[graph->targets[edge]] |= label_bits(search, graph->places[edge].word);
    placement->signatures = signatures;
}

/* Breadth first, so that a full tree lacks only its deepest levels. In any order of search, a
 * block's dominator comes before it. */
static void place_blocks(struct tree *tree)
{
    const struct heap_graph *graph = tree->search->graph;
    struct placement placement = {.tree = tree};
    if (memchr(tree->degrees, 2, graph->block_count))
        find_sharing(&placement);
    tree->places = memset(bulk_memory_table(graph->block_count, sizeof *tree->places), 0xff,
                          graph->block_count * sizeof *tree->places);
    VEC_EACH (root, tree->search->root_edges)
        place(&placement, (struct step){SCAN_NONE, root->mark.label, root->target, TREE_ROOT});
    struct prefetcher prefetcher = {tree->search->graph,
                                    {PREFETCHED(graph->blocks), PREFETCHED(tree->places),
                                     PREFETCHED(tree->degrees),
                                     PREFETCHED(tree->search->block_shapes)},
                                    .by_edge = {PREFETCHED(graph->places)}};
    for (uint32_t block; queue_take_block(&placement.blocks, &prefetcher, &block);) {
        for (uint32_t edge = graph->first_edge[block]; edge < graph->first_edge[block + 1];
             edge++) {
            prefetch_edge(&prefetcher, edge, graph->first_edge[block + 1]);
            place(&placement, (struct step){block, graph->places[edge].word, graph->targets[edge],
                                            tree->places[block]});
        }
    }
    free(placement.dominators);
    free(placement.signatures);
    map_free(&placement.classes);
    map_free(&placement.decisions);
    queue_free(&placement.blocks);
}

void search_finish(struct holder_search *search, struct holder_forest *forest)
{
    block_index_free(search->graph->index); /* to make room */
    search->graph->index = NULL;
    words_demote_odd(search);
    struct tree tree = {.search = search, .degrees = edges_choose(search)};
    add_node(&tree, (struct tree_node){0});
    place_blocks(&tree);
    if (tree.sharings.count)
        tree_settle_shared(&tree);
    tree_write_forest(&tree, forest);
    VEC_FREE(tree.nodes);
    VEC_FREE(tree.sharings);
    map_free(&tree.children);
    free(tree.places);
    free(tree.degrees);
}
