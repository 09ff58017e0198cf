/* What the commands that compare two profiles share. */
#pragma once

#include "cli/reading.h"
#include "query/pair.h"

/* It holds pointers into itself, so it is not copied. */
struct reading_pair {
    struct reading readings[SIDES]; /* without the filters that pick rows */
    struct query queries[SIDES];
    text_list alloc_fns;
};

/* Like reading_open_path, but a filter need only match in one. `new_path` may be NULL. */
int reading_pair_open(struct reading_pair *pair, const char *old_path, const char *new_path,
                      const struct arguments *arguments, bool keep_wrappers, struct error *error);
void reading_pair_close(struct reading_pair *pair);
