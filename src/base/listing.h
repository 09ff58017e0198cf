/* A short list of names for a message: "a, b, c, ...". A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct listing {
    char text[640];
    size_t length;
    bool full;
};

/* Does nothing if the name is there already. */
void listing_add(struct listing *listing, const char *name);

/* The text, or "none". */
const char *listing_finish(const struct listing *listing);

struct hint {
    char text[160];
};

/* What follows "no such name": " (did you mean 'NAME'?);", or ";" without a near name. */
struct hint hint_of(const char *near_name);
