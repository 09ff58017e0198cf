/* Whatever makes a query's figures less than exact, in sentences that say what to do. */
#pragma once

#include "query/query.h"

struct notes {
    VEC(char *) texts;
};

struct notes notes_collect(const struct query *query);
void notes_free(struct notes *notes);
