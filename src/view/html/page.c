#include "view/html/page.h"

#include "base/memory.h"
#include "query/diff/diff.h"
#include "query/select/selection.h"
#include "view/common/labels.h"
#include "view/html/assets.h"
#include "view/html/run_data.h"
#include "view/json/json.h"

#include <resolv.h>
#include <string.h>

enum { MAX_OUTLINE_ROWS = 16 };

static void put_outline(json_object *object, const struct profile *profile,
                        const struct process_list *list)
{
    struct process_list outline = processes_outline(profile, list, MAX_OUTLINE_ROWS);
    json_object *rows = json_put_array(object, "outline");
    VEC_EACH (row, outline.rows) {
        json_object *entry = json_append(rows, json_new_object());
        json_put_signed(entry, "image",
                        row->process ? row->process - profile->processes.items : -1);
        json_put(entry, "name", json_new_text(row->name ? process_row_label(profile, row) : ""));
        json_put_number(entry, "count", row->count);
        json_put_number(entry, "depth", row->depth);
        json_put_flag(entry, "heapSeen", row->heap_seen);
        json_put_flag(entry, "heapWhole", row->is_heap_whole);
        json_put_signed(entry, "peak", row->peak_bytes);
        json_put_signed(entry, "mapped", row->mapped_peak_bytes);
        json_put_signed(entry, "rss", row->max_rss_bytes);
        json_put_signed(entry, "allocations", row->allocations);
        json_put_signed(entry, "cpu", row->cpu_microseconds);
        json_put_array(entry, "images");
    }
    VEC_EACH (row, list->rows) {
        size_t index = processes_outline_find(profile, &outline, row);
        if (index < outline.rows.count)
            json_append(
                json_object_object_get(json_object_array_get_idx(rows, index), "images"),
                check_allocation(json_object_new_int64(row->process - profile->processes.items)));
    }
    VEC_FREE(outline.rows);
}

static void put_summary(json_object *object, const struct query *query)
{
    struct summary summary =
        summary_build(query, (struct summary_options){.places = 1, .minor_places = 1});
    put_outline(object, query->profile, &summary.processes);
    json_put_notes(json_put(object, "summary", json_new_summary(&summary)), "warnings",
                   &summary.notes);
    summary_free(&summary);
    json_put_finding_metrics(json_put(object, "findingMetrics", json_new_object()));
    json_put_text(object, "waitingMetric", METRIC_WALL);
    json_put_text(object, "signal", sigabbrev_np((int)query->profile->status));
}

/* The page's regular expressions are not POSIX's, so it is told which lines a pattern matches. */
static void pack_pattern(const struct run_data *run, json_object *patterns, const char *pattern)
{
    const struct profile *profile = run->query->profile;
    bool *matched = xcalloc(profile->frames.count, sizeof *matched);
    struct error no_match = {0};
    pattern_match_frames(profile, pattern, matched, &no_match);
    number_list lines = {0};
    for (size_t line = 1; line < run->side->lines.all.count; line++)
        if (matched[run->side->calls[line].frame])
            VEC_PUSH(lines, (int64_t)line);
    json_object *object = json_append(patterns, json_new_object());
    json_put(object, "text", json_new_text(pattern));
    pack_list(run->packer, object, "lines", &lines);
    free(matched);
}

static void pack_filter(const struct run_data *run, json_object *patterns, const char *filter)
{
    pattern_list list = patterns_split(filter);
    VEC_EACH (pattern, list)
        pack_pattern(run, patterns, *pattern);
    patterns_free(&list);
}

/* The whole run, by its default metric. A pair's filters may match in one profile only. */
static void query_everything(struct query *whole, const struct query *asked)
{
    const struct profile *profile = asked->profile;
    bool *matched = xcalloc(profile->functions.count, sizeof *matched);
    const char **alloc_fns = xcalloc(asked->options.alloc_fn_count, sizeof *alloc_fns);
    struct query_options options = {.alloc_fns = alloc_fns,
                                    .keep_wrappers = asked->options.keep_wrappers};
    struct error unused = {0};
    for (size_t i = 0; i < asked->options.alloc_fn_count; i++)
        if (pattern_match_functions(profile, asked->options.alloc_fns[i], matched, &unused))
            alloc_fns[options.alloc_fn_count++] = asked->options.alloc_fns[i];
    query_init(whole, profile, &options, &unused);
    if (!whole->sites) {
        whole->options.keep_wrappers |=
            !query_is_of_memory(whole, METRIC_LIVE) && options.alloc_fn_count;
        fold_wrappers(whole, &unused);
    }
    free(matched);
}

static void put_first_view(json_object *document, const struct query *query)
{
    const struct query_options *options = &query->options;
    const char *const texts[][2] = {{"metric", query->metric.name},
                                    {"pool", options->pool},
                                    {"process", options->process},
                                    {"thread", options->thread},
                                    {"focus", options->focus},
                                    {"ignore", options->ignore},
                                    {"mine", options->mine.only ? "1" : NULL}};
    json_object *view = json_put(document, "firstView", json_new_object());
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_put(view, texts[i][0], json_new_text(texts[i][1] ? texts[i][1] : ""));
    const struct span *span = &query->span;
    char *when = span->kind == SPAN_RUN ? xstrdup("")
                 : span->at_peak        ? xstrdup("peak")
                 : span->kind == SPAN_INSTANT
                     ? xasprintf("%u", span->heap.to + 1)
                     : xasprintf("%u-%u", span->heap.from + 1, span->heap.to + 1);
    json_put(view, "when", json_new_text(when));
    free(when);

    json_object *words = json_put_array(document, "foldingOptions");
    for (size_t i = 0; i < options->alloc_fn_count; i++) {
        json_append(words, json_new_text("--alloc-fn"));
        json_append(words, json_new_text(options->alloc_fns[i]));
    }
    if (options->keep_wrappers)
        json_append(words, json_new_text("--keep-wrappers"));
    json_put(document, "mineIn", json_new_text(options->mine.in ? options->mine.in : ""));
    json_put(document, "notMine", json_new_text(options->mine.except ? options->mine.except : ""));
}

/* By line, and for the one more that stands for pruned callers. NULL if none is the user's. */
static bool *find_my_lines(const struct run_data *run, struct mine_options mine)
{
    struct query query = *run->query;
    query.options.mine = (struct mine_options){true, mine.in, mine.except, true};
    select_my_code(&query, &(struct error){0});
    size_t count = run->side->lines.all.count;
    bool *lines = query.mine.frames ? xcalloc(count + 1, sizeof *lines) : NULL;
    for (size_t line = 1; lines && line < count; line++)
        lines[line] = query.mine.frames[run->side->calls[line].frame];
    free(query.mine.frames);
    free(query.mine.calls);
    return lines;
}

static void pack_run(struct run_data *run, const struct query *asked, const struct query *other,
                     struct page_options options, struct notes *notes)
{
    put_summary(run->object, run->query);
    bool *my_lines = find_my_lines(run, asked->options.mine);
    pack_stacks(run, options.max_stacks, my_lines);
    free(my_lines);
    pack_metrics(run, other);
    pack_calls(run);
    json_object *patterns = json_put_array(run->object, "patterns");
    pack_filter(run, patterns, asked->options.focus);
    pack_filter(run, patterns, asked->options.ignore);

    size_t sources = options.with_source
                         ? pack_source(run, options.source_folders, options.source_folder_count)
                         : 0;
    if (sources)
        notes_add(notes, NOTE_OUTPUT,
                  "The page has source code of %s function%s; --no-source leaves it out.",
                  figure_count(sources).text, sources == 1 ? "" : "s");
    size_t listings = options.with_source ? pack_code(run, options.source_folders,
                                                      options.source_folder_count, notes)
                                          : 0;
    if (listings && !sources)
        notes_add(notes, NOTE_OUTPUT,
                  "The page has instructions of %s function%s; --no-source leaves them out.",
                  figure_count(listings).text, listings == 1 ? "" : "s");
    char *pruned =
        xasprintf("To keep the page small, the inner callers of the %s smallest stacks became "
                  "%s. Totals and each place's own cost hold, but costs with callees and filters "
                  "by function may be too low. --max-stacks 0 keeps all.",
                  figure_count(run->tree.pruned).text, CATALOGUE_OTHER);
    json_put_text(run->object, "pruned", run->tree.pruned ? pruned : "");
    if (run->tree.pruned)
        notes_add(notes, NOTE_OUTPUT, "%s", pruned);
    free(pruned);
}

static uint8_t *pack_page(const struct query *queries, size_t count, struct page_options options,
                          struct notes *notes, size_t *size)
{
    struct query wholes[SIDES];
    for (size_t i = 0; i < count; i++)
        query_everything(&wholes[i], &queries[i]);
    struct packer packer = {0};
    struct catalogue catalogue = catalogue_build(wholes, count);
    json_object *document = json_new_object(), *runs = json_put_array(document, "runs");
    json_put_text(document, "version", CAIRN_VERSION);
    put_first_view(document, &queries[count - 1]);
    pack_catalogue(&packer, document, &catalogue);
    struct notes comparison = count == SIDES ? diff_notes_collect(queries) : (struct notes){0};
    json_put_notes(document, "comparisonNotes", &comparison);
    struct holder_catalogue holders = {0};
    for (size_t i = 0; i < count; i++)
        holders.paths.by_process |= scans_have_several_programs(wholes[i].profile, NULL);
    for (size_t i = 0; i < count; i++) {
        struct run_data run = {.packer = &packer,
                               .object = json_append(runs, json_new_object()),
                               .query = &wholes[i],
                               .side = &catalogue.sides[i],
                               .comparison_notes = &comparison};
        char *operand = xasprintf("%s%s", *options.paths[i] == '-' ? "./" : "", options.paths[i]);
        json_put_text(run.object, "path", operand);
        free(operand);
        struct page_options own = options;
        own.with_source &= i + 1 == count;
        pack_run(&run, &queries[i], count == SIDES ? &wholes[!i] : NULL, own, notes);
        pack_holders(&run, &holders);
        line_tree_free(&run.tree);
    }
    holder_catalogue_finish(&holders, document);
    notes_free(&comparison);
    catalogue_free(&catalogue);
    for (size_t i = 0; i < count; i++) {
        free((void *)wholes[i].options.alloc_fns);
        query_free(&wholes[i]);
    }
    return packer_finish(&packer, document, size);
}

static char *to_base64(const uint8_t *bytes, size_t size)
{
    size_t room = (size + 2) / 3 * 4 + 1;
    char *text = xmalloc(room);
    b64_ntop(bytes, size, text, room);
    return text;
}

/* Nothing of the profile is in the markup but its base64, so no name can become an element. */
void page_write(FILE *stream, const struct query *queries, size_t count,
                struct page_options options, struct notes *notes)
{
    size_t size;
    uint8_t *packed = pack_page(queries, count, options, notes, &size);
    char *data = to_base64(packed, size);
    char *script_hash = to_base64(asset_script.sha256, sizeof asset_script.sha256);
    char *style_hash = to_base64(asset_style.sha256, sizeof asset_style.sha256);
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'sha256-%s'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'; "
            "require-trusted-types-for 'script'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>Cairn</title>\n<style>%s</style>\n<body>\n"
            "<p id=\"splash\">This profile needs JavaScript. If it does not appear, save the file "
            "and open it in a browser.</p>\n"
            "<script type=\"text/plain\" id=\"data\">%s</script>\n"
            "<script type=\"module\">%s</script>\n</body>\n</html>\n",
            script_hash, style_hash, asset_style.text, data, asset_script.text);
    free(style_hash);
    free(script_hash);
    free(data);
    free(packed);
}
