#include "view/html/run_data.h"

#include "base/memory.h"
#include "view/common/labels.h"

#include <string.h>

static const struct place other = {.name = CATALOGUE_OTHER, .file = "", .module = ""};

static void collect_lines(struct catalogue_side *side, const struct profile *profile)
{
    VEC(struct call) calls = {0};
    side->lines = (struct places){.profile = profile, .by = BY_LINE};
    places_of_call(&side->lines, (struct call){0});
    VEC_PUSH(calls, (struct call){0});
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct profile_location *location = stack_location(profile, stack);
        for (uint32_t i = 0; i < location->frame_count; i++) {
            struct call call = {stack, location->first_frame + i};
            if (places_of_call(&side->lines, call) == calls.count)
                VEC_PUSH(calls, call);
        }
    }
    side->calls = calls.items;
}

/* Gives each line or thread its number in `places`, or with `matches` the match of that. A thread
 * that has no row has no place. */
static void number_side(struct catalogue_side *side, enum grouping by, const struct query *query,
                        struct places *places, const uint32_t *matches)
{
    const struct profile *profile = query->profile;
    bool of_lines = grouping_follows_stacks(by);
    number_list *numbers = &side->places[by];
    while (numbers->count < (of_lines ? side->lines.all.count : profile->threads.count))
        VEC_PUSH(*numbers, -1);
    for (size_t i = 0; i < (of_lines ? numbers->count : profile->rows.count); i++) {
        uint32_t place =
            of_lines ? places_of_call(places, side->calls[i]) : places_of_row(places, query, i);
        numbers->items[of_lines ? i : profile->rows.items[i].thread] =
            matches ? matches[place] : place;
    }
}

static void add_own_places(struct catalogue *catalogue, enum grouping by, const struct query *query)
{
    struct places places = {.profile = query->profile, .by = by};
    number_side(&catalogue->sides[0], by, query, &places, NULL);
    VEC_EACH (place, places.all)
        VEC_PUSH(catalogue->places[by], *place);
    places_free(&places);
}

static void add_matches(struct catalogue *catalogue, enum grouping by,
                        const struct query queries[SIDES])
{
    struct matching matching = matching_build(queries, by);
    EACH_SIDE (side)
        number_side(&catalogue->sides[side], by, &queries[side], &matching.places[side],
                    matching.match_of_place[side]);
    VEC_EACH (match, matching.all)
        VEC_PUSH(catalogue->places[by],
                 match->sides[match->sides[SIDE_NEW].name ? SIDE_NEW : SIDE_OLD]);
    matching_free(&matching);
}

struct catalogue catalogue_build(const struct query *queries, size_t count)
{
    struct catalogue catalogue = {0};
    for (size_t side = 0; side < count; side++)
        collect_lines(&catalogue.sides[side], queries[side].profile);
    for (enum grouping by = 0; by < BY_NAME; by++) {
        (count == SIDES ? add_matches : add_own_places)(&catalogue, by, queries);
        if (!grouping_follows_stacks(by))
            continue;
        size_t number = VEC_PUSH(catalogue.places[by], other);
        for (size_t side = 0; side < count; side++)
            VEC_PUSH(catalogue.sides[side].places[by], (int64_t)number);
    }
    return catalogue;
}

void catalogue_free(struct catalogue *catalogue)
{
    for (enum grouping by = 0; by < BY_NAME; by++) {
        VEC_FREE(catalogue->places[by]);
        EACH_SIDE (side)
            VEC_FREE(catalogue->sides[side].places[by]);
    }
    EACH_SIDE (side) {
        places_free(&catalogue->sides[side].lines);
        free(catalogue->sides[side].calls);
    }
}

static string_id add_owned(struct string_table *texts, char *text)
{
    string_id id = string_table_add(texts, text);
    free(text);
    return id;
}

static void pack_places(struct packer *packer, json_object *object, struct string_table *texts,
                        const struct catalogue *catalogue, enum grouping by)
{
    number_list names = {0}, briefs = {0}, tails = {0};
    bool is_function = by == BY_FUNCTION || by == BY_LINE;
    VEC_EACH (place, catalogue->places[by]) {
        char *brief = is_function ? strip_template_arguments(place->name)
                                  : xstrdup(place->alias && by != BY_FILE ? place->alias
                                                                          : basename(place->name));
        VEC_PUSH(names, string_table_add(texts, place->name));
        VEC_PUSH(briefs, string_table_add(texts, brief));
        VEC_PUSH(tails, string_table_add(texts, is_function ? function_last_part(brief) : brief));
        free(brief);
    }
    pack_list(packer, object, "name", &names);
    pack_list(packer, object, "brief", &briefs);
    pack_list(packer, object, "tail", &tails);
#define PACK_MEMBER(key, expression) \
    PACK_EACH(packer, object, key, place, catalogue->places[by], expression)
    PACK_MEMBER("file", string_table_add(texts, place->file));
    PACK_MEMBER("line", place->line);
    PACK_MEMBER("module", string_table_add(texts, place->module));
    PACK_MEMBER("source", add_owned(texts, label_source(place, by)));
}

void pack_catalogue(struct packer *packer, json_object *document, const struct catalogue *catalogue)
{
    struct string_table texts = {0};
    json_object *places = json_put(document, "places", json_new_object());
    for (enum grouping by = 0; by < BY_NAME; by++)
        pack_places(packer, json_put(places, grouping_names[by], json_new_object()), &texts,
                    catalogue, by);
    json_object *array = json_put_array(document, "texts");
    for (string_id id = 0; !id || id < texts.texts.count; id++)
        json_append(array, json_new_text(string_table_get(&texts, id)));
    string_table_free(&texts);
}
