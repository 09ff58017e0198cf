/* Finds the name that a user most likely meant. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL until a candidate is near enough */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
