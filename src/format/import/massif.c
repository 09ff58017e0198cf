/* Massif's snapshots. Some have a tree, whose first level holds the allocator's callers. */
#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"
#include "format/import/common/lines.h"
#include "format/import/parsers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BELOW_THRESHOLD "[below threshold]"
#define NOT_DETAILED "[no stacks in this snapshot]"

/* Each node that holds bytes of its own costs a walk to the root of its tree. */
enum { MAX_TREE_DEPTH = 4096, MAX_FRAMES_WALKED = 1 << 27 };

struct snapshot {
    uint64_t time, heap, extra, stacks;
    bool has_tree, is_peak;
};

/* The bytes of a row at a snapshot. Several with one key add up. */
struct holding {
    struct profile_change key;
    int64_t bytes;
};

struct open_node {
    uint32_t location;
    uint64_t children_left, bytes_left;
};

struct massif {
    struct builder *builder;
    struct lines lines;
    uint32_t thread;
    uint64_t ns_per_unit;
    double peak_inaccuracy; /* percent */
    VEC(struct snapshot) snapshots;
    VEC(struct holding) holdings;
    VEC(struct open_node) path; /* from the tree's root */
    size_t frames_walked;
    struct string_table labels;
    VEC(uint32_t) locations; /* by label */
};

bool is_massif(struct bytes head)
{
    struct lines lines = lines_begin(head);
    char *line;
    while ((line = lines_next_uncommented(&lines, "#")) &&
           (take_word(&line, "desc:") || take_word(&line, "cmd:")))
        ;
    return lines_end_trial(&lines, line && take_word(&line, "time_unit:"));
}

/* Cuts " (FILE:LINE)" or " (in OBJECT)" off a label. A path may hold parentheses in pairs. */
static void cut_origin(char *label, struct symbol_frame *frame, const char **object)
{
    size_t length = strlen(label), opening = length;
    if (!length || label[length - 1] != ')')
        return;
    for (long depth = 0; --opening && (depth += (label[opening] == ')') - (label[opening] == '('));)
        ;
    if (!opening || label[opening - 1] != ' ')
        return;
    char *inside = label + opening + 1, *colon = strrchr(inside, ':'),
         *end = colon ? colon + 1 : NULL;
    uint64_t line;
    if (text_starts_with(inside, "in ")) {
        *object = inside + strlen("in ");
    } else if (colon && take_number(&end, &line) && *end == ')' && line <= UINT32_MAX) {
        *colon = '\0';
        frame->file = inside;
        frame->line = (uint32_t)line;
    } else {
        return;
    }
    label[opening - 1] = label[length - 1] = '\0';
}

static uint32_t parse_label(struct builder *builder, char *label)
{
    if (text_starts_with(label, "in ") && strstr(label, "threshold"))
        return builder_label(builder, BELOW_THRESHOLD);
    uint64_t address = 0;
    char *at = label;
    if (take_number(&at, &address) && take_word(&at, ":"))
        label = at;
    struct symbol_frame frame = {.file = ""};
    const char *object = "";
    cut_origin(label, &frame, &object);
    uint32_t module = builder_module(builder, object, "");
    /* The address is that of the run, and no offset in the module. */
    bool is_named = *label && strcmp(label, "???") != 0;
    char *name = is_named ? name_in_signature(label) : xasprintf("0x%" PRIx64, address);
    struct profile_frame place = {
        builder_function(builder, name, is_named && *label != '[' ? label : ""),
        builder_text(builder, frame.file), frame.line};
    free(name);
    return builder_location(builder, module, place);
}

static uint32_t locate(struct massif *massif, char *label)
{
    string_id id = string_table_add(&massif->labels, label);
    if (!id)
        return builder_label(massif->builder, "[unknown]");
    if (id > massif->locations.count)
        VEC_PUSH(massif->locations, parse_label(massif->builder, label));
    return massif->locations.items[id - 1];
}

/* For the latest snapshot. */
static void hold(struct massif *massif, uint32_t stack, uint64_t bytes)
{
    struct profile_change key = {builder_row(massif->builder, massif->thread, stack),
                                 (uint32_t)massif->snapshots.count - 1};
    VEC_PUSH(massif->holdings, (struct holding){key, (int64_t)bytes});
}

static void hold_without_stack(struct massif *massif, uint64_t bytes)
{
    struct builder *builder = massif->builder;
    if (bytes)
        hold(massif, builder_stack(builder, 0, builder_label(builder, NOT_DETAILED)), bytes);
}

/* What a node's children leave has a stack that starts at the node. */
static void close_node(struct massif *massif)
{
    size_t depth = --massif->path.count;
    uint64_t bytes = massif->path.items[depth].bytes_left;
    if (!depth) {
        hold_without_stack(massif, bytes);
    } else if (bytes) {
        uint32_t stack = 0;
        massif->frames_walked += depth;
        for (; depth; depth--)
            stack = builder_stack(massif->builder, stack, massif->path.items[depth].location);
        hold(massif, stack, bytes);
    }
}

static bool open_node(struct massif *massif, uint64_t *room, struct error *error)
{
    char *line = lines_next_uncommented(&massif->lines, "#"), *at = line;
    struct open_node node = {0};
    if (!line || !take_word(&at, "n") || !take_number(&at, &node.children_left) ||
        !take_word(&at, ":"))
        return expected("a node such as 'n1: 4096 0x4011A2: main'", line, error);
    if (!take_value(&at, &node.bytes_left, error))
        return false;
    if (node.bytes_left > *room)
        return FAIL(error, "the node has %" PRIu64 " bytes, but only %" PRIu64 " are left of %s",
                    node.bytes_left, *room, massif->path.count ? "its parent's" : "mem_heap_B");
    if (massif->path.count > MAX_TREE_DEPTH || massif->frames_walked > MAX_FRAMES_WALKED)
        return FAIL(error, "the trees are over the limit of 4,096 levels or 134,217,728 frames");
    *room -= node.bytes_left;
    if (massif->path.count)
        node.location = locate(massif, at);
    VEC_PUSH(massif->path, node);
    return builder_check(massif->builder, error);
}

static bool parse_tree(struct massif *massif, uint64_t heap, struct error *error)
{
    if (!open_node(massif, &heap, error))
        return false;
    hold_without_stack(massif, heap);
    while (massif->path.count) {
        struct open_node *node = &massif->path.items[massif->path.count - 1];
        if (!node->children_left--)
            close_node(massif);
        else if (!open_node(massif, &node->bytes_left, error))
            return false;
    }
    return true;
}

static bool parse_field(struct massif *massif, const char *key, uint64_t *value,
                        struct error *error)
{
    char *at = lines_next_uncommented(&massif->lines, "#");
    if (!at || !take_word(&at, key))
        return expected(key, at, error);
    return take_value(&at, value, error) && (!*at || expected("the end of the line", at, error));
}

static bool parse_snapshot(struct massif *massif, struct error *error)
{
    struct snapshot snapshot = {0};
    size_t count = massif->snapshots.count;
    if (!parse_field(massif, "time=", &snapshot.time, error))
        return false;
    if (snapshot.time > INT64_MAX / massif->ns_per_unit)
        return FAIL(error, "the time is too large");
    if (count && snapshot.time < massif->snapshots.items[count - 1].time)
        return FAIL(error, "the time goes back");
    if (!parse_field(massif, "mem_heap_B=", &snapshot.heap, error) ||
        !parse_field(massif, "mem_heap_extra_B=", &snapshot.extra, error) ||
        !parse_field(massif, "mem_stacks_B=", &snapshot.stacks, error))
        return false;
    char *line = lines_next_uncommented(&massif->lines, "#");
    snapshot.is_peak = line && strcmp(line, "heap_tree=peak") == 0;
    snapshot.has_tree = snapshot.is_peak || (line && strcmp(line, "heap_tree=detailed") == 0);
    if (!snapshot.has_tree && !(line && strcmp(line, "heap_tree=empty") == 0))
        return expected("heap_tree=empty, detailed or peak", line, error);
    VEC_PUSH(massif->snapshots, snapshot);
    return !snapshot.has_tree || parse_tree(massif, snapshot.heap, error);
}

static bool parse_header(struct massif *massif, struct error *error)
{
    static const char option[] = "--peak-inaccuracy=";
    char *at;
    massif->peak_inaccuracy = 1;
    while ((at = lines_next_uncommented(&massif->lines, "#")) && !take_word(&at, "time_unit:")) {
        const char *inaccuracy = text_starts_with(at, "desc:") ? strstr(at, option) : NULL;
        if (inaccuracy)
            massif->peak_inaccuracy = fmin(fmax(strtod(inaccuracy + strlen(option), NULL), 0), 100);
        if (take_word(&at, "cmd:"))
            builder_command(massif->builder, at);
        else if (!take_word(&at, "desc:"))
            break;
        else if (take_word(&at, "xtree"))
            return FAIL(error, "the snapshots of an xtree report are different quantities; write "
                               "it to a name that ends in .kcg, and read that");
        else if (strstr(at, "--pages-as-heap=yes"))
            notes_add(&massif->builder->profile->notes, NOTE_IMPORT,
                      "Massif counted mapped pages, not the heap's blocks.");
    }
    if (!at || (strcmp(at, "ms") && strcmp(at, "i") && strcmp(at, "B")))
        return expected("a time_unit of i, ms or B", at, error);
    massif->ns_per_unit = *at == 'm' ? 1000000 : 1;
    if (*at != 'm')
        notes_add(&massif->builder->profile->notes, NOTE_IMPORT,
                  "Times are not real: 1 ms stands for a million %s. For real ones, run Massif "
                  "with --time-unit=ms.",
                  *at == 'i' ? "instructions" : "bytes allocated or freed");
    return true;
}

static bool parse_text(struct massif *massif, struct error *error)
{
    if (!parse_header(massif, error))
        return false;
    for (char *at;
         (at = lines_next_uncommented(&massif->lines, "#")) || !massif->snapshots.count;) {
        if (!at || !take_word(&at, "snapshot="))
            return expected("snapshot=", at, error);
        if (!parse_snapshot(massif, error))
            return false;
    }
    return true;
}

/* Massif marks a peak only once the heap has shrunk, so one that only grows has none, or an early
 * one. It lets a later snapshot be up to 1% higher than its peak. */
static uint32_t find_peak(const struct massif *massif)
{
    const struct snapshot *snapshots = massif->snapshots.items;
    uint32_t highest = 0, marked = PROFILE_NONE;
    for (uint32_t i = 0; i < massif->snapshots.count; i++) {
        if (snapshots[i].has_tree != snapshots[highest].has_tree
                ? snapshots[i].has_tree
                : snapshots[i].heap > snapshots[highest].heap)
            highest = i;
        if (snapshots[i].is_peak)
            marked = i;
    }
    bool is_outgrown =
        marked == PROFILE_NONE ||
        snapshots[highest].heap > snapshots[marked].heap + snapshots[marked].heap / 100;
    return is_outgrown ? highest : marked;
}

static void note_peak(struct massif *massif, const struct snapshot *peak)
{
    uint64_t highest = 0;
    VEC_EACH (snapshot, massif->snapshots)
        highest = snapshot->heap > highest ? snapshot->heap : highest;
    /* Massif takes a new peak only if the total has risen by that share. */
    double total = (double)peak->heap + (double)peak->extra + (double)peak->stacks;
    massif->builder->profile->peak_margin_bytes =
        (uint64_t)fmin(total * massif->peak_inaccuracy / 100, 0x1p62);
    const char *which = peak->is_peak ? "marked" : peak->has_tree ? "highest detailed" : "last";
    if (highest > peak->heap)
        note_add_subject(notes_add(&massif->builder->profile->notes, NOTE_IMPORT_PEAK,
                                   "The peak is Massif's %s snapshot; another has %" PRIu64
                                   " bytes more.",
                                   which, highest - peak->heap),
                         which);
    if (peak->extra || peak->stacks)
        notes_add(&massif->builder->profile->notes, NOTE_IMPORT_OVERHEAD,
                  "Sizes are bytes asked for. To the peak, ms_print adds %" PRIu64
                  " bytes of the allocator's overhead and %" PRIu64 " of stacks.",
                  peak->extra, peak->stacks);
}

static void add_points(struct massif *massif, uint32_t peak)
{
    struct profile *profile = massif->builder->profile;
    string_id extra = builder_text(massif->builder, "heap_extra_bytes");
    string_id stacks = builder_text(massif->builder, "stack_bytes");
    bool has_extra = false, has_stacks = false;
    for (uint32_t i = 0; i < massif->snapshots.count; i++) {
        const struct snapshot *snapshot = &massif->snapshots.items[i];
        uint32_t flags = POINT_ON_CLOCK | POINT_ON_BYTES |
                         (snapshot->has_tree ? POINT_HAS_HEAP : 0) | (i == peak ? POINT_PEAK : 0) |
                         (i + 1 == massif->snapshots.count ? POINT_LAST : 0);
        profile->duration_ns = snapshot->time * massif->ns_per_unit;
        VEC_PUSH(profile->points, (struct profile_point){.time_ns = profile->duration_ns,
                                                         .flags = flags,
                                                         .busiest_thread = PROFILE_NONE,
                                                         .live_bytes = snapshot->heap,
                                                         .heap_bytes = snapshot->heap});
        if ((has_extra |= snapshot->extra != 0))
            VEC_PUSH(profile->readings,
                     (struct profile_reading){extra, i, (int64_t)snapshot->extra});
        if ((has_stacks |= snapshot->stacks != 0))
            VEC_PUSH(profile->readings,
                     (struct profile_reading){stacks, i, (int64_t)snapshot->stacks});
    }
    profile->peak_ns = profile->points.items[peak].time_ns;
}

static int compare_holdings(const void *a, const void *b)
{
    const struct profile_change *left = a, *right = b;
    return ORDER(map_pair(left->row, left->point), map_pair(right->row, right->point));
}

/* A holding is a rise at its own snapshot and a fall at the next that has a tree. */
static void add_history(struct massif *massif, uint32_t live)
{
    uint32_t count = (uint32_t)massif->snapshots.count, next = 0;
    for (size_t i = 0, rises = massif->holdings.count; i < rises; i++) {
        struct holding rise = massif->holdings.items[i];
        while (next < count && (next <= rise.key.point || !massif->snapshots.items[next].has_tree))
            next++;
        if (next < count)
            VEC_PUSH(massif->holdings, (struct holding){{rise.key.row, next}, -rise.bytes});
    }
    if (!massif->holdings.count)
        return;
    struct holding *holdings = massif->holdings.items, *end = holdings + massif->holdings.count;
    qsort(holdings, massif->holdings.count, sizeof *holdings, compare_holdings);
    int64_t change = 0;
    for (const struct holding *holding = holdings; holding < end; holding++) {
        change += holding->bytes;
        if (change && (holding + 1 == end || compare_holdings(holding, holding + 1))) {
            VEC_PUSH(massif->builder->profile->changes, holding->key);
            VEC_PUSH(massif->builder->metrics.items[live].changes, change);
            change = 0;
        }
    }
}

static void add_metrics(struct massif *massif)
{
    struct builder *builder = massif->builder;
    uint32_t peak_point = find_peak(massif), last_point = (uint32_t)massif->snapshots.count - 1;
    struct snapshot *last = &massif->snapshots.items[last_point];
    if (!massif->snapshots.items[peak_point].has_tree)
        peak_point = last_point;
    if (!last->has_tree)
        hold_without_stack(massif, last->heap);
    last->has_tree = true;

    uint32_t peak = builder_metric(builder, METRIC_PEAK, PROFILE_UNIT_BYTES);
    uint32_t per_process = builder_metric(builder, PER_PROCESS_PREFIX "peak", PROFILE_UNIT_BYTES);
    uint32_t live = builder_metric(builder, METRIC_LIVE, PROFILE_UNIT_BYTES);
    builder->metrics.items[live].history = HISTORY_LEVEL;
    VEC_EACH (holding, massif->holdings) {
        if (holding->key.point == peak_point) {
            builder_add(builder, holding->key.row, peak, (uint64_t)holding->bytes);
            builder_add(builder, holding->key.row, per_process, (uint64_t)holding->bytes);
        }
        if (holding->key.point == last_point)
            builder_add(builder, holding->key.row, live, (uint64_t)holding->bytes);
    }
    note_peak(massif, &massif->snapshots.items[peak_point]);
    add_points(massif, peak_point);
    add_history(massif, live);
}

bool parse_massif(struct builder *builder, struct bytes content,
                  __attribute__((unused)) const struct import_options *options, struct error *error)
{
    struct massif massif = {
        .builder = builder, .lines = lines_begin(content), .thread = builder_sole_thread(builder)};
    bool ok = lines_end(&massif.lines, parse_text(&massif, error), error);
    if (ok)
        add_metrics(&massif);
    VEC_FREE(massif.snapshots);
    VEC_FREE(massif.holdings);
    VEC_FREE(massif.path);
    VEC_FREE(massif.locations);
    string_table_free(&massif.labels);
    return ok;
}
