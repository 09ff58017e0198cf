/* The Callgrind format, of which Cachegrind's is a part: the cost of each line and each call. */
#include "base/memory.h"
#include "base/text.h"
#include "format/import/common/lines.h"
#include "format/import/cost_graph.h"
#include "format/import/parsers.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define METRIC_CALLS "calls"

enum { MAX_POSITIONS = 3 };
enum name_kind { OBJECTS, FILES, FUNCTIONS, NAME_KINDS };

/* As the file has them; an unknown one is empty. */
struct names {
    string_id object, file, function;
};

/* What a node's locations have in common. */
struct code {
    uint32_t module, function;
};

struct event_sums {
    int64_t all;       /* with calls */
    __int128_t own;    /* with the costs below 0 */
    uint32_t negative; /* the event that has those; or 0 */
    __int128_t totals, summary;
};

struct callgrind {
    struct builder *builder;
    struct cost_graph graph;
    VEC(struct code) code; /* by node */
    struct event_sums sums[IMPORT_MAX_METRICS];
    struct map names[NAME_KINDS], units, scopes, functions, identities, nodes, lines, arcs;
    bool is_by_valgrind, is_by_cairn, has_calls, has_counts, has_totals, has_summary;
    bool has_exact_summary; /* the format lets it be any larger figure, and Xdebug's is */
    bool ends_in_summary;   /* so does every whole file of its writer */

    /* The header of the current part. */
    uint32_t pid, tid;
    VEC(uint32_t) columns; /* events */
    size_t position_count, line_position;

    struct names current, callee; /* a callee's object and file count only if they were given */
    bool has_callee_object, has_callee_file, has_function;
    string_id file; /* of the lines that follow */
    uint32_t node;  /* PROFILE_NONE until a line needs it */
    uint64_t positions[MAX_POSITIONS];
    struct graph_arc call; /* `to` is PROFILE_NONE unless a line of calls has just been read */
};

/* Headers are "key: value". */
static bool is_header(const char *line)
{
    return isalpha((uint8_t)*line) && line[strspn(line, "abcdefghijklmnopqrstuvwxyz")] == ':';
}

/* Xdebug 2 puts it before each profile that it appends to a file. */
static bool is_banner(const char *line)
{
    return text_starts_with(line, "==== NEW PROFILING FILE");
}

bool is_callgrind(struct bytes head)
{
    struct lines lines = lines_begin(head);
    bool found = false;
    for (char *line; !found && (line = lines_next(&lines)) &&
                     (*line == '#' || is_header(line) || is_banner(line));)
        found = take_word(&line, "# callgrind format") || take_word(&line, "events: ");
    return lines_end_trial(&lines, found);
}

static const char *text(const struct callgrind *reader, string_id id)
{
    return profile_text(reader->builder->profile, id);
}

/* "(7) name" defines a number, and "(7)" uses it. Old Callgrinds leave some objects unnamed. */
static bool parse_name(struct callgrind *reader, enum name_kind kind, char *at, string_id *name,
                       struct error *error)
{
    uint64_t number;
    char *rest = at;
    bool is_numbered =
        take_word(&rest, "(") && take_number(&rest, &number) && take_word(&rest, ")");
    if (is_numbered && !*rest) {
        uint64_t known = map_get(&reader->names[kind], number);
        *name = known ? (string_id)(known - 1) : 0;
        return known || kind != FUNCTIONS ||
               FAIL(error, "no earlier line gives a name to (%" PRIu64 ")", number);
    }
    at = is_numbered ? rest : at;
    *name = strcmp(at, "???") == 0 ? 0 : builder_text(reader->builder, at);
    if (is_numbered)
        map_put(&reader->names[kind], number, (uint64_t)*name + 1);
    return true;
}

/* Valgrind adds "'2" for a recursive call, and "'caller" with --separate-callers. */
static bool cut_context(char *name, bool has_callers)
{
    for (char *mark = name; (mark = strchr(mark, '\'')); mark++) {
        size_t digits = strspn(mark + 1, "0123456789");
        bool is_repeat = digits && (!mark[1 + digits] || mark[1 + digits] == '\'');
        if (mark > name && (is_repeat || (has_callers && !strchr("<& ", mark[-1])))) {
            *mark = '\0';
            return is_repeat;
        }
    }
    return false;
}

static uint32_t add_function(struct callgrind *reader, char *signature, const char *object)
{
    uint64_t address;
    char *rest = signature, *name;
    if (text_starts_with(signature, "0x") && take_number(&rest, &address) && !*rest)
        name = xasprintf("%s%s0x%" PRIx64, basename(object), *object ? "+" : "", address);
    else if (!*signature)
        name = xstrdup("[unknown]");
    else
        name = reader->is_by_valgrind ? name_in_signature(signature) : xstrdup(signature);
    uint32_t function =
        builder_function(reader->builder, name, *rest && *name != '[' ? signature : "");
    free(name);
    return function;
}

static uint32_t find_node(struct callgrind *reader, struct names names)
{
    struct builder *builder = reader->builder;
    uint32_t thread =
        builder_thread(builder, builder_process(builder, reader->pid, ""), reader->tid, "");
    uint32_t scope = map_number(&reader->scopes, map_pair(names.object, names.file));
    uint32_t identity = map_number(&reader->identities, map_pair(scope, names.function));
    uint32_t node = map_number(&reader->nodes, map_pair(thread, identity)) - 1;
    if (node < reader->graph.nodes.count)
        return node;

    char *signature = xstrdup(text(reader, names.function));
    bool is_repeat = cut_context(signature, reader->is_by_valgrind);
    const char *object = text(reader, names.object);
    struct code code = {builder_module(builder, object, ""),
                        add_function(reader, signature, object)};
    free(signature);
    VEC_PUSH(reader->code, code);
    uint32_t function = map_number(&reader->functions, map_pair(scope, code.function));
    reader->graph.function_count = reader->functions.count;
    return (uint32_t)VEC_PUSH(reader->graph.nodes,
                              (struct graph_node){thread, function, is_repeat});
}

static uint32_t locate(struct callgrind *reader, uint32_t node, string_id file,
                       const uint64_t *positions)
{
    struct code code = reader->code.items[node];
    uint64_t line = reader->line_position < MAX_POSITIONS ? positions[reader->line_position] : 0;
    struct profile_frame frame = {code.function, file, line <= UINT32_MAX ? (uint32_t)line : 0};
    return builder_location(reader->builder, code.module, frame);
}

/* Each is a number, or "+N", "-N" or "*" to go by that of the last line of costs. */
static bool parse_positions(struct callgrind *reader, char **at, uint64_t *positions,
                            struct error *error)
{
    for (size_t i = 0; i < reader->position_count; i++) {
        char *start = *at, sign = *start;
        uint64_t number = 0;
        *at += sign == '+' || sign == '-';
        if (!take_word(at, "*") && !take_number(at, &number))
            return expected("a line or an address", start, error);
        positions[i] = isdigit((uint8_t)sign) ? number
                       : sign == '-'          ? reader->positions[i] - number
                                              : reader->positions[i] + number;
    }
    return true;
}

/* Those left out are 0, and Cachegrind writes "." for 0. A difference has some below 0, and so has
 * Xdebug's memory. */
static bool parse_costs(struct callgrind *reader, char *at, int64_t *costs, size_t *count,
                        struct error *error)
{
    if (!reader->columns.count)
        return FAIL(error, "costs come before the 'events:' line");
    for (*count = 0; *at; ++*count) {
        if (*count == reader->columns.count)
            return FAIL(error, "more costs than the %zu that 'events:' names", *count);
        uint64_t size = 0;
        bool is_negative = take_word(&at, "-");
        if (!take_word(&at, ".") && !take_value(&at, &size, error))
            return false;
        costs[*count] = is_negative ? -(int64_t)size : (int64_t)size;
    }
    return true;
}

static uint32_t find_arc(struct callgrind *reader)
{
    struct graph_arc arc = reader->call;
    if (reader->node == PROFILE_NONE)
        reader->node = find_node(reader, reader->current);
    arc.from = reader->node;
    arc.location = locate(reader, arc.from, reader->file, reader->positions);
    uint32_t line = map_number(&reader->lines, map_pair(arc.from, arc.location));
    uint32_t index = map_number(&reader->arcs, map_pair(line, arc.to)) - 1;
    if (index == reader->graph.arcs.count)
        VEC_PUSH(reader->graph.arcs, arc);
    else if ((reader->graph.arcs.items[index].calls += arc.calls) > INT64_MAX)
        reader->builder->refusal = "the calls add up to more than the limit of 2^63 - 1";
    if (reader->graph.arcs.count * reader->graph.events.count > IMPORT_MAX_VALUES)
        reader->builder->refusal = "its lines times its events are over the limit of 134,217,728";
    return index;
}

/* Each metric is an event of the graph, under the same number. */
static uint32_t event_of(struct callgrind *reader, uint32_t metric)
{
    if (metric == reader->graph.events.count)
        VEC_PUSH(reader->graph.events, (struct graph_event){.metric = metric});
    return metric;
}

static uint32_t negative_event(struct callgrind *reader, uint32_t event)
{
    uint32_t *negative = &reader->sums[event].negative;
    if (!*negative)
        *negative = event_of(
            reader, builder_negative_metric(reader->builder, event, "The tool that made the file"));
    return *negative;
}

static bool parse_cost_line(struct callgrind *reader, char *at, struct error *error)
{
    int64_t costs[IMPORT_MAX_METRICS];
    size_t count;
    if (!parse_positions(reader, &at, reader->positions, error) ||
        !parse_costs(reader, at, costs, &count, error))
        return false;
    if (!reader->has_function)
        return FAIL(error, "costs come before the first 'fn=' line");
    uint32_t arc = find_arc(reader);
    for (size_t i = 0; i < count && !reader->builder->refusal; i++) {
        uint32_t index = reader->columns.items[i];
        reader->sums[index].own += reader->call.to == PROFILE_NONE ? costs[i] : 0;
        index = costs[i] < 0 ? negative_event(reader, index) : index;
        int64_t size = llabs(costs[i]), *all = &reader->sums[index].all;
        if (__builtin_add_overflow(*all, size, all))
            return FAIL(error, "the costs add up to more than the limit of 2^63 - 1");
        struct graph_event *event = &reader->graph.events.items[index];
        while (event->costs.count <= arc)
            VEC_PUSH(event->costs, 0);
        event->costs.items[arc] += size;
    }
    reader->call = (struct graph_arc){.to = PROFILE_NONE};
    return true;
}

static bool parse_calls(struct callgrind *reader, char *at, struct error *error)
{
    uint64_t positions[MAX_POSITIONS] = {0};
    if (!take_value(&at, &reader->call.calls, error) ||
        (*at && !parse_positions(reader, &at, positions, error)))
        return false;
    struct names callee = {
        reader->has_callee_object ? reader->callee.object : reader->current.object,
        reader->has_callee_file ? reader->callee.file : reader->file, reader->callee.function};
    reader->has_callee_object = reader->has_callee_file = false;
    reader->has_calls = true;
    reader->has_counts |= reader->call.calls != 0;
    reader->call.to = find_node(reader, callee);
    reader->call.entry = locate(reader, reader->call.to, callee.file, positions);
    return true;
}

static bool parse_assignment(struct callgrind *reader, char *at, struct error *error)
{
    string_id unused;
    if (take_word(&at, "calls="))
        return parse_calls(reader, at, error);
    if (take_word(&at, "cfn="))
        return parse_name(reader, FUNCTIONS, at, &reader->callee.function, error);
    if (take_word(&at, "cfi=") || take_word(&at, "cfl="))
        return reader->has_callee_file = parse_name(reader, FILES, at, &reader->callee.file, error);
    if (take_word(&at, "cob="))
        return reader->has_callee_object =
                   parse_name(reader, OBJECTS, at, &reader->callee.object, error);
    if (take_word(&at, "fi=") || take_word(&at, "fe="))
        return parse_name(reader, FILES, at, &reader->file, error);
    if (take_word(&at, "jump=") || take_word(&at, "jcnd="))
        return true;
    if (take_word(&at, "jfi="))
        return parse_name(reader, FILES, at, &unused, error);
    if (take_word(&at, "jfn="))
        return parse_name(reader, FUNCTIONS, at, &unused, error);

    bool ok;
    if (take_word(&at, "ob="))
        ok = parse_name(reader, OBJECTS, at, &reader->current.object, error);
    else if (take_word(&at, "fl="))
        ok = parse_name(reader, FILES, at, &reader->current.file, error);
    else if (take_word(&at, "fn="))
        ok = reader->has_function =
            parse_name(reader, FUNCTIONS, at, &reader->current.function, error);
    else
        return expected("costs, a header or a line such as 'fn=main'", at, error);
    reader->file = reader->current.file;
    reader->node = PROFILE_NONE;
    return ok;
}

static bool parse_events(struct callgrind *reader, char *at, struct error *error)
{
    struct builder *builder = reader->builder;
    reader->columns.count = 0;
    for (char *rest, *name = strtok_r(at, " \t", &rest); name;
         name = strtok_r(NULL, " \t", &rest)) {
        string_id unit = (string_id)map_get(&reader->units, builder_text(builder, name));
        uint32_t metric = builder_metric_in(builder, name, text(reader, unit));
        if (reader->columns.count == IMPORT_MAX_METRICS)
            return FAIL(error, "it is over the limit of %d events", IMPORT_MAX_METRICS);
        VEC_PUSH(reader->columns, event_of(reader, metric));
    }
    return reader->columns.count || expected("the names of events", at, error);
}

/* "event: peak : Peak heap (bytes)" */
static void parse_event_unit(struct callgrind *reader, char *at)
{
    char *unit = strrchr(at, '(');
    size_t length = strcspn(at, " :=");
    if (!unit || unit <= at + length)
        return;
    at[length] = unit[strcspn(unit, ")")] = '\0';
    if (unit[1])
        map_put(&reader->units, builder_text(reader->builder, at),
                builder_text(reader->builder, unit + 1));
}

static bool parse_position_names(struct callgrind *reader, char *at, struct error *error)
{
    reader->line_position = MAX_POSITIONS;
    for (reader->position_count = 0; *at || !reader->position_count; reader->position_count++) {
        if (reader->position_count == MAX_POSITIONS)
            return expected("the end of the line", at, error);
        if (take_word(&at, "line"))
            reader->line_position = reader->position_count;
        else if (!take_word(&at, "instr") && !take_word(&at, "addr") && !take_word(&at, "bb"))
            return expected("'instr' or 'line'", at, error);
    }
    return true;
}

static bool parse_totals(struct callgrind *reader, char *at, bool is_summary, struct error *error)
{
    int64_t costs[IMPORT_MAX_METRICS];
    size_t count;
    if (!parse_costs(reader, at, costs, &count, error))
        return false;
    reader->has_totals |= !is_summary;
    reader->has_summary |= is_summary;
    for (size_t i = 0; i < count; i++) {
        struct event_sums *sums = &reader->sums[reader->columns.items[i]];
        *(is_summary ? &sums->summary : &sums->totals) += costs[i];
    }
    return true;
}

static bool parse_id(struct callgrind *reader, char *at, uint32_t *id)
{
    uint64_t number;
    *id = take_number(&at, &number) ? (uint32_t)number : 0;
    reader->node = PROFILE_NONE;
    return true;
}

/* Unknown headers are allowed. */
static bool parse_header(struct callgrind *reader, char *at, struct error *error)
{
    uint64_t version;
    if (take_word(&at, "events:"))
        return parse_events(reader, at, error);
    if (take_word(&at, "positions:"))
        return parse_position_names(reader, at, error);
    if (take_word(&at, "totals:"))
        return parse_totals(reader, at, false, error);
    if (take_word(&at, "summary:"))
        return !reader->columns.count || parse_totals(reader, at, true, error);
    if (take_word(&at, "pid:"))
        return parse_id(reader, at, &reader->pid);
    if (take_word(&at, "thread:"))
        return parse_id(reader, at, &reader->tid);
    if (take_word(&at, "version:"))
        return (take_number(&at, &version) && version <= 1) || FAIL(error, "the version is not 1");
    if (take_word(&at, "event:")) {
        parse_event_unit(reader, at);
    } else if (take_word(&at, "cmd:")) {
        builder_command(reader->builder, at);
    } else if (take_word(&at, "creator:")) {
        reader->is_by_cairn = take_word(&at, "cairn");
        reader->is_by_valgrind = take_word(&at, "callgrind") || take_word(&at, "xtree");
        reader->has_exact_summary = reader->is_by_cairn || reader->is_by_valgrind;
        reader->ends_in_summary = take_word(&at, "xdebug");
    } else if (take_word(&at, "desc: I1 cache:") && !reader->has_exact_summary) { /* Cachegrind */
        reader->has_exact_summary = reader->ends_in_summary = true;
    }
    return true;
}

static bool parse_line(struct callgrind *reader, char *line, struct error *error)
{
    if (line && *line == '#')
        return true;
    if (line && is_banner(line)) {
        reader->is_by_valgrind = false;
        return true;
    }
    if (line && (isdigit((uint8_t)*line) || strchr("+-*", *line)))
        return parse_cost_line(reader, line, error);
    if (reader->call.to != PROFILE_NONE)
        return expected("the cost of the calls", line, error);
    if (!line)
        return reader->columns.count || expected("an 'events:' line", NULL, error);
    return is_header(line) ? parse_header(reader, line, error)
                           : parse_assignment(reader, line, error);
}

static void note_inference(struct callgrind *reader, struct graph_fit fit, const char *event)
{
    struct builder *builder = reader->builder;
    notes_add(&builder->profile->notes, NOTE_INCOMPLETE_STACKS,
              "The file has calls, not stacks. Own costs are exact; deeper stacks, "
              "which trees and --focus use, are inferred.");
    if (!fit.inexact_functions)
        return;
    uint32_t worst = reader->code.items[fit.worst_node].function;
    const char *name = text(reader, builder->profile->functions.items[worst].name);
    struct note *note = notes_add(
        &builder->profile->notes, NOTE_IMPORT_CALLEES,
        "With callees, the '%s' of %zu function%s differs from the file's, as in recursion: "
        "by up to %.1f%% of the total, in %s.",
        event, fit.inexact_functions, fit.inexact_functions == 1 ? "" : "s",
        ceil(1000 * fit.worst_share) / 10, name);
    note_add_subject(note_add_subject(note, event), name);
}

static void note_if_cut(const struct callgrind *reader, const char *event)
{
    struct notes *notes = &reader->builder->profile->notes;
    const struct event_sums *sums = &reader->sums[0];
    __int128_t stated = reader->has_totals          ? sums->totals
                        : reader->has_exact_summary ? sums->summary
                                                    : 0;
    if (stated && stated != sums->own)
        note_add_subject(notes_add(notes, NOTE_IMPORT_CUT_SHORT,
                                   "The lines add up to %.0Lf %s, but the file states %.0Lf, so it "
                                   "may be cut short. The figures are the lines' sums.",
                                   (long double)sums->own, event, (long double)stated),
                         event);
    else if (reader->ends_in_summary && !reader->has_summary)
        notes_add(notes, NOTE_IMPORT_CUT_SHORT,
                  "The file lacks its closing summary, so it may be cut short.");
}

static void add_stacks(struct callgrind *reader)
{
    struct builder *builder = reader->builder;
    const char *event = text(reader, builder->metrics.items[0].name);
    note_if_cut(reader, event);

    /* Cairn's own export has no true counts, and an event may have taken the name. */
    uint32_t calls = reader->has_counts && !reader->is_by_cairn
                         ? builder_metric(builder, METRIC_CALLS, PROFILE_UNIT_COUNT)
                         : PROFILE_NONE;
    struct graph_fit fit = cost_graph_add_stacks(
        &reader->graph, calls < reader->graph.events.count ? PROFILE_NONE : calls, builder);
    if (reader->has_calls)
        note_inference(reader, fit, event);
}

bool parse_callgrind(struct builder *builder, struct bytes content,
                     __attribute__((unused)) const struct import_options *options,
                     struct error *error)
{
    /* Cachegrind names no creator. */
    struct callgrind reader = {.builder = builder,
                               .is_by_valgrind = true,
                               .position_count = 1,
                               .node = PROFILE_NONE,
                               .call.to = PROFILE_NONE};
    struct lines lines = lines_begin(content);
    bool ok;
    char *line;
    do {
        line = lines_next(&lines);
        ok = parse_line(&reader, line ? skip_spaces(line) : NULL, error) &&
             builder_check(builder, error);
    } while (ok && line);
    ok = lines_end(&lines, ok, error);
    if (ok)
        add_stacks(&reader);
    struct map *maps[] = {
        &reader.names[OBJECTS], &reader.names[FILES], &reader.names[FUNCTIONS], &reader.units,
        &reader.scopes,         &reader.functions,    &reader.identities,       &reader.nodes,
        &reader.lines,          &reader.arcs};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    cost_graph_free(&reader.graph);
    VEC_FREE(reader.code);
    VEC_FREE(reader.columns);
    return ok;
}
