/* Puts what a symbol file says into a profile. */
#pragma once

#include "profile/profile.h"
#include "symbol/names/frame.h"

/* A struct symbol_frame whose texts are in a table. */
struct named_frame {
    string_id name, linkage_name, file;
    uint32_t line;
};

struct named_frame frame_keep(struct string_table *texts, struct symbol_frame frame);

/* Appends a frame whose texts are the profile's. `functions` indexes all of the profile's
 * functions, and starts empty with them. */
void frame_append(struct profile *profile, struct map *functions, struct named_frame frame);
