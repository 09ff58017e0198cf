#include "query/totals/growth.h"
#include "base/numbering.h"

#include <string.h>

static const struct place no_caller = {.name = "[no caller]", .file = "", .module = ""};

static place_key add_text(place_key key, const char *text)
{
    do
        key = hash_mix(key ^ (unsigned char)*text) + 1;
    while (*text++);
    return key;
}

/* Only what defines the place: the rest may differ within it. */
static place_key key_of(const struct place *place, enum grouping by)
{
    if (place->process) {
        place_key key = map_pair(place->process->pid, place->thread ? place->thread->tid : 0);
        return place->thread ? key : add_text(key, place->name);
    }
    place_key key = add_text(place->line, place->name);
    if (by == BY_LINE)
        key = add_text(key, place->file);
    return by == BY_FILE && *place->file ? key : add_text(key, place->module);
}

/* The places of one profile and one grouping, with their keys. */
struct keyed_places {
    struct places places;
    VEC(place_key) keys;
};

static place_key key_of_number(struct keyed_places *keyed, uint32_t number)
{
    if (number == keyed->keys.count)
        VEC_PUSH(keyed->keys, key_of(&keyed->places.all.items[number], keyed->places.by));
    return keyed->keys.items[number];
}

/* A row on its way from the leaf to the root. */
struct climb {
    const struct query *query;
    struct keyed_places *calls;
    struct call next; /* its stack is 0 past the root */
    const struct place *place;
    place_key key;
};

static void step(struct climb *climb)
{
    struct places *places = &climb->calls->places;
    if (!climb->next.stack) {
        climb->place = &no_caller;
        climb->key = 0;
        return;
    }
    uint32_t number = places_of_call(places, climb->next), caller;
    climb->key = key_of_number(climb->calls, number);
    do {
        climb->next = shown_caller(climb->query, climb->next);
        caller = climb->next.stack ? places_of_call(places, climb->next) : number;
        key_of_number(climb->calls, caller);
    } while (climb->next.stack && caller == number);
    climb->place = &places->all.items[number];
}

struct builder {
    struct growth growth;
    struct growth_options options;
    struct map rows_by_key;
};

static void add_value(struct builder *builder, const struct climb *climb, int64_t value,
                      bool is_now)
{
    struct growth *growth = &builder->growth;
    uint32_t number = number_key(&builder->rows_by_key, climb->key);
    if (number == growth->rows.count)
        VEC_PUSH(growth->rows, (struct growth_row){.place = *climb->place, .key = climb->key});
    struct growth_row *row = &growth->rows.items[number];
    row->has_callers |= climb->next.stack != 0;
    if (strcmp(row->place.file, climb->place->file) != 0)
        row->place.file = "";
    row->value += is_now ? value : 0;
    row->growth += is_now ? value : -value;
    growth->value += is_now ? value : 0;
    growth->growth += is_now ? value : -value;
}

static void keyed_places_free(struct keyed_places *keyed)
{
    places_free(&keyed->places);
    VEC_FREE(keyed->keys);
}

static void add_query(struct builder *builder, const struct query *query, bool is_now)
{
    const struct growth_options *options = &builder->options;
    bool follows_stacks = grouping_follows_stacks(options->by);
    struct keyed_places tasks = {.places = {.profile = query->profile, .by = options->by}};
    struct keyed_places calls = {
        .places = {.profile = query->profile, .by = follows_stacks ? options->by : BY_FUNCTION}};
    for (size_t row = 0; row < query->profile->rows.count; row++) {
        if (!query->metric.values[row])
            continue;
        struct climb climb = {.query = query, .calls = &calls, .next = row_site(query, row)};
        if (follows_stacks && climb.next.stack) {
            step(&climb);
        } else {
            uint32_t number = places_of_row(&tasks.places, query, row);
            climb.key = key_of_number(&tasks, number);
            climb.place = &tasks.places.all.items[number];
        }
        size_t depth = 0;
        for (; depth < options->depth && climb.key == options->trail[depth]; depth++)
            step(&climb);
        if (depth == options->depth)
            add_value(builder, &climb, query->metric.values[row], is_now);
    }
    keyed_places_free(&calls);
    keyed_places_free(&tasks);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct growth_row *a = left, *b = right;
    enum growth_order order = *(const enum growth_order *)context;
    if (order == GROWTH_BY_GROWTH && a->growth != b->growth)
        return a->growth > b->growth ? -1 : 1;
    bool by_name = order == GROWTH_BY_NAME;
    return compare_costs(by_name ? 0 : a->value, &a->place, by_name ? 0 : b->value, &b->place);
}

struct growth growth_build(const struct query *now, const struct query *before,
                           struct growth_options options)
{
    bool is_under_task = options.depth && !grouping_follows_stacks(options.by);
    struct builder builder = {.growth = {.by = is_under_task ? BY_FUNCTION : options.by},
                              .options = options};
    add_query(&builder, now, true);
    if (before)
        add_query(&builder, before, false);
    map_free(&builder.rows_by_key);
    if (builder.growth.rows.count)
        qsort_r(builder.growth.rows.items, builder.growth.rows.count, sizeof(struct growth_row),
                compare_rows, &options.order);
    return builder.growth;
}

void growth_free(struct growth *growth)
{
    VEC_FREE(growth->rows);
}
