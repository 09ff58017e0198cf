#include "base/listing.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NAME = 200, ENOUGH = 240 };
_Static_assert(ENOUGH + MAX_NAME + sizeof ", , ..." <= sizeof((struct listing){0}.text), "room");

static bool contains(const struct listing *listing, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = listing->text; (at = strstr(at, name)); at++)
        if ((at == listing->text || (at > listing->text + 1 && at[-2] == ',')) &&
            (!at[length] || at[length] == ','))
            return true;
    return false;
}

void listing_add(struct listing *listing, const char *name)
{
    if (listing->full || !*name || contains(listing, name))
        return;
    listing->full = listing->length > ENOUGH;
    listing->length += (size_t)snprintf(
        listing->text + listing->length, sizeof listing->text - listing->length, "%s%.*s",
        listing->length ? ", " : "", MAX_NAME, listing->full ? "..." : name);
}

const char *listing_finish(const struct listing *listing)
{
    return listing->length ? listing->text : "none";
}

struct hint hint_of(const char *near_name)
{
    struct hint hint = {";"};
    if (near_name)
        snprintf(hint.text, sizeof hint.text, " (did you mean '%s'?);", near_name);
    return hint;
}
