#include "view/labels.h"

#include "base/memory.h"
#include "query/cpu.h"
#include "view/facts.h"
#include "view/names.h"

#include <string.h>

enum { MAX_SOURCE_NAME = 28 };

const char *label_metric(const char *name)
{
    static const struct {
        const char *name, *label;
    } labels[] = {
        {METRIC_PEAK, "At the peak"},
        {METRIC_LIVE, "Live at the end"},
        {METRIC_LEAKED, "Live at exit"},
        {METRIC_ALLOCS, "Allocations"},
        {METRIC_BYTES, "Bytes allocated"},
        {METRIC_TEMPORARY, "Temporary allocations"},
        {METRIC_SPACETIME, "Size × lifetime"},
        {METRIC_MAPPED, "Own mappings at their peak"},
        {METRIC_MAPPED_FILES, "Mapped files at their peak"},
        {METRIC_CPU, "CPU time"},
        {METRIC_SAMPLES, "CPU samples"},
        {METRIC_OVERHEAD, "CPU time in Cairn's hooks"},
        {METRIC_FAULTS, "Page faults"},
    };
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcmp(labels[i].name, name) == 0)
            return labels[i].label;
    return name;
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
    if (place->thread)
        return xasprintf("thread %u of %u", place->thread->tid, place->process->pid);
    if (place->process->count > 1)
        return xasprintf("%s processes", figure_count(place->process->count).text);
    return xasprintf("pid %u", place->process->pid);
}

char *label_source(const struct place *place, enum grouping by)
{
    if (place->process)
        return label_task(place);
    const char *name = basename(*place->file && by != BY_FILE ? place->file : place->module);
    /* An address without a symbol is named after its module already, and so is a label. */
    size_t length = strlen(name);
    if (by == BY_MODULE || (*name == '[' && strcmp(place->name, name) == 0) ||
        (strncmp(place->name, name, length) == 0 && place->name[length] == '+'))
        return xstrdup("");
    char *source = shorten_text(name, MAX_SOURCE_NAME);
    if (!place->line)
        return source;
    char *with_line = xasprintf("%s:%u", source, place->line);
    free(source);
    return with_line;
}

void print_filters(const struct terminal *terminal, const struct query *query)
{
    if (!query_is_filtered(query))
        return;
    const struct query_options *options = &query->options;
    const char *const filters[][2] = {{"process", options->process},
                                      {"thread", options->thread},
                                      {"stacks through", options->focus},
                                      {"stacks that avoid", options->ignore}};
    const char *separator = "Only ";
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (!filters[i][1])
            continue;
        terminal_print(terminal, STYLE_NOTE, "%s%s %s", separator, filters[i][0], filters[i][1]);
        separator = ", ";
    }
    const struct metric *metric = &query->metric;
    if (metric->own_instant == PROFILE_NONE)
        terminal_print(terminal, STYLE_FAINT, " · %s of the run's %s",
                       figure_percent(metric->total, metric->whole).text,
                       figure_value(metric->whole, metric->unit).text);
    else
        terminal_print(terminal, STYLE_FAINT, " · at its own highest");
    terminal_end_line(terminal);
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
    size_t used = terminal_print(terminal, STYLE_STRONG, "%s: ", label_metric(metric->name));
    if (metric->total || metric_is_sampled(metric->name) || any_heap_seen(query))
        used += terminal_field(terminal, STYLE_FIGURE, 0,
                               figure_value(metric->total, metric->unit).text);
    else
        used += terminal_print(terminal, STYLE_NOTE, "not seen");
    used += terminal_print(terminal, STYLE_FAINT, " · %s", layout);
    if (cpu_is_rough(query))
        facts_add(&(struct facts){terminal, used}, LABEL_FEW_SAMPLES, "", "");
    terminal_end_line(terminal);
    print_filters(terminal, query);
}

void print_notes(const struct terminal *terminal, const struct notes *notes)
{
    if (notes->texts.count)
        terminal_end_line(terminal);
    VEC_EACH (text, notes->texts)
        terminal_wrap(terminal, STYLE_PLAIN, *text,
                      terminal_field(terminal, STYLE_NOTE, -7, "Note"));
}
