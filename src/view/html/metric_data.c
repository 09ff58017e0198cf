#include "base/memory.h"
#include "query/aggregate/estimate.h"
#include "query/diff/diff.h"
#include "query/select/history.h"
#include "query/select/runtime_blocks.h"
#include "query/totals/cpu.h"
#include "view/common/labels.h"
#include "view/html/run_data.h"

static void pack_columns(const struct run_data *run)
{
    static const char *const histories[] = {[HISTORY_NONE] = "",
                                            [HISTORY_TOTAL] = "total",
                                            [HISTORY_LEVEL] = "level",
                                            [HISTORY_SPACETIME] = "spacetime"};
    const struct profile *profile = run->query->profile;
    uint64_t *entries = xcalloc(profile->changes.count, sizeof *entries);
    for (size_t i = 0; i < profile->changes.count; i++)
        entries[i] = map_pair(run->tree.row_of[profile->changes.items[i].row],
                              profile->changes.items[i].point);
    struct slots changes =
        pack_cells(run->packer, json_put(run->object, "changes", json_new_object()), entries,
                   profile->changes.count, run->rows.count);
    json_object *columns = json_put_array(run->object, "columns");
    VEC_EACH (column, profile->columns) {
        json_object *object = json_append(columns, json_new_object());
        pack_sums(run->packer, object, "values", &run->rows, column->values);
        json_put_text(object, "history", histories[column->history]);
        if (column->history)
            pack_sums(run->packer, object, "changes", &changes, column->changes);
    }
    free(changes.of_entry);
    free(entries);
}

static void put_column(json_object *object, const char *key, const struct profile *profile,
                       const struct profile_column *column)
{
    json_put_signed(object, key, column ? column - profile->columns.items : -1);
}

static void put_columns(json_object *object, const struct query *query)
{
    const struct profile_column *column = query_column(query, query->metric.name);
    put_column(object, "column", query->profile, column);
    put_column(object, "perProcess", query->profile,
               query_per_process_column(query, query->metric.name));
    put_column(object, "source", query->profile, history_source(query->profile, column));
}

static void put_spread(json_object *object, const struct profile *profile,
                       const struct metric *metric)
{
    const struct profile_column *whole, *variance;
    if (!estimate_find_columns(profile, metric, &whole, &variance))
        return;
    json_object *spread = json_put(object, "spread", json_new_object());
    put_column(spread, "whole", profile, whole);
    put_column(spread, "variance", profile, variance);
    json_put_number(spread, "scale",
                    metric->unit == PROFILE_UNIT_COUNT ? 1 : profile->sample_bytes);
    json_put_fraction(spread, "leastSample", estimate_dispersion(profile, metric));
}

/* The notes of a comparison quote those of its first metric. "furtherNotes" has the rest. */
static void put_notes(json_object *object, const struct query *query,
                      const struct notes *comparison)
{
    struct notes notes = notes_collect(query);
    json_put_notes(object, "notes", &notes);
    json_object *further = json_put_array(object, "furtherNotes");
    VEC_EACH (note, notes) {
        bool is_quoted = false;
        VEC_EACH (quotation, *comparison)
            is_quoted |= note_is_about(quotation, note->text);
        if (!is_quoted)
            json_append(further, json_new_text(note->text));
    }
    notes_free(&notes);
}

/* What the table of metrics says, so that the page knows none by its name. */
static void put_description(json_object *object, const char *name, const char *pool)
{
    const struct metric_info *metric = metric_named(name);
    json_put(object, "name", json_new_text(name));
    json_put(object, "pool", json_new_text(pool ? pool : ""));
    json_put(object, "label", json_new_text(label_metric(name)));
    json_put(object, "shortLabel",
             json_new_text(metric->page_label ? metric->page_label : label_metric(name)));
    json_put_number(object, "headline", metric->is_headline ? metric->id : 0);
    json_put_flag(object, "ofThreads", metric_is_of_threads(name));
    json_put_flag(object, "ofCpu", metric->family == FAMILY_CPU);
    json_put_flag(object, "ofMappings", metric->family == FAMILY_MAPPINGS);
    static const char *const roles[METRIC_IDS] = {
        [METRIC_ID_PEAK] = "isPeak",       [METRIC_ID_LIVE] = "isLive",
        [METRIC_ID_LEAKED] = "isLeaked",   [METRIC_ID_MAPPED] = "isMapped",
        [METRIC_ID_SAMPLES] = "isSamples", [METRIC_ID_OVERHEAD] = "isOverhead",
        [METRIC_ID_BYTES] = "isBytes",     [METRIC_ID_RESIDENT] = "isResident",
        [METRIC_ID_PINNED] = "isPinned",   [METRIC_ID_CALLS] = "isCalls"};
    if (roles[metric->id])
        json_put_flag(object, roles[metric->id], true);
}

static void pack_metric(const struct run_data *run, json_object *object, const char *pool,
                        const char *name, const struct query *other)
{
    struct query query = *run->query;
    query.options.pool = pool;
    query.options.metric = name;
    if (!query_is_of_memory(&query, name) && !metric_named(name)->folds_libraries &&
        (metric_is_of_threads(name) || !query.options.alloc_fn_count))
        query.sites = NULL;
    query.metric = query_metric(&query, name);

    put_description(object, name, pool);
    if (metric_named(name)->family == FAMILY_PAGES) { /* the page has their plain columns only */
        struct query plain = query;
        plain.options.at = NULL;
        char *label = label_metric_in(&plain, name);
        json_put(object, "label", json_new_text(label));
        free(label);
    }
    json_put_unit(object, query.metric.unit);
    json_put_flag(object, "folds", query.sites);
    json_put_flag(object, "needsAgent",
                  !query.profile->imported && metric_table[query.metric.id].gap & GAP_HOOKS);
    json_put_flag(object, "estimated", query.metric.is_estimated);
    json_put_number(object, "margin", query.metric.margin);
    json_put_fraction(object, "perSample", other ? diff_sample_size(&query, other->profile) : 0);
    put_spread(object, query.profile, &query.metric);
    put_columns(object, &query);

    int64_t *runtime = runtime_part_of(&query, &query.metric);
    if (runtime)
        pack_sums(run->packer, object, "runtime", &run->rows, runtime);
    free(runtime);

    put_notes(object, &query, run->comparison_notes);
    metric_free(&query.metric);
}

void pack_metrics(const struct run_data *run, const struct query *other)
{
    const struct profile *profile = run->query->profile;
    pack_columns(run);
    json_put_number(run->object, "fewSamples", CPU_FEW_SAMPLES);
    json_put_flag(run->object, "isLaterInterval", is_later_interval(profile));
    json_put_number(run->object, "cpuHz", profile->cpu_hz);
    put_description(json_put(run->object, "defaultMetric", json_new_object()), METRIC_PEAK, NULL);
    json_object *metrics = json_put_array(run->object, "metrics");
    VEC_EACH (column, profile->columns) {
        const char *name = profile_text(profile, column->name);
        if (column_base_name(name) == name)
            pack_metric(run, json_append(metrics, json_new_object()), NULL, name, other);
    }
    pool_names pools = pools_list(profile);
    VEC_EACH (pool, pools) {
        VEC_EACH (column, profile->columns) {
            const char *name = column_base_name(profile_text(profile, column->name));
            if (metric_named(name)->family == FAMILY_HEAP &&
                metric_find_column(profile, *pool, name) == column)
                pack_metric(run, json_append(metrics, json_new_object()), *pool, name, other);
        }
    }
    pools_free(&pools);
}
