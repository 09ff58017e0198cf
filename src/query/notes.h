/* Whatever makes a query's figures less than exact, in sentences that say what to do. */
#pragma once

#include "query/query.h"

struct notes {
    VEC(char *) texts;
    size_t on_symbols; /* the number, from 1, of the text about code without symbols */
};

struct notes notes_collect(const struct query *query);

/* Adds only those about the query's metric, to the notes of another. */
void notes_add_for_metric(struct notes *notes, const struct query *query);

void notes_free(struct notes *notes);
