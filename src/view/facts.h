/* A labelled run of facts, which follow each other on a line and move whole to the next. */
#pragma once

#include "view/terminal.h"

enum { FACTS_INDENT = 7 };

struct facts {
    const struct terminal *terminal;
    size_t used; /* columns */
};

/* The label may be empty, to go on under an earlier one. End the line afterwards. */
struct facts facts_begin(const struct terminal *terminal, const char *label);

void facts_add(struct facts *facts, const char *before, const char *figure, const char *after);

/* The same, but if `is_optional` the fact is left out rather than begin another line. */
void facts_offer(struct facts *facts, bool is_optional, const char *before, const char *figure,
                 const char *after);

/* Prints a sentence on lines of its own, under the facts. */
void facts_remark(const struct terminal *terminal, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
