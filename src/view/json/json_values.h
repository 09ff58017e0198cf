/* What the --json output of every command is built from. */
#pragma once

#include "query/aggregate/places.h"
#include "query/notes/notes.h"

#include <json-c/json.h>
#include <stdio.h>

json_object *json_new_object(void);
json_object *json_new_text(const char *text);

/* Returns `value`. NULL is JSON's null. */
json_object *json_put(json_object *object, const char *key, json_object *value);
json_object *json_append(json_object *array, json_object *value);
json_object *json_put_array(json_object *object, const char *key);

/* NULL or an empty text is null. */
void json_put_text(json_object *object, const char *key, const char *text);
void json_put_number(json_object *object, const char *key, uint64_t number);
void json_put_signed(json_object *object, const char *key, int64_t number);
void json_put_flag(json_object *object, const char *key, bool flag);
void json_put_fraction(json_object *object, const char *key, double number);
void json_put_seconds(json_object *object, const char *key, uint64_t ns);
/* What is not known is null. */
void json_put_number_if(json_object *object, const char *key, bool is_known, uint64_t number);
void json_put_fraction_if(json_object *object, const char *key, bool is_known, double number);

json_object *json_new_place(const struct place *place, int64_t value, int64_t self);
json_object *json_new_bare_place(const struct place *place); /* without a cost */
json_object *json_new_other(size_t count, int64_t value);    /* the places that were cut */

void json_put_unit(json_object *object, enum profile_unit unit);

/* Null for the whole run. */
void json_put_span(json_object *object, const char *key, const struct bounds *bounds);

void json_put_notes(json_object *object, const char *key, const struct notes *notes);

/* Adds the notes as "warnings", prints the document and frees it. */
void json_finish(FILE *stream, json_object *document, const struct notes *notes);

/* With the name, unit, totals and instants of a metric. */
json_object *json_new_document(const struct metric *metric);
