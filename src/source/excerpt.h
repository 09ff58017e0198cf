/* The lines that a listing of one function shows: those with a cost, and the source around them. */
#pragma once

#include "query/aggregate/annotation.h"
#include "source/finder.h"

#define EXCERPT_DEFAULT_CONTEXT 5

struct excerpt_line {
    struct line_cost cost; /* only `line` is set if it has none */
    char *text;            /* as source_text_line gives it; NULL if the source lacks the line */
};

struct excerpt {
    const char *path; /* where the source was found, or NULL; it is the finder's */
    enum source_state state;
    char *remark;                   /* NULL if the source is current */
    VEC(struct excerpt_line) lines; /* in order, with every line that has a cost */
};

/* `context` is the number of lines before and after each one that has a cost. */
struct excerpt excerpt_build(struct source_finder *finder,
                             const struct annotated_function *function, size_t context);
void excerpt_free(struct excerpt *excerpt);
