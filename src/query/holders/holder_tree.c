#include "query/holders/holder_tree.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"

#include <string.h>
#include <sys/param.h>

/* The part of a node that has one line, or one holder. */
struct part {
    uint32_t node, key;
    int64_t change;
};

struct parts_by_key {
    VEC(struct part) all;
    struct map numbers;
};

/* Beside each path. */
struct sums {
    struct change bytes, self, blocks;
    int64_t elements;
    int64_t weight; /* the largest change at or below it */
    uint32_t first_child, next_sibling;
    struct part main_line, main_holder;
};

/* A holding that counts. */
struct entry {
    enum side side;
    uint32_t holding, path, node; /* the node is the path, unless the tree is of types */
};

struct builder {
    struct holder_tree *tree;
    const struct holder_paths *nodes;
    uint32_t *path_of_holder[SIDES];
    VEC(struct entry) entries;
    struct sums *sums;
    double least_weight;
    VEC(struct place) lines;
};

static void add_to(struct change *sum, enum side side, int64_t amount)
{
    *(side == SIDE_OLD ? &sum->old : &sum->new) += amount;
}

static void add_change(struct change *sum, struct change change)
{
    sum->old += change.old;
    sum->new += change.new;
}

static const struct profile_holding *holding_of(const struct builder *builder,
                                                const struct entry *entry)
{
    return &builder->tree->queries[entry->side]->profile->holdings.items[entry->holding];
}

static void add_entries(struct builder *builder, enum side side)
{
    struct holder_tree *tree = builder->tree;
    const struct query *query = tree->queries[side];
    const struct profile *profile = query->profile;
    uint32_t *paths = builder->path_of_holder[side] =
        holder_paths_add(&tree->paths, query, tree->scans[side].chosen);
    for (uint32_t i = 0; i < profile->holdings.count; i++) {
        uint32_t path = paths[profile->holdings.items[i].holder];
        if (path && query->holding_selected[i])
            VEC_PUSH(builder->entries,
                     (struct entry){side, i, path,
                                    tree->options.by_type
                                        ? holder_paths_add_type(&tree->types, query, i)
                                        : path});
    }
}

static bool is_below_variable(const struct holder_paths *paths, uint32_t path)
{
    while (path && !paths->all.items[path].is_variable)
        path = paths->all.items[path].parent;
    return path;
}

static void sum_entries(struct builder *builder)
{
    struct holder_tree *tree = builder->tree;
    struct sums *sums = builder->sums;
    VEC_EACH (entry, builder->entries) {
        const struct profile_holding *holding = holding_of(builder, entry);
        int64_t bytes = (int64_t)holding->bytes;
        add_to(&sums[entry->node].self, entry->side, bytes);
        add_to(&sums[entry->node].blocks, entry->side, (int64_t)holding->blocks);
        add_to(&tree->typed_bytes, entry->side, holding->type ? bytes : 0);
        add_to(&tree->named_bytes, entry->side,
               is_below_variable(&tree->paths, entry->path) ? bytes : 0);
    }
    for (uint32_t node = (uint32_t)builder->nodes->all.count; node--;) {
        struct sums *own = &sums[node], *parent = &sums[builder->nodes->all.items[node].parent];
        add_change(&own->bytes, own->self);
        own->weight = MAX(own->weight, llabs(change_amount(own->bytes)));
        if (!node)
            break;
        add_change(&parent->bytes, own->bytes);
        add_change(&parent->blocks, own->blocks);
        parent->weight = MAX(parent->weight, own->weight);
        own->next_sibling = parent->first_child;
        parent->first_child = node;
    }
    builder->least_weight = MAX(1, tree->options.threshold * (double)sums[0].weight);
}

static void count_elements(struct builder *builder, const struct query *query)
{
    if (builder->tree->options.by_type || query->options.focus || query->options.ignore)
        return;
    for (size_t i = 0; i < query->profile->holders.count; i++) {
        uint32_t path = builder->path_of_holder[SIDE_NEW][i];
        if (path && builder->nodes->all.items[path].depth < HOLDER_MAX_DEPTH)
            builder->sums[path].elements += (int64_t)query->profile->holders.items[i].count;
    }
}

/* What is lost is worth a row however little it is. */
static bool earns_node(const struct builder *builder, uint32_t node)
{
    return (double)builder->sums[node].weight >=
           (builder->nodes->all.items[node].is_lost ? 1 : builder->least_weight);
}

static void add_part(struct parts_by_key *parts, uint32_t node, uint32_t key, int64_t change)
{
    uint32_t number = number_pair(&parts->numbers, node, key);
    if (number == parts->all.count)
        VEC_PUSH(parts->all, (struct part){node, key, 0});
    parts->all.items[number].change += change;
}

/* Lines may have moved between two builds, so a comparison goes by function. */
static uint32_t number_line(struct builder *builder, struct string_table *keys, struct place line)
{
    bool compares = holder_tree_compares(builder->tree);
    char *key =
        xasprintf("%s\n%s:%u", line.name, compares ? "" : line.file, compares ? 0 : line.line);
    uint32_t number = string_table_add(keys, key) - 1;
    free(key);
    line.line = compares ? 0 : line.line;
    if (number == builder->lines.count)
        VEC_PUSH(builder->lines, line);
    return number;
}

/* The main part is the largest of those that go the node's way. */
static void keep_main_part(struct part *main, struct part part, struct change whole)
{
    if (change_amount(whole) < 0 ? part.change < main->change : part.change > main->change)
        *main = part;
}

/* A holder that is named after the type itself would say nothing. */
static uint32_t holder_of_type(const struct builder *builder, const struct entry *entry)
{
    const struct holder_path *holder = &builder->tree->paths.all.items[entry->path];
    bool is_same = strcmp(holder->name, builder->nodes->all.items[entry->node].name) == 0;
    return is_same && holder->parent ? holder->parent : entry->path;
}

static void find_main_parts(struct builder *builder)
{
    struct parts_by_key lines = {0}, holders = {0};
    struct places places[SIDES] = {0};
    struct string_table keys = {0};
    struct map known = {0}; /* the number of a line plus 1, by side and place */
    VEC_EACH (entry, builder->entries) {
        const struct query *query = builder->tree->queries[entry->side];
        struct places *own = &places[entry->side];
        own->profile = query->profile, own->by = BY_LINE;
        int64_t change =
            (int64_t)holding_of(builder, entry)->bytes * (entry->side == SIDE_OLD ? -1 : 1);
        if (builder->tree->options.by_type)
            add_part(&holders, entry->node, holder_of_type(builder, entry), change);
        struct call site = holding_site(query, entry->holding);
        if (!site.stack)
            continue;
        uint32_t place = places_of_call(own, site);
        uint64_t key = map_pair(entry->side, place);
        if (!map_get(&known, key))
            map_put(&known, key, 1 + number_line(builder, &keys, own->all.items[place]));
        for (uint32_t node = entry->node; node; node = builder->nodes->all.items[node].parent)
            if (earns_node(builder, node))
                add_part(&lines, node, (uint32_t)map_get(&known, key) - 1, change);
    }
    struct sums *sums = builder->sums;
    VEC_EACH (part, lines.all)
        keep_main_part(&sums[part->node].main_line, *part, sums[part->node].bytes);
    VEC_EACH (part, holders.all)
        keep_main_part(&sums[part->node].main_holder, *part, sums[part->node].bytes);
    VEC_FREE(lines.all), map_free(&lines.numbers);
    VEC_FREE(holders.all), map_free(&holders.numbers);
    EACH_SIDE (side)
        places_free(&places[side]);
    string_table_free(&keys);
    map_free(&known);
}

static int compare_nodes(const struct holder_node *a, const struct holder_node *b)
{
    int order = ORDER(llabs(change_amount(b->bytes)), llabs(change_amount(a->bytes)));
    order = order ? order : strcmp(a->path, b->path);
    return order ? order : ORDER((uintptr_t)a->holder, (uintptr_t)b->holder);
}

static int compare_children(const void *left, const void *right)
{
    return compare_nodes(left, right);
}

static void cut_child(const struct builder *builder, struct holder_node *parent, uint32_t child)
{
    const struct sums *sums = &builder->sums[child];
    if (!sums->bytes.old && !sums->bytes.new)
        return;
    parent->other_count += builder->nodes->all.items[child].is_rest ? MAX(sums->elements, 1) : 1;
    add_change(&parent->other_bytes, sums->bytes);
    add_change(&parent->other_blocks, sums->blocks);
}

static struct holder_node grow(const struct builder *builder, uint32_t number)
{
    const struct holder_tree *tree = builder->tree;
    const struct sums *sums = &builder->sums[number];
    const struct holder_path *holder = &builder->nodes->all.items[number];
    struct holder_node node = {
        .holder = holder,
        .path = holder_path_text(builder->nodes, number),
        .bytes = sums->bytes,
        .self = sums->self,
        .blocks = sums->blocks,
        .elements = sums->elements,
        .main_line_bytes = sums->main_line.change,
        .main_holder_bytes = sums->main_holder.change,
        .at_max_depth = number && holder->depth == tree->options.max_depth,
    };
    if (node.main_line_bytes)
        node.main_line = builder->lines.items[sums->main_line.key];
    if (node.main_holder_bytes)
        node.main_holder = holder_path_text(&tree->paths, sums->main_holder.key);
    VEC(struct holder_node) children = {0};
    for (uint32_t child = sums->first_child; child; child = builder->sums[child].next_sibling) {
        if (node.at_max_depth || !earns_node(builder, child) ||
            builder->nodes->all.items[child].is_rest)
            cut_child(builder, &node, child);
        else
            VEC_PUSH(children, grow(builder, child));
    }
    VEC_SORT(children, compare_children);
    node.children = children.items;
    node.child_count = children.count;
    return node;
}

static void build(struct holder_tree *tree)
{
    struct builder builder = {.tree = tree};
    const struct query *new = tree->queries[SIDE_NEW];
    VEC_RESERVE(builder.lines, 1);
    if (holder_tree_compares(tree))
        add_entries(&builder, SIDE_OLD);
    add_entries(&builder, SIDE_NEW);
    builder.nodes = tree->types.all.count ? &tree->types : &tree->paths;
    builder.sums = xcalloc(builder.nodes->all.count, sizeof *builder.sums);
    sum_entries(&builder);
    count_elements(&builder, new);
    find_main_parts(&builder);
    tree->root = grow(&builder, 0);
    EACH_SIDE (side)
        free(builder.path_of_holder[side]);
    VEC_FREE(builder.entries);
    VEC_FREE(builder.lines);
    free(builder.sums);
}

bool holder_tree_build(struct holder_tree *tree, const struct query *queries, size_t count,
                       struct holder_options options, struct error *error)
{
    options.moment = options.moment ? options.moment : moment_by_default(queries, count);
    *tree = (struct holder_tree){{count == SIDES ? queries : NULL, &queries[count - 1]},
                                 .options = options};
    EACH_SIDE (side) {
        const struct query *query = tree->queries[side];
        if (side == SIDE_OLD && !query)
            continue;
        if (!scan_set_init(&tree->scans[side], query, options.moment, error)) {
            if (count == SIDES)
                error_add_context(error, "the %s profile", side_name(side));
            holder_tree_free(tree);
            return false;
        }
        tree->paths.by_process |=
            scans_have_several_programs(query->profile, tree->scans[side].chosen);
    }
    build(tree);
    return true;
}

bool holder_tree_build_beside(struct holder_tree *tree, const struct query *queries, size_t count,
                              double threshold)
{
    const struct query *query = &queries[count - 1];
    const struct query_options *asked = &query->options;
    enum metric_id id = query->metric.id;
    struct holder_options options = {.moment = asked->at, .threshold = threshold};
    if (!asked->at && id != METRIC_ID_PEAK)
        options.moment = MOMENT_END_NAME;
    struct error unused = {0};
    *tree = (struct holder_tree){0};
    return (id == METRIC_ID_PEAK || id == METRIC_ID_LIVE || id == METRIC_ID_LEAKED) &&
           !asked->pool && !asked->thread && !asked->from && !asked->to &&
           holder_tree_build(tree, queries, count, options, &unused);
}

static void free_node(struct holder_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        free_node(&node->children[i]);
    free(node->children);
    free(node->path);
    free(node->main_holder);
}

void holder_tree_free(struct holder_tree *tree)
{
    free_node(&tree->root);
    EACH_SIDE (side)
        scan_set_free(&tree->scans[side]);
    holder_paths_free(&tree->paths);
    holder_paths_free(&tree->types);
    *tree = (struct holder_tree){0};
}

/* A name for a person to look up is a variable and its fields, so the outline stops at the rest.
 * It stops at a crowd too, whose number is what there is to change. */
static bool gives_way(const struct holder_tree *tree, const struct holder_node *node)
{
    if (node == &tree->root || (tree->paths.by_process && node->holder->depth == 1))
        return true;
    if (node->holder->is_crowd)
        return false;
    double explained = 0;
    for (size_t i = 0; i < node->child_count; i++)
        if (node->children[i].holder->is_field)
            explained += (double)llabs(change_amount(node->children[i].bytes));
    return explained && explained >= 2.0 / 3 * (double)llabs(change_amount(node->bytes));
}

static void add_to_outline(const struct holder_tree *tree, const struct holder_node *node,
                           holder_list *list)
{
    if (!gives_way(tree, node)) {
        /* A summary has a part of its own for what is lost. */
        if (!node->holder->is_lost || holder_tree_compares(tree))
            VEC_PUSH(*list, node);
        return;
    }
    for (size_t i = 0; i < node->child_count; i++)
        add_to_outline(tree, &node->children[i], list);
}

static int compare_listed(const void *left, const void *right)
{
    return compare_nodes(*(const struct holder_node *const *)left,
                         *(const struct holder_node *const *)right);
}

holder_list holder_tree_outline(const struct holder_tree *tree, size_t max_count)
{
    holder_list list = {0};
    add_to_outline(tree, &tree->root, &list);
    VEC_SORT(list, compare_listed);
    list.count = MIN(list.count, max_count);
    return list;
}

void holder_tree_add_notes(struct notes *notes, const struct holder_tree *tree)
{
    EACH_SIDE (side) {
        struct notes own = {0};
        if (tree->queries[side])
            scan_set_add_notes(&own, &tree->scans[side], tree->queries[side]);
        VEC_EACH (note, own)
            notes_add_copy(notes, note,
                           !holder_tree_compares(tree) ? ""
                           : side == SIDE_OLD          ? "In the old profile: "
                                                       : "In the new profile: ");
        notes_free(&own);
    }
}
