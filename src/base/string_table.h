/* Interned strings: equal texts get equal ids. A zeroed table is ready for use. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <stdint.h>

typedef uint32_t string_id; /* 0 is the empty string */

struct string_table {
    VEC(char *) texts; /* by id; a text stays where it is until the table is freed */
    struct map ids_by_hash;
};

string_id string_table_add(struct string_table *table, const char *text);

/* 0 if it is not there. */
string_id string_table_find(const struct string_table *table, const char *text);

static inline const char *string_table_get(const struct string_table *table, string_id id)
{
    return id ? table->texts.items[id] : "";
}

void string_table_free(struct string_table *table);
