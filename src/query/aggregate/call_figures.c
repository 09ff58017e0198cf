#include "query/aggregate/call_figures.h"

#include "base/memory.h"
#include "query/aggregate/paths.h"

#include <sys/param.h>

const char *const call_state_names[] = {[CALLS_UNKNOWN] = "unknown",
                                        [CALLS_EXACT] = "exact",
                                        [CALLS_PARTIAL] = "partial",
                                        [CALLS_INLINED] = "inlined",
                                        [CALLS_UNPATCHED] = "unpatched"};

static void read_note(struct call_figures *figures, const struct note *note, enum call_state state)
{
    char *subjects = xstrdup(note->subjects), *rest = subjects;
    for (const char *name; (name = strsep(&rest, "\n"));) {
        string_id id = string_table_add(&figures->listed, name);
        if (!id || map_get(&figures->states, id))
            continue;
        map_put(&figures->states, id, state);
        VEC_PUSH(figures->uncounted,
                 (struct uncounted_function){string_table_get(&figures->listed, id), state});
    }
    free(subjects);
}

static void read_notes(struct call_figures *figures, const struct notes *notes)
{
    VEC_EACH (note, *notes) {
        if (note->kind == NOTE_CALLS_UNPATCHED)
            read_note(figures, note, CALLS_UNPATCHED);
        else if (note->kind == NOTE_CALLS_INLINED)
            read_note(figures, note, CALLS_INLINED);
        else if (note->kind == NOTE_CALLS_PARTLY_INLINED)
            read_note(figures, note, CALLS_PARTIAL);
    }
}

/* Functions and edges are numbered from 1. The profile's texts are interned. */
static uint32_t number_function(struct call_figures *figures, struct places *places,
                                struct call call)
{
    uint32_t place = places_of_call(places, call);
    uint32_t name = map_number(&figures->texts, (uintptr_t)places->all.items[place].name);
    uint32_t module = map_number(&figures->texts, (uintptr_t)places->all.items[place].module);
    return map_number(&figures->function_numbers, map_pair(name, module));
}

static uint32_t find_function(const struct call_figures *figures, const struct place *place)
{
    return (uint32_t)map_get(
        &figures->function_numbers,
        map_pair((uint32_t)map_get(&figures->texts, (uintptr_t)place->name),
                 (uint32_t)map_get(&figures->texts, (uintptr_t)place->module)));
}

/* The stacks as paths whose places are the functions that have the code, so without inlined ones.
 */
struct stack_paths {
    const struct query *query;
    struct paths paths;
    uint32_t *innermost, *edges; /* by stack: the function that makes its calls, and its own edge */
};

static struct stack_paths follow_stacks(struct call_figures *figures, const struct query *query)
{
    const struct profile *profile = query->profile;
    struct places places = {.profile = profile, .by = BY_FUNCTION};
    struct stack_paths stacks = {query,
                                 {.of_row = xcalloc(profile->rows.count, sizeof(uint32_t)),
                                  .row_count = profile->rows.count},
                                 xcalloc(profile->stacks.count, sizeof(uint32_t)),
                                 xcalloc(profile->stacks.count, sizeof(uint32_t))};
    VEC_PUSH(stacks.paths.all, (struct path){PROFILE_NONE, 0});
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        struct path path = {profile->stacks.items[stack].parent,
                            number_function(figures, &places, outermost_call(profile, stack))};
        VEC_PUSH(stacks.paths.all, path);
        stacks.innermost[stack] = number_function(figures, &places, innermost_call(profile, stack));
        stacks.edges[stack] =
            map_number(&figures->edge_numbers, map_pair(stacks.innermost[path.parent], path.place));
    }
    for (size_t row = 0; row < profile->rows.count; row++)
        if (query->thread_selected[profile->rows.items[row].thread] &&
            query->process_selected[row_process(profile, row)])
            stacks.paths.of_row[row] = profile->rows.items[row].stack;
    places_free(&places);
    return stacks;
}

static void add_time(struct call_figures *figures, const struct stack_paths *stacks,
                     const char *metric)
{
    const struct profile_column *column = profile_find_column(stacks->query->profile, metric);
    if (!column)
        return;
    int64_t *through = paths_sum_through(&stacks->paths, column->values);
    for (int of_edges = 0; of_edges <= 1; of_edges++) {
        const call_figure_list *list = of_edges ? &figures->edges : &figures->functions;
        int64_t *sums =
            paths_sum_groups(&stacks->paths, of_edges ? stacks->edges : NULL, list->count, through);
        for (size_t i = 0; i < list->count; i++)
            *(metric == METRIC_CPU ? &list->items[i].cpu_us : &list->items[i].samples) = sums[i];
        free(sums);
    }
    free(through);
}

static void add_lines(struct call_figures *figures, uint32_t stack, int64_t calls)
{
    const struct profile *profile = figures->lines.profile;
    for (struct call call = innermost_call(profile, stack); stack && call.stack == stack;
         call = caller_of(profile, call)) {
        uint32_t line = places_of_call(&figures->lines, call);
        if (line == figures->line_calls.count)
            VEC_PUSH(figures->line_calls, 0);
        figures->line_calls.items[line] += calls;
    }
}

static void add_calls(struct call_figures *figures, const struct stack_paths *stacks)
{
    const struct profile *profile = stacks->query->profile;
    const struct profile_column *calls = profile_find_column(profile, METRIC_CALLS);
    const struct profile_column *tail_calls = profile_find_column(profile, METRIC_TAIL_CALLS);
    const struct path *paths = stacks->paths.all.items;
    for (size_t row = 0; row < profile->rows.count; row++) {
        uint32_t stack = stacks->paths.of_row[row];
        int64_t all = column_value(calls, row), jumps = column_value(tail_calls, row);
        if (!stack || (!all && !jumps))
            continue;
        struct path path = paths[stack];
        figures->functions.items[path.place].calls += all;
        figures->edges.items[stacks->edges[stack]].calls += all - jumps;
        if (all)
            add_lines(figures, path.parent, all);
        if (!jumps || !path.parent)
            continue;
        /* Only an edge that some stack has is asked for. */
        uint64_t edge = map_get(&figures->edge_numbers,
                                map_pair(stacks->innermost[paths[path.parent].parent], path.place));
        figures->edges.items[edge].calls += edge ? jumps : 0;
    }
}

struct call_figures *call_figures_new(const struct query *query, enum metric_id metric)
{
    if ((metric != METRIC_ID_CPU && metric != METRIC_ID_WALL && metric != METRIC_ID_SAMPLES &&
         metric != METRIC_ID_CALLS) ||
        !query_knows(query, METRIC_CALLS))
        return NULL;
    struct call_figures *figures = xmalloc(sizeof *figures);
    *figures = (struct call_figures){metric == METRIC_ID_CALLS,
                                     .lines = {.profile = query->profile, .by = BY_LINE}};
    read_notes(figures, &query->profile->notes);
    struct stack_paths stacks = follow_stacks(figures, query);
    while (figures->functions.count <= figures->function_numbers.count)
        VEC_PUSH(figures->functions, (struct call_figure){0});
    while (figures->edges.count <= figures->edge_numbers.count)
        VEC_PUSH(figures->edges, (struct call_figure){0});
    add_calls(figures, &stacks);
    add_time(figures, &stacks, METRIC_CPU);
    add_time(figures, &stacks, METRIC_SAMPLES);
    VEC_EACH (function, figures->functions)
        figures->most = MAX(figures->most, function->calls);
    paths_free(&stacks.paths);
    free(stacks.innermost);
    free(stacks.edges);
    return figures;
}

void call_figures_free(struct call_figures *figures)
{
    if (!figures)
        return;
    VEC_FREE(figures->uncounted);
    VEC_FREE(figures->line_calls);
    VEC_FREE(figures->functions);
    VEC_FREE(figures->edges);
    places_free(&figures->lines);
    string_table_free(&figures->listed);
    map_free(&figures->states);
    map_free(&figures->texts);
    map_free(&figures->function_numbers);
    map_free(&figures->edge_numbers);
    free(figures);
}

enum call_state call_figures_state(const struct call_figures *figures, const char *name)
{
    return figures ? (enum call_state)map_get(&figures->states,
                                              string_table_find(&figures->listed, name))
                   : CALLS_UNKNOWN;
}

struct call_figure call_figures_between(const struct call_figures *figures,
                                        const struct place *caller, const struct place *callee)
{
    if (!figures)
        return (struct call_figure){0};
    uint32_t function = find_function(figures, callee),
             from = caller ? find_function(figures, caller) : 0;
    uint64_t edge = from ? map_get(&figures->edge_numbers, map_pair(from, function)) : 0;
    struct call_figure figure =
        caller ? figures->edges.items[edge] : figures->functions.items[function];
    enum call_state listed = call_figures_state(figures, callee->name);
    if (figure.calls <= 0)
        return (struct call_figure){.state = listed == CALLS_PARTIAL ? CALLS_INLINED : listed};
    figure.state = listed ? CALLS_PARTIAL : CALLS_EXACT;
    return figure;
}

struct call_figure call_figures_of(const struct call_figures *figures, const struct place *function)
{
    return call_figures_between(figures, NULL, function);
}
