#include "base/memory.h"
#include "profile/aliases/aliases.h"
#include "query/timeline/timeline_report.h"
#include "view/common/labels.h"
#include "view/html/run_data.h"

/* A line has few callees, so a node names its line by its rank among those of its parent's line
 * that came before, from 1. 0 takes the next of "newLines". */
static void pack_tree(const struct run_data *run)
{
    const struct path *nodes = run->tree.nodes.items;
    uint32_t *callee_counts = xcalloc(run->side->lines.all.count + 2, sizeof *callee_counts);
    number_list rises = {0}, ranks = {0}, new_lines = {0};
    struct map known = {0};
    for (uint32_t node = 1; node < run->tree.nodes.count; node++) {
        int64_t rise = 0;
        for (uint32_t above = node - 1; above != nodes[node].parent; above = nodes[above].parent)
            rise++;
        VEC_PUSH(rises, rise);
        uint32_t caller = nodes[nodes[node].parent].place + 1;
        uint64_t call = map_pair(caller, nodes[node].place), rank = map_get(&known, call);
        VEC_PUSH(ranks, (int64_t)rank);
        if (!rank) {
            map_put(&known, call, ++callee_counts[caller]);
            VEC_PUSH(new_lines, nodes[node].place);
        }
    }
    json_object *tree = json_put(run->object, "tree", json_new_object());
    pack_list(run->packer, tree, "rises", &rises);
    pack_list(run->packer, tree, "ranks", &ranks);
    pack_list(run->packer, tree, "newLines", &new_lines);
    map_free(&known);
    free(callee_counts);
}

static void pack_rows(const struct run_data *run)
{
    json_object *rows = json_put(run->object, "rows", json_new_object());
    PACK_EACH(run->packer, rows, "steps", row, run->tree.rows,
              row->node - (row == run->tree.rows.items ? 0 : row[-1].node));
    PACK_EACH(run->packer, rows, "folded", row, run->tree.rows, row->folded);
    PACK_EACH(run->packer, rows, "thread", row, run->tree.rows, row->thread);
    json_object *places = json_put(run->object, "placeOf", json_new_object());
    for (enum grouping by = 0; by < BY_NAME; by++)
        pack_numbers(run->packer, places, grouping_names[by], run->side->places[by].items,
                     run->side->places[by].count);
}

static json_object *new_task(const struct profile *profile, uint32_t id, string_id name,
                             uint64_t count)
{
    json_object *task = json_new_object();
    json_put_number(task, "id", id);
    json_put(task, "name", json_new_text(profile_text(profile, name)));
    json_put_number(task, "count", count);
    return task;
}

static void put_peak(json_object *object, const struct profile *profile, uint32_t process,
                     uint64_t time_ns)
{
    json_put_number(object, "peakNs", time_ns);
    json_put_signed(object, "peakPoint", page_index(point_of_peak(profile, process)));
}

static void pack_tasks(const struct run_data *run)
{
    const struct profile *profile = run->query->profile;
    json_object *processes = json_put_array(run->object, "processes");
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        json_object *task =
            json_append(processes, new_task(profile, process->pid, process->name, process->count));
        json_put(task, "label", json_new_text(process_label(profile, process)));
        json_put_number(task, "endNs", process->end_ns);
        put_peak(task, profile, i, process->peak_ns);
    }
    put_peak(run->object, profile, PROFILE_NONE, profile->peak_ns);
    json_object *threads = json_put_array(run->object, "threads");
    VEC_EACH (thread, profile->threads)
        json_put_number(
            json_append(threads, new_task(profile, thread->tid, thread->name, thread->count)),
            "process", thread->process);
}

static void pack_histogram(const struct run_data *run, json_object *object,
                           const struct profile_histogram *histogram)
{
    size_t count = histogram->cells.count;
    uint64_t *entries = xcalloc(count, sizeof *entries);
    int64_t *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        const struct profile_histogram_cell *cell = &histogram->cells.items[i];
        entries[i] = map_pair(run->tree.row_of[cell->row], cell->bin);
        values[i] = (int64_t)cell->count;
    }
    json_put(object, "name", json_new_text(profile_text(run->query->profile, histogram->name)));
    PACK_EACH(run->packer, object, "limits", limit, histogram->limits, *limit);
    struct slots slots = pack_cells(run->packer, object, entries, count, run->rows.count);
    pack_sums(run->packer, object, "values", &slots, values);
    free(slots.of_entry);
    free(values);
    free(entries);
}

static void pack_points(const struct run_data *run, json_object *timeline)
{
    const struct profile *profile = run->query->profile;
#define PACK_POINTS(key, member) \
    PACK_EACH(run->packer, timeline, key, point, profile->points, point->member)
    PACK_POINTS("ns", time_ns);
    PACK_POINTS("flags", flags);
    PACK_POINTS("heap", heap_bytes);
    PACK_POINTS("live", live_bytes);
    PACK_POINTS("rss", rss_bytes);
    PACK_POINTS("rssFiles", rss_file_bytes);
    PACK_POINTS("rssShared", rss_shared_bytes);
}

static void pack_gauges(const struct run_data *run, json_object *timeline,
                        const struct timeline_report *report)
{
    static const char *const kinds[] = {[GAUGE_RSS] = "rss",
                                        [GAUGE_MAPPED] = "mapped",
                                        [GAUGE_ALLOCS] = "allocs",
                                        [GAUGE_CPU] = "cpu",
                                        [GAUGE_COUNTER] = "counter"};
    json_object *gauges = json_put_array(timeline, "gauges");
    VEC_EACH (gauge, report->gauges.all) {
        json_object *object = json_append(gauges, json_new_object());
        json_put_text(object, "kind", kinds[gauge->kind]);
        json_put(object, "name", json_new_text(gauge->name ? gauge->name : ""));
        json_put_number(object, "first", gauge->first);
        pack_numbers(run->packer, object, "values", gauge->values, report->timeline.points.count);
    }
}

static void put_marks_and_phases(json_object *timeline, const struct timeline_report *report)
{
    json_object *marks = json_put_array(timeline, "marks");
    VEC_EACH (mark, report->marks) {
        json_object *object = json_append(marks, json_new_object());
        json_put(object, "label", json_new_text(mark->label));
        json_put_number(object, "point", mark->stored);
    }
    json_object *phases = json_put_array(timeline, "phases");
    VEC_EACH (phase, report->phases.all) {
        json_object *object = json_append(phases, json_new_object());
        char *brief = strip_template_arguments(phase->function);
        json_put(object, "name", json_new_text(phase->function));
        json_put(object, "brief", json_new_text(brief));
        json_put(object, "tail", json_new_text(function_last_part(brief)));
        free(brief);
        json_put_number(object, "startNs", phase->start);
        json_put_number(object, "endNs", phase->end);
    }
}

/* The tree's stacks are those of the sightings, and then the one that made the peak. */
static void pack_timeline(const struct run_data *run)
{
    const struct profile *profile = run->query->profile;
    json_object *timeline = json_put(run->object, "timeline", json_new_object());
    struct timeline_report report =
        timeline_report_build(run->query, (struct timeline_report_options){0});
    pack_points(run, timeline);
    pack_gauges(run, timeline, &report);
    put_marks_and_phases(timeline, &report);
    timeline_report_free(&report);

    json_object *sightings = json_put(timeline, "sightings", json_new_object());
#define PACK_SIGHTINGS(key, expression) \
    PACK_EACH(run->packer, sightings, key, seen, profile->sightings, expression)
    const uint32_t *nodes = run->tree.node_of_stack;
    PACK_SIGHTINGS("point", seen->point);
    PACK_SIGHTINGS("thread", seen->thread);
    PACK_SIGHTINGS("activity", seen->activity);
    PACK_SIGHTINGS("node", seen->stack ? nodes[seen - profile->sightings.items] : 0);
    json_put_number(timeline, "peakNode",
                    profile->peak_stack ? nodes[profile->sightings.count] : 0);
}

void pack_stacks(struct run_data *run, size_t max_stacks, const bool *my_lines)
{
    const struct profile *profile = run->query->profile;
    VEC(uint32_t) stacks = {0};
    VEC_EACH (seen, profile->sightings)
        VEC_PUSH(stacks, seen->stack);
    VEC_PUSH(stacks, profile->peak_stack);
    struct places *lines = &run->side->lines;
    run->tree = line_tree_build(run->query, lines,
                                (struct line_tree_options){max_stacks, (uint32_t)lines->all.count,
                                                           stacks.items, stacks.count, my_lines});
    run->rows = (struct slots){run->tree.row_of, profile->rows.count, run->tree.rows.count};
    VEC_FREE(stacks);

    number_list mine = {0};
    for (size_t line = 0; my_lines && line < lines->all.count; line++)
        if (my_lines[line])
            VEC_PUSH(mine, (int64_t)line);
    pack_list(run->packer, run->object, "myLines", &mine);
    pack_tree(run);
    pack_rows(run);
    pack_tasks(run);
    json_object *histograms = json_put_array(run->object, "histograms");
    VEC_EACH (histogram, profile->histograms)
        pack_histogram(run, json_append(histograms, json_new_object()), histogram);
    if (profile->points.count)
        pack_timeline(run);
}
