/* Gives a recorded profile the names that were not to be had when it was made. */
#pragma once

#include "profile/profile.h"

/* What came of one module. Its places are its locations. */
struct module_outcome {
    uint32_t module;
    size_t named;     /* places that had no name before */
    size_t refined;   /* others that have gained a line or inlined calls */
    size_t nameless;  /* places that still have no name */
    size_t globals;   /* holders and locks that have got a name */
    bool lacks_parts; /* a .dwo, .dwp or dwz file was not found */
    char *origin;     /* the file that was read; NULL if none was */
};

struct symbolizing {
    VEC(struct module_outcome) modules;
    bool has_changed;
};

/* Looks for each module's symbols by its build id, wherever the recorder would, and in the debug
 * store. No place loses anything, and no cost changes. The profile must not be imported, since the
 * addresses of those may be offsets in a file. */
struct symbolizing profile_symbolize(struct profile *profile);
void symbolizing_free(struct symbolizing *symbolizing);
