/* The summary's account of resident memory. */
#pragma once

#include "query/summary.h"
#include "view/terminal.h"

enum resident_detail {
    RESIDENT_BRIEF, /* the largest process, on one line if it is small */
    RESIDENT_FULL,  /* each that matters, and the checks */
};

/* Begins with an empty line, unless there is no account to print. */
void print_resident(const struct terminal *terminal, const struct summary *summary,
                    enum resident_detail detail);
