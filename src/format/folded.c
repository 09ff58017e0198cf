#include "format/writers.h"

#include "base/memory.h"
#include "format/deep_stacks.h"
#include "format/escape.h"
#include "query/aggregate/paths.h"

#include <inttypes.h>

void folded_write(const struct query *query, FILE *stream)
{
    struct places places = {.profile = query->profile, .by = BY_NAME};
    struct paths paths =
        paths_build(query, &places, (struct path_options){.values = query->metric.values});
    int64_t *values = paths_sum_rows(&paths, query->metric.values);
    char **names = xcalloc(places.all.count, sizeof *names);
    for (size_t i = 0; i < places.all.count; i++)
        names[i] = escape_text(places.all.items[i].name, ";");

    struct deep_stacks stacks = {0};
    for (uint32_t path = 0; path < paths.all.count; path++) {
        deep_stacks_add(&stacks, paths.all.items[path].parent);
        if (values[path])
            deep_stacks_count(&stacks, path);
    }
    for (uint32_t leaf = 1; leaf < paths.all.count && !ferror(stream); leaf++) {
        if (!values[leaf])
            continue;
        deep_stacks_list(&stacks, leaf);
        for (size_t i = stacks.listed.count; i--;) {
            uint32_t path = stacks.listed.items[i];
            fputs_unlocked(path ? names[paths.all.items[path].place] : DEEP_STACKS_GAP_NAME,
                           stream);
            fputc_unlocked(i ? ';' : ' ', stream);
        }
        fprintf(stream, "%" PRId64 "\n", values[leaf]);
    }

    deep_stacks_free(&stacks);
    for (size_t i = 0; i < places.all.count; i++)
        free(names[i]);
    free(names);
    free(values);
    paths_free(&paths);
    places_free(&places);
}
