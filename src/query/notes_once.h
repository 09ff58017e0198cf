#pragma once

#include "base/memory.h"
#include "query/notes.h"

#include <string.h>

/* Adds a copy of the text, unless it is there already. */
static inline void notes_add_once(struct notes *notes, const char *text)
{
    VEC_EACH (known, notes->texts)
        if (strcmp(*known, text) == 0)
            return;
    VEC_PUSH(notes->texts, xstrdup(text));
}
