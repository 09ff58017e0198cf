#include "view/json/json.h"

#include <string.h>

json_object *json_put_change(json_object *object, struct change change)
{
    json_put_signed(object, "old", change.old);
    json_put_signed(object, "new", change.new);
    json_put_signed(object, "change", change_amount(change));
    json_put_signed(object, "noise", change.noise);
    json_put_flag(object, "within_noise", change_is_noise(change));
    return object;
}

static json_object *new_row(const struct diff_row *row)
{
    json_object *object = json_new_bare_place(&row->place);
    json_put_change(object, row->value);
    json_put_change(json_put(object, "self", json_new_object()), row->self);
    const struct place *old = &row->old_place;
    if (old->name && strcmp(old->name, row->place.name) != 0)
        json_put_text(object, "old_name", old->name);
    if (old->name && old->line != row->place.line)
        json_put_number(object, "old_line", old->line);
    return object;
}

json_object *json_new_diff(const struct diff *diff)
{
    json_object *document = json_new_object();
    json_put_text(document, "metric", diff->metric);
    json_put_unit(document, diff->unit);
    json_put_change(json_put(document, "total", json_new_object()), diff->total);
    json_put_span(document, "old_span", &diff->bounds[SIDE_OLD]);
    json_put_span(document, "new_span", &diff->bounds[SIDE_NEW]);
    json_put_text(document, "by", grouping_names[diff->options.by]);
    json_put_flag(document, "cumulative", diff->options.cumulative);
    json_object *rows = json_put_array(document, "rows");
    VEC_EACH (row, diff->rows)
        json_append(rows, new_row(row));
    json_object *other = json_put(document, "other", json_new_object());
    json_put_number(other, "places", diff->other_count);
    json_put_change(other, diff->other_self);
    json_object *unchanged = json_put(document, "unchanged", json_new_object());
    json_put_number(unchanged, "places", diff->unchanged_count);
    json_put_signed(unchanged, "value", diff->unchanged_self);
    return document;
}

void json_print_diff(FILE *stream, const struct diff *diff, const struct holder_tree *holders)
{
    json_object *document = json_new_diff(diff);
    json_put(document, "holders", holders ? json_new_holders(holders) : NULL);
    json_finish(stream, document, &diff->notes);
}
