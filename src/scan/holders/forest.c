/* The tree → the names and sums that a profile keeps. */
#include "scan/holders/tree.h"

#include "base/invariant.h"
#include "base/memory.h"
#include "base/order.h"
#include "profile/profile.h"

enum { MAX_HOLDERS = 4000 };

struct outcome {
    uint64_t bytes, blocks; /* with those below it */
    uint32_t holder;        /* in the forest, that gets its blocks */
    uint32_t rest;          /* 1 + the holder of its small children, or 0 */
    bool is_kept;
};

struct writer {
    struct tree *tree;
    struct holder_forest *forest;
    struct outcome *outcomes; /* by node */
};

static void add_up(struct writer *writer, const node_list *order)
{
    const struct tree *tree = writer->tree;
    const struct heap_graph *graph = tree->search->graph;
    for (uint32_t block = 0; block < graph->block_count; block++) {
        struct outcome *sum =
            &writer->outcomes[tree->places[block] = tree_resolve(tree, tree->places[block])];
        sum->bytes += graph->blocks[block].size;
        sum->blocks++;
    }
    INVARIANT(!writer->outcomes[TREE_ROOT].blocks);
    for (size_t i = order->count; i-- > 1;) {
        struct outcome *parent = &writer->outcomes[tree_parent(tree, order->items[i])];
        parent->bytes += writer->outcomes[order->items[i]].bytes;
        parent->blocks += writer->outcomes[order->items[i]].blocks;
    }
}

static int compare_descending(const void *first, const void *second)
{
    return ORDER(*(const uint64_t *)second, *(const uint64_t *)first);
}

/* The fewest bytes that a node must retain to be among the largest. */
static uint64_t least_kept(const struct writer *writer, const node_list *order)
{
    VEC(uint64_t) sizes = {0};
    VEC_EACH (node, *order)
        if (writer->outcomes[*node].blocks)
            VEC_PUSH(sizes, writer->outcomes[*node].bytes);
    VEC_SORT(sizes, compare_descending);
    uint64_t least = sizes.count > MAX_HOLDERS ? sizes.items[MAX_HOLDERS] + 1 : 0;
    VEC_FREE(sizes);
    return least;
}

static struct profile_holder describe(struct writer *writer, uint32_t node)
{
    struct holder_search *search = writer->tree->search;
    const struct tree_node *own = &writer->tree->nodes.items[node];
    struct profile_holder holder = search->labels.items[own->label];
    if (own->sharing) {
        char *name = tree_name_shared(writer->tree, node);
        holder = (struct profile_holder){.kind = HOLDER_SHARED,
                                         .name = string_table_add(&search->strings, name)};
        free(name);
    }
    holder.type = own->type ? own->type : holder.type;
    if (own->elements.count &&
        map_get(&search->containers_seen, own->elements.container) <= MAX_COUNTED) {
        holder.element_type = own->elements.element;
        holder.count = own->elements.count;
    }
    return holder_copy(&holder, &search->strings, &writer->forest->strings);
}

static void add_holder(struct writer *writer, uint32_t node, uint64_t least)
{
    struct holder_forest *forest = writer->forest;
    struct outcome *own = &writer->outcomes[node];
    struct outcome *parent = &writer->outcomes[tree_parent(writer->tree, node)];
    if (!own->blocks)
        return;
    if (!parent->is_kept) {
        own->holder = parent->holder;
    } else if (own->bytes >= least) {
        struct profile_holder holder = describe(writer, node);
        holder.parent = parent->holder;
        own->holder = (uint32_t)VEC_PUSH(forest->holders, holder);
        own->is_kept = true;
    } else {
        struct profile_holder rest = {.parent = parent->holder, .kind = HOLDER_REST};
        if (!parent->rest)
            parent->rest = (uint32_t)VEC_PUSH(forest->holders, rest) + 1;
        own->holder = parent->rest - 1;
        forest->holders.items[own->holder].count++;
    }
}

static void add_holdings(struct writer *writer)
{
    const struct holder_search *search = writer->tree->search;
    struct holder_forest *forest = writer->forest;
    struct map numbers = {0};
    for (uint32_t block = 0; block < search->graph->block_count; block++) {
        uint32_t holder = writer->outcomes[writer->tree->places[block]].holder;
        uint32_t stack = block_stack(search, block);
        string_id type = block_type(search, block);
        size_t index = map_number(&numbers, hash_parts(map_pair(holder, type), stack)) - 1;
        if (index == forest->holdings.count) {
            type = string_table_add(&forest->strings, string_table_get(&search->strings, type));
            VEC_PUSH(forest->holdings, (struct profile_holding){holder, stack, .type = type});
        }
        forest->holdings.items[index].bytes += search->graph->blocks[block].size;
        forest->holdings.items[index].blocks++;
    }
    map_free(&numbers);
}

void tree_write_forest(struct tree *tree, struct holder_forest *forest)
{
    struct writer writer = {tree, forest, xcalloc(tree->nodes.count, sizeof *writer.outcomes)};
    node_list order = tree_order(tree);
    add_up(&writer, &order);
    uint64_t least = least_kept(&writer, &order);
    writer.outcomes[TREE_ROOT].is_kept = true;
    writer.outcomes[TREE_ROOT].holder = PROFILE_NONE;
    for (size_t i = 1; i < order.count; i++)
        add_holder(&writer, order.items[i], least);
    add_holdings(&writer);
    VEC_FREE(order);
    free(writer.outcomes);
}
