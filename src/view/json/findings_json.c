#include "view/json/json.h"

#include "base/memory.h"
#include "view/text/text.h"

/* A member that a kind does not use has no key. */
static const struct {
    const char *kind, *bytes, *count, *whole, *heap, *ns;
    const char *metric; /* by which the page shows more of it */
} keys[] = {
    [FINDING_GROWTH] = {"growth", "gained_bytes", NULL, "held_bytes", NULL, "seconds", METRIC_LIVE},
    [FINDING_SHORT_LIVED] = {"short_lived", "mean_bytes", "temporary", "allocations", NULL, NULL,
                             METRIC_TEMPORARY},
    [FINDING_REALLOCS] = {"reallocs", "realloc_bytes", "reallocs", "added_bytes", NULL, NULL,
                          METRIC_REALLOCS},
    [FINDING_RETAINED] = {"retained", "kept_bytes", "freed_bytes", "rss_bytes", "heap_bytes",
                          "at_seconds", METRIC_PEAK},
    [FINDING_OVERHEAD] = {"allocator_overhead", "kept_bytes", "held_bytes", "rss_bytes",
                          "heap_bytes", "at_seconds", METRIC_PEAK},
    [FINDING_MAPPINGS] = {"own_mappings", "mapped_bytes", NULL, "rss_bytes", "malloc_bytes", NULL,
                          METRIC_MAPPED},
    [FINDING_HOLDER] = {"holder", "held_bytes", "allocated_bytes", "heap_bytes", NULL, NULL,
                        METRIC_PEAK},
    [FINDING_PINNED] = {"pinned", "pinned_bytes", "all_pinned_bytes", "rss_bytes", "held_bytes",
                        "at_seconds", METRIC_PINNED},
    [FINDING_CONTENTION] = {"contention", NULL, "held_microseconds", "waited_microseconds", NULL,
                            NULL, METRIC_CONTENTION},
    [FINDING_DEADLOCK] = {"deadlock", NULL, "threads", NULL, NULL, NULL, METRIC_CONTENTION},
};

static const char *const remedies[] = {[REMEDY_RELEASE] = "release",
                                       [REMEDY_ONE_ARENA] = "one_arena",
                                       [REMEDY_MOVE_LINE] = "move_line",
                                       [REMEDY_MOVE_ALL] = "move_all"};

static void put_figure(json_object *object, const char *key, int64_t value)
{
    if (key)
        json_put_signed(object, key, value);
}

void json_put_findings(json_object *document, const struct findings *findings, const char *path)
{
    json_object *array = json_put_array(document, "findings");
    for (const struct finding *finding = findings->items;
         finding < findings->items + findings->count; finding++) {
        struct place place = finding->place;
        place.process = finding->process;
        json_object *object = json_append(array, json_new_bare_place(&place));
        char *text = describe_finding(findings->query->profile, finding);
        char *command = finding_command(findings->query, finding, path);
        json_put_text(object, "kind", keys[finding->kind].kind);
        json_put_text(object, "text", text);
        json_put_text(object, "command", command);
        if (*finding->holder)
            json_put_text(object, "holder", finding->holder);
        if (finding->lock)
            json_put_text(object, "lock", finding->lock);
        if (finding->kind == FINDING_CONTENTION)
            json_put(object, "waiter", json_new_bare_place(&finding->other));
        put_figure(object, keys[finding->kind].bytes, finding->bytes);
        put_figure(object, keys[finding->kind].count, finding->count);
        put_figure(object, keys[finding->kind].whole, finding->whole);
        put_figure(object, keys[finding->kind].heap, finding->heap);
        if (keys[finding->kind].ns)
            json_put_seconds(object, keys[finding->kind].ns, finding->ns);
        if (finding->remedy) {
            json_put_text(object, "remedy", remedies[finding->remedy]);
            json_put_signed(object, "gain_bytes", finding->gain);
        }
        free(command);
        free(text);
    }
}

void json_put_finding_metrics(json_object *object)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_put_text(object, keys[i].kind, keys[i].metric);
}
