/* The words that views share: for numbers, for names, and for what a query asked. */
#pragma once

#include "profile/profile.h"
#include "query/aggregate/places.h"
#include "query/notes/notes.h"
#include "view/common/terminal.h"

#include <stdbool.h>
#include <stddef.h>

/* Numbers as people read them. */

/* Returned by value, so `figure_bytes(n).text` lasts to the end of its statement. */
struct figure {
    char text[40];
};

struct figure figure_count(uint64_t count); /* 2,133,657 */
struct figure figure_bytes(uint64_t bytes); /* 512 B, 10.5 MiB, 167 KiB */
struct figure figure_duration(uint64_t ns); /* 250 ns, 12.5 ms, 2.41 s */
struct figure figure_percent(int64_t part, int64_t total);
struct figure figure_error(double share); /* ±0.4%, ±12% */
struct figure figure_value(int64_t value, enum profile_unit unit);

/* Makes names fit a number of columns. Results are printable, and the caller frees them. */

/* Gives up template arguments from the inside out, then scopes from the left, then the end. */
char *shorten_function(const char *name, size_t width);

/* Gives up folders from the left. */
char *shorten_path(const char *path, size_t width);

/* Gives up the end. */
char *shorten_text(const char *text, size_t width);

/* Its callers are the runtime's. Rust's is named after its crate. */
bool is_main(const char *name);

/* Points into the name, after its scopes. */
const char *function_last_part(const char *name);

/* "std::vector::clear" for "std::vector<int>::clear". Other bytes stay as they are. */
char *strip_template_arguments(const char *name);

#define LABEL_FEW_SAMPLES "estimated from few samples"

/* "At the peak" for "peak"; a metric that is not known here keeps its name. */
const char *label_metric(const char *name);

/* The same, with when a level is taken: "Live at the end". The caller frees it. */
char *label_metric_in(const struct query *query, const char *name);

/* As in "near the highest RSS". */
const char *label_page_moment(const struct profile *profile, const struct profile_account *account);

/* On the query's axis: a time, or bytes allocated and freed. */
struct figure label_position(const struct query *query, uint64_t position);
struct figure label_point(const struct query *query, uint32_t point);

struct figure label_other_places(size_t count);

/* What tells a place from others of its name, such as "frags.c:81". The caller frees it. */
char *label_source(const struct place *place, enum grouping by);
/* For a sentence: "parse (frags.c:81)". The caller frees it. */
char *label_place(const struct place *place, size_t name_width);

/* Lines that give the instants used and repeat the filters, if the query has any. */
void print_filters(const struct terminal *terminal, const struct query *query);
void print_filters_of_pair(const struct terminal *terminal, const struct query *old,
                           const struct query *new);

/* The line of filters alone. Unless NULL, `share` says what they let through. */
void print_selection(const struct terminal *terminal, const struct query *query, const char *share);

/* The lines above a table or a tree: the metric, its total and the filters. */
void print_heading(const struct terminal *terminal, const struct query *query, const char *layout);

void print_notes(const struct terminal *terminal, const struct notes *notes);
