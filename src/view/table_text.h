/* Tables of places, for the terminal. */
#pragma once

#include "query/table.h"
#include "view/terminal.h"

/* The columns of a value and its share. */
struct cost_columns {
    enum profile_unit unit;
    int64_t total;
    int value_width;
    int64_t wider_total; /* if not 0, the share of it follows that of the total */
};

struct cost_columns cost_columns_for(enum profile_unit unit, int64_t total);

/* These return the columns taken. */
size_t print_cost(const struct terminal *terminal, const struct cost_columns *columns,
                  enum style style, int64_t value);
size_t print_cost_title(const struct terminal *terminal, const struct cost_columns *columns,
                        const char *title);

/* A place's name and source, after `used` columns. Returns the columns used in all. */
size_t print_place(const struct terminal *terminal, size_t used, const struct place *place,
                   enum grouping by);

/* Rows with sources in a column, under titles. */
void print_table(const struct terminal *terminal, const struct table *table);

/* Rows with as many of their callers as fit on the line. */
void print_table_with_callers(const struct terminal *terminal, const struct table *table,
                              int value_width);
