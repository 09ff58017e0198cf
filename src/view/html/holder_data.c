#include "view/html/run_data.h"

#include "base/memory.h"
#include "query/holders/moments.h"
#include "view/common/labels.h"

static void put_scans(json_object *object, const struct profile *profile)
{
    struct scan_index index = scan_index_build(profile);
    json_object *scans = json_put_array(object, "scans");
    for (size_t i = 0; i < profile->scans.count; i++) {
        const struct profile_scan *scan = &profile->scans.items[i];
        json_object *entry = json_append(scans, json_new_object());
        json_put_number(entry, "process", scan->process);
        json_put(entry, "moment",
                 json_new_text(string_table_get(&index.names, index.entries[i].moment)));
        json_put_flag(entry, "isNearPeak", index.entries[i].is_near_peak);
        json_put_flag(entry, "isRunning",
                      profile->processes.items[scan->process].ending == PROFILE_ENDING_RUNNING);
        json_put_signed(entry, "bytes", index.entries[i].bytes);
        json_put_signed(entry, "peak", index.peaks[scan->process]);
        json_put_number(entry, "ns", scan->time_ns);
    }
    scan_index_free(&index);
}

void pack_holders(const struct run_data *run, struct holder_catalogue *catalogue)
{
    const struct query *query = run->query;
    const struct profile *profile = query->profile;
    if (!profile->scans.count)
        return;
    json_object *object = json_put(run->object, "holders", json_new_object());
    put_scans(object, profile);
    uint32_t *paths = holder_paths_add(&catalogue->paths, query, NULL);
    json_object *holders = json_put(object, "holders", json_new_object());
    PACK_EACH(run->packer, holders, "scan", holder, profile->holders, holder->scan);
    PACK_EACH(run->packer, holders, "count", holder, profile->holders, holder->count);
    PACK_EACH(run->packer, holders, "path", holder, profile->holders,
              paths[holder - profile->holders.items]);
    free(paths);

    /* Any row of its stack gives a holding its place in the tree of lines. */
    uint32_t *rows = xcalloc(profile->stacks.count, sizeof *rows); /* plus 1 */
    for (size_t row = 0; row < profile->rows.count; row++)
        rows[profile->rows.items[row].stack] = run->tree.row_of[row] + 1;
    json_object *holdings = json_put(object, "holdings", json_new_object());
#define PACK_HOLDINGS(key, expression) \
    PACK_EACH(run->packer, holdings, key, holding, profile->holdings, expression)
    PACK_HOLDINGS("holder", holding->holder);
    PACK_HOLDINGS("row", (int64_t)rows[holding->stack] - 1);
    PACK_HOLDINGS("type", holder_paths_add_type(&catalogue->types, query,
                                                (size_t)(holding - profile->holdings.items)));
    PACK_HOLDINGS("bytes", holding->bytes);
    PACK_HOLDINGS("blocks", holding->blocks);
    free(rows);
}

static void put_paths(json_object *document, const char *key, const struct holder_paths *paths)
{
    json_object *array = json_put_array(document, key);
    VEC_EACH (path, paths->all) {
        struct place place = {.name = "", .file = path->file, .line = path->line, .module = ""};
        char *source = label_source(&place, BY_LINE);
        const char *const texts[][2] = {
            {"kind", path->kind}, {"name", path->name},
            {"type", path->type}, {"elementType", path->element_type},
            {"source", source},   {"scope", path->is_variable ? path->scope : ""}};
        json_object *object = json_append(array, json_new_object());
        json_put_number(object, "parent", path->parent);
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            json_put(object, texts[i][0], json_new_text(texts[i][1]));
        json_put_flag(object, "isField", path->is_field);
        json_put_flag(object, "isCrowd", path->is_crowd);
        free(source);
    }
}

void holder_catalogue_finish(struct holder_catalogue *catalogue, json_object *document)
{
    put_paths(document, "holderPaths", &catalogue->paths);
    put_paths(document, "holderTypes", &catalogue->types);
    holder_paths_free(&catalogue->paths);
    holder_paths_free(&catalogue->types);
}
