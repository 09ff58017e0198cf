#include "query/diff/matching.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"
#include "base/text.h"

#include <string.h>

#define SEVERAL_MODULES UINT64_MAX

/* One of a side's places by line. Its numbers become ones that both sides share. */
struct line {
    enum side side;
    struct call call;
    double weight;
    uint32_t name, file, module;
    uint32_t function; /* its name, with its module where that is needed */
    uint32_t number;   /* as in the new build; or the old one's, if `gone` */
    bool gone, folded;
};

struct matcher {
    const struct query *queries;
    struct matching *matching;
    struct stable_names names;
    VEC(struct line) lines;   /* the old side's, then the new side's, each in the order of places */
    struct map builds[SIDES]; /* by module: the id of its build in `names` */
    struct map parts, keys;
};

/* By location, the cost of the stacks through it, and one such stack. */
static double *weigh_locations(const struct query *query, uint32_t *stacks)
{
    const struct profile *profile = query->profile;
    double *by_stack = xcalloc(profile->stacks.count, sizeof *by_stack);
    double *weights = xcalloc(profile->locations.count, sizeof *weights);
    for (size_t row = 0; row < profile->rows.count; row++)
        by_stack[profile->rows.items[row].stack] += (double)query->metric.values[row];
    for (size_t i = profile->stacks.count; i-- > 1;) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        by_stack[stack->parent] += by_stack[i];
        weights[stack->location] += by_stack[i];
        stacks[stack->location] = (uint32_t)i;
    }
    free(by_stack);
    return weights;
}

static void collect_lines(struct matcher *matcher, enum side side)
{
    const struct profile *profile = matcher->queries[side].profile;
    struct places *places = &matcher->matching->places[side];
    size_t first = matcher->lines.count;
    places_of_call(places, (struct call){0});
    VEC_PUSH(matcher->lines, (struct line){.side = side});
    uint32_t *stacks = xcalloc(profile->locations.count, sizeof *stacks);
    double *weights = weigh_locations(&matcher->queries[side], stacks);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        for (uint32_t frame = 0; stacks[i] && frame < location->frame_count; frame++) {
            struct call call = {stacks[i], location->first_frame + frame};
            size_t index = first + places_of_call(places, call);
            if (index == matcher->lines.count)
                VEC_PUSH(matcher->lines, (struct line){.side = side, .call = call});
            matcher->lines.items[index].weight += weights[i];
        }
    }
    free(weights);
    free(stacks);
}

static size_t place_number(const struct matcher *matcher, const struct line *line)
{
    size_t index = (size_t)(line - matcher->lines.items);
    return line->side == SIDE_OLD ? index : index - matcher->matching->places[SIDE_OLD].all.count;
}

static const struct place *place_of(const struct matcher *matcher, const struct line *line)
{
    return &matcher->matching->places[line->side].all.items[place_number(matcher, line)];
}

static void note_build(struct matcher *matcher, const struct line *line)
{
    const struct profile *profile = matcher->queries[line->side].profile;
    uint32_t module =
        line->module ? stack_location(profile, line->call.stack)->module : PROFILE_NONE;
    if (module == PROFILE_NONE || !profile->modules.items[module].build_id ||
        map_get(&matcher->builds[line->side], line->module))
        return;
    const char *build = profile_text(profile, profile->modules.items[module].build_id);
    map_put(&matcher->builds[line->side], line->module,
            string_table_add(&matcher->names.texts, build));
}

/* Where a profile names no build, neither this nor is_same_build holds. */
static bool is_rebuilt(const struct matcher *matcher, uint32_t module)
{
    uint64_t old = map_get(&matcher->builds[SIDE_OLD], module);
    uint64_t new = map_get(&matcher->builds[SIDE_NEW], module);
    return old && new &&old != new;
}

static bool is_same_build(const struct matcher *matcher, uint32_t module)
{
    uint64_t old = map_get(&matcher->builds[SIDE_OLD], module);
    return old && old == map_get(&matcher->builds[SIDE_NEW], module);
}

/* Whether a module is the program of the first process. The kernel cuts its name at 15 bytes. */
static bool is_first_program(const struct profile *profile, const char *module)
{
    return profile->processes.count &&
           strncmp(basename(module), profile_text(profile, profile->processes.items[0].name), 15) ==
               0;
}

static void pair_files_and_modules(struct matcher *matcher)
{
    struct path_pairing files = {0}, modules = {0};
    VEC_EACH (line, matcher->lines) {
        const struct place *place = place_of(matcher, line);
        const char *offset = place_offset(place);
        line->name = stable_name(&matcher->names, offset ? offset : place->name);
        line->file = path_pairing_add(&files, line->side, place->file, line->name);
        /* Stripped programs have no functions to match by, so the two main programs match each
         * other. */
        bool is_program = is_first_program(matcher->queries[line->side].profile, place->module);
        uint32_t content = !offset ? line->name : is_program ? UINT32_MAX : 0;
        line->module = path_pairing_add(&modules, line->side, place->module, content);
    }
    path_pairing_solve(&files);
    path_pairing_solve(&modules);
    VEC_EACH (line, matcher->lines) {
        line->file = files.keys[line->side][line->file];
        line->module = modules.keys[line->side][line->module];
        note_build(matcher, line);
    }
    path_pairing_free(&modules);
    path_pairing_free(&files);
}

/* A name that each side has in one module is one function, even if it has moved to a library. */
static void pair_functions(struct matcher *matcher)
{
    struct map homes[SIDES] = {0};
    VEC_EACH (line, matcher->lines) {
        bool is_address = place_offset(place_of(matcher, line));
        line->folded = is_address && is_rebuilt(matcher, line->module);
        if (line->folded)
            line->name = string_table_add(&matcher->names.texts, MATCHING_NAMELESS);
        uint64_t home = map_get(&homes[line->side], line->name), own = line->module + 1;
        map_put(&homes[line->side], line->name,
                is_address || (home && home != own) ? SEVERAL_MODULES : own);
    }
    VEC_EACH (line, matcher->lines) {
        bool needs_module = map_get(&homes[SIDE_OLD], line->name) == SEVERAL_MODULES ||
                            map_get(&homes[SIDE_NEW], line->name) == SEVERAL_MODULES;
        line->function = number_pair(&matcher->parts, line->name, needs_module ? line->module : 0);
        line->number = place_of(matcher, line)->line;
    }
    EACH_SIDE (side)
        map_free(&homes[side]);
}

static uint64_t group_of(const struct line *line)
{
    return map_pair(line->function, line->file);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;
    int order = ORDER(group_of(a), group_of(b));
    return order ? order : ORDER(a->number, b->number);
}

/* Renumbers the old lines of one function and file. They are in order. */
static void align_group(struct line **group, size_t count)
{
    VEC(struct weighed_line) lists[SIDES] = {0};
    for (size_t i = 0; i < count; i++) {
        __auto_type list = &lists[group[i]->side];
        if (!list->count || list->items[list->count - 1].number != group[i]->number)
            VEC_PUSH(*list, (struct weighed_line){.number = group[i]->number});
        list->items[list->count - 1].weight += group[i]->weight;
    }
    align_lines(lists[SIDE_OLD].items, lists[SIDE_OLD].count, lists[SIDE_NEW].items,
                lists[SIDE_NEW].count);
    size_t next = 0;
    VEC_EACH (old, lists[SIDE_OLD]) {
        for (; next < count && group[next]->number <= old->number; next++) {
            if (group[next]->side == SIDE_OLD) {
                group[next]->gone = !old->partner;
                group[next]->number = old->partner ? old->partner : old->number;
            }
        }
    }
    EACH_SIDE (side)
        VEC_FREE(lists[side]);
}

static void pair_lines(struct matcher *matcher)
{
    struct line **order = (struct line **)xcalloc(matcher->lines.count, sizeof(void *));
    size_t count = 0;
    VEC_EACH (line, matcher->lines)
        if (line->number && !is_same_build(matcher, line->module))
            order[count++] = line;
    qsort((void *)order, count, sizeof(void *), compare_lines);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && group_of(order[end]) == group_of(order[start]))
            end++;
        align_group(order + start, end - start);
    }
    free((void *)order);
}

static uint64_t key_of_line(struct matcher *matcher, const struct line *line, enum grouping by)
{
    switch (by) {
    case BY_LINE:
        return map_pair(number_pair(&matcher->parts, line->function, line->file) * 2 + line->gone,
                        line->number);
    case BY_FILE:
        return line->call.stack ? map_pair(line->file, line->file ? 0 : line->module) : UINT64_MAX;
    case BY_MODULE:
        return map_pair(line->module,
                        !line->module && *place_of(matcher, line)->name == '[' ? line->name : 0);
    case BY_NAME:
        return line->name;
    default:
        return line->function;
    }
}

static uint32_t add_match(struct matcher *matcher, uint64_t key, enum side side, struct place place)
{
    uint32_t number = number_key(&matcher->keys, key);
    if (number == matcher->matching->all.count)
        VEC_PUSH(matcher->matching->all, (struct match){0});
    struct place *known = &matcher->matching->all.items[number].sides[side];
    if (!known->name || strlen(place.name) < strlen(known->name))
        *known = place;
    return number;
}

static void match_code(struct matcher *matcher, enum grouping by)
{
    struct matching *matching = matcher->matching;
    struct places shown[SIDES];
    EACH_SIDE (side) {
        const struct profile *profile = matcher->queries[side].profile;
        matching->places[side] = (struct places){.profile = profile, .by = BY_LINE};
        shown[side] = (struct places){.profile = profile, .by = by};
        collect_lines(matcher, side);
        matching->match_of_place[side] =
            xcalloc(matching->places[side].all.count, sizeof(uint32_t));
    }
    pair_files_and_modules(matcher);
    pair_functions(matcher);
    if (by == BY_LINE)
        pair_lines(matcher);
    VEC_EACH (line, matcher->lines) {
        uint32_t number = places_of_call(&shown[line->side], line->call);
        struct place place = shown[line->side].all.items[number];
        if (line->folded && by != BY_FILE && by != BY_MODULE)
            place.name = MATCHING_NAMELESS;
        matching->match_of_place[line->side][place_number(matcher, line)] =
            add_match(matcher, key_of_line(matcher, line, by), line->side, place);
    }
    EACH_SIDE (side)
        places_free(&shown[side]);
}

static bool has_process(const struct profile *profile, const char *name)
{
    VEC_EACH (process, profile->processes)
        if (strcmp(profile_text(profile, process->name), name) == 0)
            return true;
    return false;
}

/* The name of a side's first program, unless the other side runs that too. */
static const char *find_renamed_program(const struct query queries[SIDES], enum side side)
{
    const struct profile *profile = queries[side].profile;
    const char *name =
        profile->processes.count ? profile_text(profile, profile->processes.items[0].name) : "";
    return has_process(queries[!side].profile, name) ? NULL : name;
}

/* Ids mean nothing from one run to the next, so tasks of one name are added up. */
static void match_tasks(struct matcher *matcher, enum side side, enum grouping by)
{
    const struct query *queries = matcher->queries;
    struct places *places = &matcher->matching->places[side];
    *places = (struct places){.profile = queries[side].profile, .by = by};
    for (size_t row = 0; row < places->profile->rows.count; row++)
        places_of_row(places, &queries[side], row);
    bool by_id = is_one_run(queries[SIDE_OLD].profile, queries[SIDE_NEW].profile);
    const char *renamed =
        find_renamed_program(queries, !side) ? find_renamed_program(queries, side) : NULL;
    uint32_t *matches = xcalloc(places->all.count, sizeof *matches);
    for (size_t i = 0; i < places->all.count; i++) {
        struct place place = places->all.items[i];
        uint32_t id = !by_id ? 0 : place.thread ? place.thread->tid : place.process->pid;
        bool is_renamed = renamed && strcmp(place.name, renamed) == 0;
        string_id name = is_renamed ? 0 : string_table_add(&matcher->names.texts, place.name);
        if (!by_id)
            place = (struct place){.name = place.name, .file = "", .module = ""};
        matches[i] = add_match(matcher, map_pair(name, id), side, place);
    }
    matcher->matching->match_of_place[side] = matches;
}

struct matching matching_build(const struct query queries[SIDES], enum grouping by)
{
    struct matching matching = {0};
    struct matcher matcher = {.queries = queries, .matching = &matching};
    stable_names_init(&matcher.names);
    if (grouping_follows_stacks(by))
        match_code(&matcher, by);
    else
        EACH_SIDE (side)
            match_tasks(&matcher, side, by);
    stable_names_free(&matcher.names);
    VEC_FREE(matcher.lines);
    EACH_SIDE (side)
        map_free(&matcher.builds[side]);
    map_free(&matcher.parts);
    map_free(&matcher.keys);
    return matching;
}

void matching_free(struct matching *matching)
{
    VEC_FREE(matching->all);
    EACH_SIDE (side) {
        places_free(&matching->places[side]);
        free(matching->match_of_place[side]);
    }
}
