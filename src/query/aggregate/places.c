#include "query/aggregate/places.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"
#include "base/text.h"
#include "profile/aliases/aliases.h"

#include <string.h>

const char *const grouping_names[] = {
    [BY_FUNCTION] = "function", [BY_LINE] = "line",     [BY_FILE] = "file",
    [BY_MODULE] = "module",     [BY_THREAD] = "thread", [BY_PROCESS] = "process",
    [BY_NAME] = NULL,
};

static const struct place nowhere = {.name = NAME_OF_NO_STACK, .file = "", .module = ""};

static uint32_t number_place(struct places *places, uint64_t key, struct place place)
{
    uint32_t number = number_key(&places->numbers, key);
    if (number == places->all.count)
        VEC_PUSH(places->all, place);
    struct place *known = &places->all.items[number];
    if (known->file != place.file)
        known->file = "";
    if (known->module != place.module)
        known->module = "";
    if (known->alias != place.alias)
        known->alias = NULL;
    return number;
}

static uint32_t number_call(struct places *places, struct call call)
{
    const struct profile *profile = places->profile;
    const struct profile_frame *frame = &profile->frames.items[call.frame];
    uint32_t module_index = stack_location(profile, call.stack)->module;
    string_id module = module_index == PROFILE_NONE ? 0 : profile->modules.items[module_index].path;
    string_id name = profile->functions.items[frame->function].name;
    struct place place = {
        .name = name ? profile_text(profile, name) : "[unknown]",
        .file = profile_text(profile, frame->file),
        .module = profile_text(profile, module),
    };
    if (module && profile->modules.items[module_index].alias)
        place.alias = profile_text(profile, profile->modules.items[module_index].alias);

    switch (places->by) {
    case BY_LINE:
        place.line = frame->line;
        return number_place(places,
                            map_pair(number_pair(&places->parts, name, module),
                                     number_pair(&places->parts, frame->file, frame->line)),
                            place);
    case BY_FILE:
        place.name = frame->file ? place.file : "[unknown file]";
        return number_place(places, map_pair(frame->file, frame->file ? 0 : module), place);
    case BY_MODULE:
        if (!module && *place.name == '[') /* a label says more than that it has no module */
            return number_place(places, name, place);
        place.name = module ? place.module : "[unknown module]";
        place.file = "";
        return number_place(places, module, place);
    case BY_NAME:
        return number_place(places, name, place);
    default:
        return number_place(places, map_pair(name, module), place);
    }
}

/* Many stacks share each frame. Locations may share one too, and differ in their module. */
struct place_memo {
    uint32_t location_plus_1, place;
};

uint32_t places_of_call(struct places *places, struct call call)
{
    if (!call.stack)
        return number_place(places, UINT64_MAX, nowhere);
    if (!places->memos)
        places->memos = xcalloc(places->profile->frames.count, sizeof *places->memos);
    struct place_memo *memo = &places->memos[call.frame];
    uint32_t location = places->profile->stacks.items[call.stack].location;
    if (memo->location_plus_1 != location + 1)
        *memo = (struct place_memo){location + 1, number_call(places, call)};
    return memo->place;
}

uint32_t places_of_row(struct places *places, const struct query *query, size_t row)
{
    if (grouping_follows_stacks(places->by))
        return places_of_call(places, row_site(query, row));
    const struct profile *profile = places->profile;
    uint32_t thread = profile->rows.items[row].thread, process = row_process(profile, row);
    struct place place = nowhere;
    place.process = &profile->processes.items[process];
    place.thread = places->by == BY_THREAD ? &profile->threads.items[thread] : NULL;
    bool named_thread = place.thread && place.thread->name;
    place.name = profile_text(profile, named_thread ? place.thread->name : place.process->name);
    /* A thread that has not named itself has the first 15 bytes of its program's name. */
    const char *name = profile_text(profile, place.process->name),
               *label = process_label(profile, place.process);
    if (label != name && strncmp(place.name, name, 15) == 0)
        place.alias = label;
    return number_place(places, place.thread ? thread : process, place);
}

void places_free(struct places *places)
{
    VEC_FREE(places->all);
    free(places->memos);
    map_free(&places->numbers);
    map_free(&places->parts);
}

static const char *offset_after(const char *name, const char *module)
{
    bool is_address =
        *module && text_starts_with(name, module) && text_starts_with(name + strlen(module), "+0x");
    return is_address ? name + strlen(module) : NULL;
}

const char *place_offset(const struct place *place)
{
    const char *offset = offset_after(place->name, basename(place->module));
    return offset || !place->alias ? offset : offset_after(place->name, place->alias);
}

int compare_costs(int64_t a_value, const struct place *a, int64_t b_value, const struct place *b)
{
    int order = ORDER(b_value, a_value);
    order = order ? order : strcmp(a->name, b->name);
    order = order ? order : strcmp(a->file, b->file);
    order = order ? order : ORDER(a->line, b->line);
    order = order ? order : strcmp(a->module, b->module);
    order = order ? order : ORDER((uintptr_t)a->process, (uintptr_t)b->process);
    return order ? order : ORDER((uintptr_t)a->thread, (uintptr_t)b->thread);
}

struct ranking {
    const struct place *places;
    const int64_t *values;
};

static int compare_ranks(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return compare_costs(ranking->values[a], &ranking->places[a], ranking->values[b],
                         &ranking->places[b]);
}

uint32_t *places_rank(const struct places *places, const int64_t *values, size_t *count)
{
    uint32_t *order = xcalloc(places->all.count, sizeof *order);
    *count = 0;
    for (uint32_t place = 0; place < places->all.count; place++)
        if (values[place])
            order[(*count)++] = place;
    qsort_r(order, *count, sizeof *order, compare_ranks,
            &(struct ranking){places->all.items, values});
    return order;
}
