#include "view/common/labels.h"

#include "base/listing.h"
#include "base/memory.h"
#include "base/text.h"
#include "query/aggregate/estimate.h"
#include "query/code/origin.h"
#include "query/select/moment.h"
#include "query/select/selection.h"
#include "query/select/span.h"
#include "query/totals/cpu.h"
#include "view/common/terminal.h"

#include <string.h>

enum { MAX_SOURCE_NAME = 28 };

const char *label_metric(const char *name)
{
    const char *label = metric_named(name)->label;
    return label ? label : name;
}

const char *label_page_moment(const struct profile *profile, const struct profile_account *account)
{
    if (account->moment != PAGES_AT_END)
        return account->moment == PAGES_AT_PEAK ? "near the highest RSS" : "after the heap fell";
    return profile->processes.items[account->process].ending == PROFILE_ENDING_RUNNING
               ? "now"
               : "at the end";
}

static char *label_pages(const struct query *query, const char *name)
{
    struct moment_summary moments = moment_summarize(query, name);
    if (!moments.count || !moments.is_alike)
        return xasprintf("%s%s", label_metric(name),
                         moments.count ? ", each process at its own moment" : "");
    const char *when = label_page_moment(query->profile, moments.largest);
    if (moments.count > 1)
        return xasprintf("%s, each process %s", label_metric(name), when);
    return xasprintf("%s %s (%s)", label_metric(name), when,
                     figure_duration(moments.largest->breakdown.time_ns).text);
}

char *label_metric_in(const struct query *query, const char *name)
{
    const struct span *span = &query->span;
    const struct metric_info *metric = metric_named(name);
    const char *when = "";
    if (metric->family == FAMILY_PAGES)
        return label_pages(query, name);
    if (metric->id == METRIC_ID_PEAK && query->metric.id == METRIC_ID_PEAK &&
        query->metric.instant.highest_stored)
        return xstrdup("At the highest stored instant");
    if (metric->id == METRIC_ID_PEAK && query->metric.is_own_peak)
        return xstrdup("At the peak of the rest");
    if (metric->id == METRIC_ID_LIVE && span->at_peak)
        when = " at the peak";
    else if (metric->id == METRIC_ID_LIVE &&
             (span->kind == SPAN_RUN || span->heap.to + 1 == query->profile->points.count))
        when = query->profile->ending == PROFILE_ENDING_RUNNING ? " now" : " at the end";
    else if (metric->id == METRIC_ID_LIVE && span->kind == SPAN_RANGE)
        when = " at the range's end";
    else if (metric->family == FAMILY_MAPPINGS && span->kind != SPAN_INSTANT)
        when = " at their peak";
    else if (metric->id == METRIC_ID_RSS && span->kind != SPAN_INSTANT)
        when = query->profile->processes.count > 1 && query->metric.own_instant == PROFILE_NONE
                   ? " at its highest, with shared pages counted once"
                   : " at its highest";
    return xasprintf("%s%s", label_metric(name), when);
}

struct figure label_position(const struct query *query, uint64_t position)
{
    if (query->options.time_unit == TIME_UNIT_BYTES)
        return figure_bytes(position);
    return position ? figure_duration(position) : (struct figure){"0 s"};
}

struct figure label_point(const struct query *query, uint32_t point)
{
    bool bytes = query->options.time_unit == TIME_UNIT_BYTES;
    return label_position(query, (bytes ? point_traffic : point_time)(query->profile, point));
}

struct figure label_other_places(size_t count)
{
    struct figure label;
    snprintf(label.text, sizeof label.text, "%.26s other place%s", figure_count(count).text,
             count == 1 ? "" : "s");
    return label;
}

static char *label_task(const struct place *place)
{
    if (place->thread && place->thread->count > 1)
        return xasprintf("%s threads", figure_count(place->thread->count).text);
    if (place->thread && place->thread->tid && !place->process->pid)
        return xasprintf("thread %u", place->thread->tid);
    if (place->thread && place->thread->tid)
        return xasprintf("thread %u of %u", place->thread->tid, place->process->pid);
    if (place->process->count > 1)
        return xasprintf("%s processes", figure_count(place->process->count).text);
    return place->process->pid ? xasprintf("pid %u", place->process->pid) : xstrdup("");
}

char *label_source(const struct place *place, enum grouping by)
{
    if (place->process)
        return label_task(place);
    const char *name = basename(*place->file && by != BY_FILE ? place->file : place->module);
    if (place->alias && by != BY_MODULE && (!*place->file || by == BY_FILE))
        name = place->alias;
    /* An address without a symbol is named after its module already, and so is a label. */
    if ((by == BY_MODULE && !place->alias) || (*name == '[' && strcmp(place->name, name) == 0) ||
        (!*place->file && place_offset(place)))
        return xstrdup("");
    char *source = shorten_text(name, MAX_SOURCE_NAME);
    if (!place->line)
        return source;
    char *with_line = xasprintf("%s:%u", source, place->line);
    free(source);
    return with_line;
}

char *label_place(const struct place *place, size_t name_width)
{
    char *name = shorten_function(place->name, name_width);
    char *source = label_source(place, BY_LINE);
    char *text = *source ? xasprintf("%s (%s)", name, source) : xstrdup(name);
    free(source);
    free(name);
    return text;
}

static char *describe_span(const struct query *query)
{
    const struct metric *metric = &query->metric;
    struct stretch stretch = span_stretch(query, metric->name);
    struct figure from = label_point(query, stretch.from), to = label_point(query, stretch.to);
    const char *axis = query->options.time_unit == TIME_UNIT_BYTES ? " allocated and freed" : "";
    if (query->span.at_peak && metric->at_instant)
        return xstrdup("At the exact peak");
    if (query->span.kind == SPAN_RANGE)
        return xasprintf("From %s to %s%s, the nearest stored instants", from.text, to.text, axis);
    const struct profile_column *column = query_column(query, metric->name);
    bool is_level = column && column->history == HISTORY_LEVEL;
    return xasprintf("%s %s%s, the nearest stored instant", is_level ? "At" : "Up to", to.text,
                     axis);
}

/* The instants that were really used. */
static void print_span(const struct terminal *terminal, const struct query *query,
                       const char *prefix)
{
    if (query->span.kind == SPAN_RUN || metric_is_of_pages(query->metric.name))
        return;
    const struct instant *instant = &query->metric.instant;
    char *text = describe_span(query);
    struct facts facts = {terminal, terminal_print(terminal, STYLE_NOTE, "%s%s", prefix, text)};
    if (query->metric.at_instant && instant->time_ns != TIME_UNKNOWN &&
        query->options.time_unit == TIME_UNIT_TIME)
        facts_add(&facts,
                  query->span.at_peak       ? ""
                  : instant->highest_stored ? "highest stored at "
                                            : "highest at ",
                  label_position(query, instant->time_ns).text, "");
    terminal_end_line(terminal);
    free(text);
}

static const char *label_whole(const struct query *query)
{
    return query->span.kind == SPAN_RANGE     ? "the range's"
           : query->span.kind == SPAN_INSTANT ? "that instant's"
           : query->options.pool              ? "the pool's"
                                              : "the run's";
}

/* With `old`, the shares of both. */
static char *describe_selection(const struct query *old, const struct query *query)
{
    const struct metric *metric = &query->metric;
    struct figure share = figure_percent(metric->total, metric->whole);
    if (metric->own_instant != PROFILE_NONE || (old && old->metric.own_instant != PROFILE_NONE))
        return xstrdup("at its own highest");
    if (old)
        return xasprintf("%s → %s of %s", figure_percent(old->metric.total, old->metric.whole).text,
                         share.text, label_whole(query));
    return xasprintf("%s of %s %s", share.text, label_whole(query),
                     figure_value(metric->whole, metric->unit).text);
}

void print_selection(const struct terminal *terminal, const struct query *query, const char *share)
{
    if (!query_is_filtered(query) && !query->options.pool)
        return;
    const struct query_options *options = &query->options;
    const char *const filters[][2] = {{"pool", options->pool},
                                      {"process", options->process},
                                      {"thread", options->thread},
                                      {"stacks through", options->focus},
                                      {"stacks that avoid", options->ignore}};
    const char *separator = "Only ";
    struct facts facts = {terminal, 0};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        pattern_list values = patterns_split(filters[i][1]);
        VEC_EACH (value, values) {
            facts.used +=
                terminal_print(terminal, STYLE_NOTE, "%s%s %s", separator, filters[i][0], *value);
            separator = ", ";
        }
        patterns_free(&values);
    }
    if (share)
        facts_add(&facts, share, "", "");
    terminal_end_line(terminal);
}

/* Where the selection's own peak is more than the figure that is shown, or may be. */
static void print_own_peak(const struct terminal *terminal, const struct query *query)
{
    const struct metric *metric = &query->metric;
    if (metric->most_peak <= metric->total)
        return;
    struct figure least = figure_bytes(metric->least_peak), most = figure_bytes(metric->most_peak);
    if (strcmp(least.text, most.text) != 0)
        terminal_line(terminal, STYLE_NOTE, "Its own peak is between %s and %s", least.text,
                      most.text);
    else if (strcmp(most.text, figure_bytes(metric->total).text) != 0)
        terminal_line(terminal, STYLE_NOTE, "Its own peak is %s", most.text);
}

static void print_selected_share(const struct terminal *terminal, const struct query *old,
                                 const struct query *query)
{
    char *share = query_is_filtered(query) ? describe_selection(old, query) : NULL;
    print_selection(terminal, query, share);
    if (!old)
        print_own_peak(terminal, query);
    free(share);
}

/* Its modules, and the scripts of generated code. */
static struct listing list_my_code(const struct query *query)
{
    const struct profile *profile = query->profile;
    struct places places = {.profile = profile, .by = BY_FUNCTION};
    VEC_RESERVE(places.all, 1);
    int64_t *costs = xcalloc(profile->rows.count, sizeof *costs);
    for (size_t row = 0; row < profile->rows.count; row++) {
        struct call site = row_site(query, row);
        if (query->row_selected[row] && site.stack && query->mine.frames[site.frame])
            costs[places_of_call(&places, site)] += 1 + llabs(query->metric.values[row]);
    }
    size_t count;
    uint32_t *order = places_rank(&places, costs, &count);
    struct listing homes = {0};
    for (size_t i = 0; i < count; i++) {
        const struct place *place = &places.all.items[order[i]];
        const char *script = python_script_of(place->name);
        listing_add(&homes, place->alias ? place->alias
                                         : basename(*place->module ? place->module
                                                    : script       ? script
                                                                   : place->file));
    }
    free(order);
    free(costs);
    places_free(&places);
    return homes;
}

static void print_my_code(const struct terminal *terminal, const struct query *query)
{
    if (!query->mine.frames)
        return;
    int64_t *values = foreign_part_of(query, &query->metric), foreign = 0;
    for (size_t row = 0; row < query->profile->rows.count; row++)
        foreign += values[row];
    free(values);
    struct listing homes = list_my_code(query);
    char *names = shorten_text(homes.text, terminal->width / 2);
    struct facts facts = {terminal, terminal_print(terminal, STYLE_NOTE, "My code only%s%s",
                                                   *names ? ": " : "", names)};
    if (foreign)
        facts_add(&facts, figure_percent(foreign, query->metric.total).text, "",
                  " is in stacks without it");
    terminal_end_line(terminal);
    free(names);
}

void print_filters(const struct terminal *terminal, const struct query *query)
{
    print_span(terminal, query, "");
    print_selected_share(terminal, NULL, query);
    print_my_code(terminal, query);
}

void print_filters_of_pair(const struct terminal *terminal, const struct query *old,
                           const struct query *new)
{
    print_span(terminal, old, "old: ");
    print_span(terminal, new, "new: ");
    print_selected_share(terminal, old, new);
    print_my_code(terminal, new);
}

static bool any_heap_seen(const struct query *query)
{
    for (size_t i = 0; i < query->profile->processes.count; i++)
        if (query->process_selected[i] && query->profile->processes.items[i].allocator)
            return true;
    return false;
}

void print_heading(const struct terminal *terminal, const struct query *query, const char *layout)
{
    const struct metric *metric = &query->metric;
    char *label = label_metric_in(query, metric->name);
    size_t used = terminal_print(terminal, STYLE_STRONG, "%s: ", label);
    free(label);
    if (metric->total || !query_is_of_memory(query, metric->name) || any_heap_seen(query))
        used += terminal_field(terminal, STYLE_FIGURE, 0,
                               figure_value(metric->total, metric->unit).text);
    else
        used += terminal_print(terminal, STYLE_NOTE, "not seen");
    struct interval interval;
    if (estimate_total(query->profile, metric, &interval))
        used += terminal_print(terminal, STYLE_NOTE, ", estimated (%s to %s)",
                               figure_value(interval.low, metric->unit).text,
                               figure_value(interval.high, metric->unit).text);
    else if (metric->is_estimated)
        used += terminal_print(terminal, STYLE_NOTE, ", estimated");
    else if (metric->margin)
        used += terminal_print(terminal, STYLE_NOTE, " ±%s",
                               figure_value(metric->margin, metric->unit).text);
    if (text_width(" · ") + text_width(layout) <= terminal_room(terminal, used)) {
        used += terminal_print(terminal, STYLE_FAINT, " · %s", layout);
    } else {
        terminal_end_line(terminal);
        used = terminal_print(terminal, STYLE_FAINT, "%*s%s", FACTS_INDENT, "", layout);
    }
    if (cpu_is_rough(query))
        facts_add(&(struct facts){terminal, used}, LABEL_FEW_SAMPLES, "", "");
    terminal_end_line(terminal);
    print_filters(terminal, query);
}

void print_notes(const struct terminal *terminal, const struct notes *notes)
{
    if (notes->count)
        terminal_end_line(terminal);
    VEC_EACH (note, *notes)
        terminal_wrap(terminal, STYLE_PLAIN, note->text,
                      terminal_field(terminal, STYLE_NOTE, -7, "Note"));
}
