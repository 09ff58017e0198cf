/* Several profiles or metrics often earn the same note, with other figures. */
#pragma once

#include "query/notes.h"

/* Whether they differ only in their numbers. */
bool notes_are_alike(const char *a, const char *b);

/* The first that is like `text`, or NULL. */
const char *notes_find_like(const struct notes *notes, const char *text);
