#include "view/json/json_values.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/common/labels.h"

json_object *json_new_object(void)
{
    return check_allocation(json_object_new_object());
}

json_object *json_new_text(const char *text)
{
    char *printable = text_printable(text, "\t\n");
    json_object *string = check_allocation(json_object_new_string(printable));
    free(printable);
    return string;
}

json_object *json_put(json_object *object, const char *key, json_object *value)
{
    json_object_object_add(object, key, value);
    return value;
}

json_object *json_append(json_object *array, json_object *value)
{
    json_object_array_add(array, value);
    return value;
}

json_object *json_put_array(json_object *object, const char *key)
{
    return json_put(object, key, check_allocation(json_object_new_array()));
}

void json_put_text(json_object *object, const char *key, const char *text)
{
    json_put(object, key, text && *text ? json_new_text(text) : NULL);
}

void json_put_number(json_object *object, const char *key, uint64_t number)
{
    json_put(object, key, check_allocation(json_object_new_uint64(number)));
}

void json_put_signed(json_object *object, const char *key, int64_t number)
{
    json_put(object, key, check_allocation(json_object_new_int64(number)));
}

void json_put_flag(json_object *object, const char *key, bool flag)
{
    json_put(object, key, check_allocation(json_object_new_boolean(flag)));
}

void json_put_fraction(json_object *object, const char *key, double number)
{
    char text[40];
    snprintf(text, sizeof text, "%.6f", number);
    json_put(object, key, check_allocation(json_object_new_double_s(number, text)));
}

void json_put_seconds(json_object *object, const char *key, uint64_t ns)
{
    json_put_fraction(object, key, (double)ns / 1e9);
}

void json_put_number_if(json_object *object, const char *key, bool is_known, uint64_t number)
{
    json_put(object, key, is_known ? check_allocation(json_object_new_uint64(number)) : NULL);
}

void json_put_fraction_if(json_object *object, const char *key, bool is_known, double number)
{
    if (is_known)
        json_put_fraction(object, key, number);
    else
        json_put(object, key, NULL);
}

static json_object *put_origin(json_object *object, const struct place *place)
{
    if (*place->file)
        json_put_text(object, "file", place->file);
    if (place->line)
        json_put_number(object, "line", place->line);
    if (*place->module)
        json_put_text(object, "module", place->module);
    if (place->process && place->alias)
        json_put_text(object, "label", place->alias);
    if (place->process && place->process->pid)
        json_put_number(object, "pid", place->process->pid);
    if (place->thread && place->thread->tid)
        json_put_number(object, "tid", place->thread->tid);
    return object;
}

json_object *json_new_place(const struct place *place, int64_t value, int64_t self)
{
    json_object *object = json_new_object();
    json_put(object, "name", json_new_text(place->name));
    json_put_number(object, "value", value);
    json_put_number(object, "self", self);
    return put_origin(object, place);
}

json_object *json_new_bare_place(const struct place *place)
{
    json_object *object = json_new_object();
    json_put(object, "name", json_new_text(place->name));
    return put_origin(object, place);
}

json_object *json_new_other(size_t count, int64_t value)
{
    struct figure label = label_other_places(count);
    json_object *object =
        json_new_place(&(struct place){.name = label.text, .file = "", .module = ""}, value, value);
    json_put_number(object, "other_places", count);
    return object;
}

void json_put_unit(json_object *object, enum profile_unit unit)
{
    json_put_text(object, "unit", unit_names[unit]);
}

void json_put_span(json_object *object, const char *key, const struct bounds *bounds)
{
    json_object *span = json_put(object, key, bounds->limited ? json_new_object() : NULL);
    if (!span)
        return;
    json_put_seconds(span, "from_seconds", bounds->from_ns);
    json_put_seconds(span, "to_seconds", bounds->to_ns);
    json_put_number(span, "from_traffic_bytes", bounds->from_bytes);
    json_put_number(span, "to_traffic_bytes", bounds->to_bytes);
}

void json_put_notes(json_object *object, const char *key, const struct notes *notes)
{
    json_object *texts = json_put_array(object, key);
    VEC_EACH (note, *notes)
        json_append(texts, json_new_text(note->text));
}

void json_finish(FILE *stream, json_object *document, const struct notes *notes)
{
    json_put_notes(document, "warnings", notes);
    int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    fputs(check_allocation((char *)json_object_to_json_string_ext(document, flags)), stream);
    fputc('\n', stream);
    json_object_put(document);
}

json_object *json_new_document(const struct metric *metric)
{
    json_object *document = json_new_object();
    json_put_text(document, "metric", metric->name);
    json_put_unit(document, metric->unit);
    json_put_number(document, "total", metric->total);
    json_put_number(document, "unfiltered_total", metric->whole);
    json_put_flag(document, "estimated", metric->is_estimated);
    json_put_number(document, "margin", metric->margin);
    if (metric->instant.time_ns != TIME_UNKNOWN) {
        json_put_seconds(document, "instant_seconds", metric->instant.time_ns);
        json_put_flag(document, "instant_exact", !metric->instant.highest_stored);
    }
    if (metric->most_peak) {
        json_object *bounds = json_put(document, "own_peak", json_new_object());
        json_put_number(bounds, "min", metric->least_peak);
        json_put_number(bounds, "max", metric->most_peak);
    }
    json_put_span(document, "span", &metric->bounds);
    return document;
}
