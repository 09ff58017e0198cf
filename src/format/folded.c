#include "format/folded.h"

#include "base/memory.h"
#include "format/escape.h"
#include "query/paths.h"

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

    VEC(uint32_t) line = {0}; /* places from the leaf */
    for (uint32_t leaf = 1; leaf < paths.all.count && !ferror(stream); leaf++) {
        if (!values[leaf])
            continue;
        for (uint32_t path = leaf; path; path = paths.all.items[path].parent)
            VEC_PUSH(line, paths.all.items[path].place);
        while (line.count) {
            fputs_unlocked(names[line.items[--line.count]], stream);
            fputc_unlocked(line.count ? ';' : ' ', stream);
        }
        fprintf(stream, "%" PRId64 "\n", values[leaf]);
    }

    VEC_FREE(line);
    for (size_t i = 0; i < places.all.count; i++)
        free(names[i]);
    free(names);
    free(values);
    paths_free(&paths);
    places_free(&places);
}
