#include "query/advice/finding_rules.h"

#include "query/holders/holder_tree.h"

#include <stdio.h>
#include <sys/param.h>

#define LEAST_BYTES MIB
#define DOMINANT_SHARE 0.4

/* The innermost variable or field that still dominates, or NULL. */
static const struct holder_node *find_dominant(const struct holder_tree *tree)
{
    const struct holder_node *node = &tree->root, *found = NULL;
    if (tree->paths.by_process && node->child_count)
        node = node->children;
    while (node->child_count && (found ? node->children->holder->is_field && !node->holder->is_crowd
                                       : node->children->holder->is_variable))
        found = node = node->children;
    return found;
}

/* Only the variable at its root can have one. */
static const char *root_scope(const struct holder_tree *tree, const struct holder_path *holder)
{
    while (!holder->is_variable)
        holder = &tree->paths.all.items[holder->parent];
    return holder->scope;
}

void find_dominant_holder(struct finding_search *search)
{
    struct holder_tree tree;
    struct error unused = {0};
    if (!holder_tree_build(&tree, search->query, 1,
                           (struct holder_options){.threshold = DOMINANT_SHARE}, &unused))
        return;
    const struct holder_node *node = find_dominant(&tree);
    const struct scan_set *scans = &tree.scans[SIDE_NEW];
    int64_t whole = tree.root.bytes.new;
    double weight = node ? share_of(node->bytes.new, MAX(whole, scans->peak_bytes)) : 0;
    if (node && node->bytes.new >= LEAST_BYTES &&
        node->main_line.name &&weight >= DOMINANT_SHARE / 2) {
        struct finding finding = {.kind = FINDING_HOLDER,
                                  .place = node->main_line,
                                  .bytes = node->bytes.new,
                                  .count = node->main_line_bytes,
                                  .whole = whole,
                                  .is_near_peak = scans->kind == MOMENT_PEAK,
                                  .weight = weight};
        snprintf(finding.holder, sizeof finding.holder, "%s", node->path);
        finding.function = root_scope(&tree, node->holder);
        VEC_PUSH(search->found, finding);
    }
    holder_tree_free(&tree);
}
