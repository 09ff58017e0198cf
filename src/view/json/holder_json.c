#include "view/json/json.h"

#include "base/memory.h"
#include "view/common/labels.h"

/* In a comparison, "value", "self" and "blocks" are changes. */
static json_object *put_figures(json_object *object, const struct holder_tree *tree,
                                struct change bytes, struct change self, struct change blocks)
{
    json_put_signed(object, "value", change_amount(bytes));
    json_put_signed(object, "self", change_amount(self));
    json_put_signed(object, "blocks", change_amount(blocks));
    return holder_tree_compares(tree) ? json_put_change(object, bytes) : object;
}

static void put_unless_empty(json_object *object, const char *key, const char *text)
{
    if (*text)
        json_put_text(object, key, text);
}

static json_object *new_holder(const struct holder_tree *tree, const struct holder_node *node)
{
    const struct holder_path *holder = node->holder;
    json_object *object = json_new_bare_place(&(struct place){
        .name = holder->name, .file = holder->file, .line = holder->line, .module = ""});
    put_figures(object, tree, node->bytes, node->self, node->blocks);
    json_put_text(object, "kind", holder->kind);
    json_put(object, "path", json_new_text(node->path));
    json_put_text(object, "type", holder->type);
    put_unless_empty(object, "function", holder->scope);
    put_unless_empty(object, "element_type", holder->element_type);
    if (node->elements)
        json_put_signed(object, "elements", node->elements);
    if (node->main_line.name)
        json_put_signed(json_put(object, "allocated_at", json_new_bare_place(&node->main_line)),
                        "value", node->main_line_bytes);
    if (node->main_holder) {
        json_object *held_by = json_put(object, "held_by", json_new_object());
        json_put(held_by, "path", json_new_text(node->main_holder));
        json_put_signed(held_by, "value", node->main_holder_bytes);
    }
    return object;
}

static json_object *new_other(const struct holder_tree *tree, const struct holder_node *parent)
{
    char *name =
        xasprintf("%s other %s%s", figure_count(parent->other_count).text,
                  tree->options.by_type ? "type" : "holder", parent->other_count == 1 ? "" : "s");
    json_object *object = json_new_object();
    json_put_text(object, "name", name);
    put_figures(object, tree, parent->other_bytes, parent->other_bytes, parent->other_blocks);
    json_put_text(object, "kind", "other");
    json_put_number(object, "other_places", parent->other_count);
    json_put_array(object, "children");
    free(name);
    return object;
}

static json_object *new_branch(const struct holder_tree *tree, const struct holder_node *node)
{
    json_object *object = new_holder(tree, node), *children = json_put_array(object, "children");
    for (size_t i = 0; i < node->child_count; i++)
        json_append(children, new_branch(tree, &node->children[i]));
    if (node->other_count)
        json_append(children, new_other(tree, node));
    return object;
}

static json_object *new_totals(const struct holder_tree *tree)
{
    const struct scan_set *scans = &tree->scans[SIDE_NEW];
    json_object *object = json_new_object();
    json_put(object, "at", json_new_text(scans->name));
    json_put_unit(object, PROFILE_UNIT_BYTES);
    json_put_signed(object, "total", change_amount(tree->root.bytes));
    if (holder_tree_compares(tree))
        return object;
    json_put_signed(object, "unfiltered_total", scans->bytes);
    json_put_signed(object, "typed_bytes", tree->typed_bytes.new);
    json_put_signed(object, "named_bytes", tree->named_bytes.new);
    json_put_number_if(object, "peak_bytes", scans->peak_bytes, (uint64_t)scans->peak_bytes);
    json_put_fraction_if(object, "instant_seconds", scans->time_ns != TIME_UNKNOWN,
                         (double)scans->time_ns / 1e9);
    json_put_number(object, "processes", scans->process_count);
    return object;
}

json_object *json_new_holders(const struct holder_tree *tree)
{
    json_object *object = new_totals(tree);
    json_put_text(object, "by", tree->options.by_type ? "type" : "holder");
    json_put(object, "root", new_branch(tree, &tree->root));
    return object;
}

json_object *json_new_holder_outline(const struct holder_tree *tree, const holder_list *outline)
{
    json_object *object = new_totals(tree), *rows = json_put_array(object, "rows");
    VEC_EACH (node, *outline)
        json_append(rows, new_holder(tree, *node));
    return object;
}
