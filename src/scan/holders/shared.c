/* Dominators are blocks, but holders are fields. A block that two edges hold may still have one
 * holder: both may belong to one container, or one may lead back from below. So each shared node
 * learns its holders, and moves to where their paths meet. */
#include "scan/holders/tree.h"

#include "base/memory.h"
#include "base/order.h"

#include <stdio.h>
#include <sys/param.h>

enum { MAX_ROUNDS = 8, MAX_SETTLED_DEPTH = 2 * MAX_TREE_DEPTH, NAMED_HOLDERS = 3 };

static struct sharing *sharing_of(const struct tree *tree, uint32_t node)
{
    uint32_t number = tree->nodes.items[node].sharing;
    return number ? &tree->sharings.items[number - 1] : NULL;
}

static uint32_t depth_of(const struct tree *tree, uint32_t node)
{
    uint32_t depth = 0;
    for (; node != TREE_ROOT; node = tree_parent(tree, node))
        depth++;
    return depth;
}

static bool is_within(const struct tree *tree, uint32_t node, uint32_t upper)
{
    while (node != upper && node != TREE_ROOT)
        node = tree_parent(tree, node);
    return node == upper;
}

static uint32_t meet(const struct tree *tree, uint32_t first, uint32_t second)
{
    for (uint32_t first_depth = depth_of(tree, first), second_depth = depth_of(tree, second);
         first != second;) {
        if (first_depth >= second_depth) {
            first = tree_parent(tree, first);
            first_depth--;
        } else {
            second = tree_parent(tree, second);
            second_depth--;
        }
    }
    return first;
}

static void merge(struct tree *tree, uint32_t node, uint32_t into)
{
    struct element_count *sum = &tree->nodes.items[into].elements;
    struct element_count part = tree->nodes.items[node].elements;
    if (!sum->container)
        *sum = part;
    else if (sum->container == part.container)
        *sum = (struct element_count){sum->container, MAX(sum->element, part.element),
                                      sum->count + part.count};
    tree->nodes.items[node].merged = into;
}

/* A list that is entered from both ends begins as two nodes, which hold each other. */
static void join_halves(struct tree *tree, uint32_t source, uint32_t target)
{
    uint32_t from = tree_resolve(tree, tree->places[source]);
    uint32_t to = tree_resolve(tree, tree->places[target]);
    if (from != to && sharing_of(tree, from) && sharing_of(tree, to) &&
        tree_parent(tree, from) == tree_parent(tree, to) &&
        (sharing_of(tree, from)->class == sharing_of(tree, to)->class ||
         blocks_are_akin(tree->search, source, target)))
        merge(tree, MAX(from, to), MIN(from, to));
}

static void add_holder(struct tree *tree, uint32_t from, uint32_t label, uint32_t target)
{
    uint32_t node = tree_resolve(tree, tree->places[target]);
    struct sharing *sharing = sharing_of(tree, node);
    if (!sharing || is_within(tree, tree_resolve(tree, from), node))
        return;
    uint32_t holder = tree_extend(tree, from, label, target);
    for (size_t i = 0; i < sharing->holder_count; i++)
        if (sharing->holders[i] == holder)
            return;
    if (sharing->holder_count < MAX_SHARERS) {
        sharing->holders[sharing->holder_count++] = holder;
        return;
    }
    for (size_t i = 0; i < MAX_SHARERS; i++) { /* keep the nearest, for the name */
        uint32_t other = sharing->holders[i];
        if (tree->nodes.items[other].depth > tree->nodes.items[holder].depth) {
            sharing->holders[i] = holder;
            holder = other;
        }
    }
    holder = tree_resolve(tree, holder);
    sharing->others = sharing->has_others ? meet(tree, sharing->others, holder) : holder;
    sharing->has_others = true;
}

static void find_holders(struct tree *tree)
{
    const struct heap_graph *graph = tree->search->graph;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t block = 0; block < graph->block_count; block++) {
            for (uint32_t edge = graph->first_edge[block]; edge < graph->first_edge[block + 1];
                 edge++) {
                uint32_t target = graph->targets[edge];
                if (tree->degrees[target] < 2 || tree->places[target] == tree->places[block])
                    continue;
                if (pass == 0)
                    join_halves(tree, block, target);
                else
                    add_holder(tree, tree->places[block], graph->places[edge].word, target);
            }
        }
    }
    VEC_EACH (root, tree->search->root_edges)
        add_holder(tree, TREE_ROOT, root->mark.label, root->target);
}

/* Leaves those that are distinct, and outside the node. */
static void update_holders(const struct tree *tree, uint32_t node)
{
    struct sharing *sharing = sharing_of(tree, node);
    uint32_t kept = 0;
    for (size_t i = 0; i < sharing->holder_count; i++) {
        uint32_t holder = tree_resolve(tree, sharing->holders[i]);
        bool is_new = !is_within(tree, holder, node);
        for (size_t j = 0; j < kept; j++)
            is_new &= sharing->holders[j] != holder;
        if (is_new)
            sharing->holders[kept++] = holder;
    }
    sharing->holder_count = kept;
    sharing->others = tree_resolve(tree, sharing->others);
    sharing->has_others = sharing->has_others && !is_within(tree, sharing->others, node);
}

/* Returns whether it has moved. */
static bool settle(struct tree *tree, uint32_t node)
{
    update_holders(tree, node);
    const struct sharing *sharing = sharing_of(tree, node);
    if (!sharing->holder_count)
        return false;
    uint32_t common = sharing->has_others ? sharing->others : sharing->holders[0];
    for (size_t i = 0; i < sharing->holder_count; i++)
        common = meet(tree, common, sharing->holders[i]);
    bool is_holder = false;
    for (size_t i = 0; i < sharing->holder_count; i++)
        is_holder |= sharing->holders[i] == common;

    uint32_t height = tree->nodes.items[node].height + !is_holder;
    if ((!is_holder && common == tree_parent(tree, node)) || common == TREE_ROOT ||
        depth_of(tree, common) + height > MAX_SETTLED_DEPTH)
        return false;
    if (is_holder)
        merge(tree, node, common);
    else
        tree->nodes.items[node].parent = common;
    for (uint32_t above = common; above != TREE_ROOT; above = tree_parent(tree, above), height++)
        tree->nodes.items[above].height = (uint16_t)MAX(tree->nodes.items[above].height, height);
    return true;
}

node_list tree_order(struct tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    size_t ends[MAX_SETTLED_DEPTH + 2] = {0};
    node_list order = {0};
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        if (nodes[node].merged == node) {
            uint32_t depth = depth_of(tree, node);
            nodes[node].depth = (uint16_t)MIN(depth, MAX_SETTLED_DEPTH);
            nodes[node].height = 0;
            ends[nodes[node].depth + 1]++;
            VEC_PUSH(order, node);
        }
    }
    for (size_t depth = 1; depth < COUNT_OF(ends); depth++)
        ends[depth] += ends[depth - 1];
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        if (nodes[node].merged == node)
            order.items[ends[nodes[node].depth]++] = node;
    for (size_t i = order.count; i-- > 1;) {
        struct tree_node *parent = &nodes[tree_parent(tree, order.items[i])];
        parent->height = (uint16_t)MAX(parent->height, nodes[order.items[i]].height + 1);
    }
    return order;
}

/* Merging two nodes may leave equal children. */
static void merge_equal_children(struct tree *tree)
{
    node_list order = tree_order(tree);
    map_free(&tree->children);
    VEC_EACH (node, order) {
        const struct tree_node *child = &tree->nodes.items[*node];
        if (*node == TREE_ROOT || child->sharing)
            continue;
        uint64_t key = tree_child_key(tree, tree_parent(tree, *node), child->label, child->type);
        uint32_t equal = (uint32_t)map_get(&tree->children, key);
        if (equal) {
            tree->nodes.items[equal].height = MAX(tree->nodes.items[equal].height, child->height);
            merge(tree, *node, equal);
        } else {
            map_put(&tree->children, key, *node);
        }
    }
    VEC_FREE(order);
}

void tree_settle_shared(struct tree *tree)
{
    find_holders(tree);
    merge_equal_children(tree);
    bool has_moved = true;
    for (int round = 0; has_moved && round < MAX_ROUNDS; round++) {
        has_moved = false;
        for (uint32_t node = 0; node < tree->nodes.count; node++)
            if (tree->nodes.items[node].merged == node && sharing_of(tree, node))
                has_moved |= settle(tree, node);
        if (has_moved)
            merge_equal_children(tree);
    }
}

struct holder_name {
    char *text;
    uint32_t steps;
};

/* The path from below `top` to the node. A shared node on it stands for its first holder. Of a run
 * of offsets only the first tells the reader anything. */
static struct holder_name name_path(struct tree *tree, uint32_t node, uint32_t top)
{
    const struct holder_search *search = tree->search;
    struct holder_name name = {xstrdup(""), 0};
    size_t offset_length = 0; /* of the one that begins the text so far */
    for (; node != top && node != TREE_ROOT && name.steps < MAX_SETTLED_DEPTH; name.steps++) {
        const struct sharing *sharing = sharing_of(tree, node);
        const struct profile_holder *label = &search->labels.items[tree->nodes.items[node].label];
        const char *step = string_table_get(&search->strings, label->name);
        const char *scope = string_table_get(&search->strings, label->scope);
        const char *rest = name.text + (*step == '+' ? offset_length : 0);
        char *longer =
            label->kind == HOLDER_LOCAL
                ? xasprintf("%s%s in %s", *step ? step : "a frame", rest, scope)
                : xasprintf("%s%s%s", label->kind == HOLDER_FIELD ? "." : "", step, rest);
        free(name.text);
        name.text = longer;
        if (*step)
            offset_length = *step == '+' ? strlen(step) : 0;
        node = sharing ? tree_resolve(tree, sharing->first) : tree_parent(tree, node);
    }
    if (node != top && node != TREE_ROOT) /* shared nodes that hold each other */
        *name.text = '\0';
    return name;
}

static bool is_named_before(const struct holder_name *names, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(names[i].text, names[index].text) == 0)
            return true;
    return false;
}

static int compare_names(const void *first, const void *second)
{
    const struct holder_name *a = first, *b = second;
    if (a->steps != b->steps)
        return ORDER(a->steps, b->steps);
    int by_length = ORDER(strlen(a->text), strlen(b->text));
    return by_length ? by_length : strcmp(a->text, b->text);
}

char *tree_name_shared(struct tree *tree, uint32_t node)
{
    update_holders(tree, node);
    const struct sharing *sharing = sharing_of(tree, node);
    struct holder_name names[MAX_SHARERS];
    for (size_t i = 0; i < sharing->holder_count; i++)
        names[i] = name_path(tree, sharing->holders[i], tree_parent(tree, node));
    qsort(names, sharing->holder_count, sizeof *names, compare_names);

    char *list;
    size_t size, listed = 0;
    FILE *stream = check_allocation(open_memstream(&list, &size));
    bool has_others = sharing->has_others;
    for (size_t i = 0; i < sharing->holder_count; i++) {
        if (!*names[i].text || is_named_before(names, i))
            continue;
        if (listed == NAMED_HOLDERS)
            has_others = true;
        else
            fprintf(stream, "%s%s", listed++ ? ", " : "", names[i].text);
    }
    has_others |= listed == 1 && sharing->holder_count > 1;
    fputs(listed && has_others ? ", ..." : "", stream);
    fclose(stream);
    for (size_t i = 0; i < sharing->holder_count; i++)
        free(names[i].text);
    return check_allocation(list);
}
