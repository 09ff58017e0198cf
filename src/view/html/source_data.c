#include "base/memory.h"
#include "source/excerpt.h"
#include "view/html/run_data.h"
#include "view/text/text.h"

#include <string.h>

enum { MAX_FUNCTIONS = 400, MAX_BYTES = 1 << 20, WEIGHT_SCALE = 1000000 };

/* By every metric at once, so that an excerpt has each line that any of them charges. */
static struct annotation annotate_all(const struct query *folded)
{
    struct query query = *folded;
    query.sites = NULL;
    size_t row_count = query.profile->rows.count;
    double *weights = line_tree_weigh_rows(query.profile);
    int64_t *values = xcalloc(row_count, sizeof *values);
    for (size_t row = 0; row < row_count; row++)
        values[row] = 1 + (int64_t)(weights[row] * WEIGHT_SCALE);
    struct annotation annotation =
        annotation_build(&query, &(struct metric){.values = values}, NULL);
    annotation_rank(&annotation, true);
    free(values);
    free(weights);
    return annotation;
}

/* Returns the bytes of text. */
static size_t put_excerpt(json_object *object, const struct place *place,
                          const struct excerpt *excerpt)
{
    json_put(object, "name", json_new_text(place->name));
    json_put(object, "file", json_new_text(place->file));
    json_put_text(object, "remark", excerpt->remark);
    json_object *lines = json_put_array(object, "lines");
    size_t bytes = 0;
    VEC_EACH (line, excerpt->lines) {
        if (!line->text)
            continue;
        json_object *entry = json_append(lines, json_new_object());
        char *text = expand_tabs(line->text);
        json_put_number(entry, "number", line->cost.line);
        json_put(entry, "text", json_new_text(text));
        bytes += strlen(text) + 1;
        free(text);
    }
    return bytes;
}

size_t pack_source(const struct run_data *run, const char *const *folders, size_t folder_count)
{
    struct source_finder finder = {
        .profile = run->query->profile, .folders = folders, .folder_count = folder_count};
    struct annotation annotation = annotate_all(run->query);
    json_object *excerpts = json_put_array(run->object, "excerpts");
    size_t count = 0, bytes = 0;
    VEC_EACH (function, annotation.functions) {
        if (count == MAX_FUNCTIONS || bytes >= MAX_BYTES)
            break;
        struct excerpt excerpt = excerpt_build(&finder, function, EXCERPT_DEFAULT_CONTEXT);
        if (excerpt.state != SOURCE_MISSING) {
            bytes +=
                put_excerpt(json_append(excerpts, json_new_object()), &function->place, &excerpt);
            count++;
        }
        excerpt_free(&excerpt);
    }
    annotation_free(&annotation);
    source_finder_free(&finder);
    return count;
}
