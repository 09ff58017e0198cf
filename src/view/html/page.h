/* `cairn html`: one page with the profile's data and the script and style of web/. */
#pragma once

#include "query/diff/pair.h"
#include "query/notes/notes.h"

#include <stdio.h>

/* With more, a page takes over about 5 MB. */
enum { PAGE_DEFAULT_STACKS = 150000 };

struct page_options {
    const char *paths[SIDES]; /* of each query's profile, for the commands that the page names */
    size_t max_stacks;        /* of each profile; 0: all */
    bool with_source;
    const char *const *source_folders;
    size_t source_folder_count;
};

/* Of one query, or of SIDES of them for a comparison. The page has the whole profiles, and the
 * queries choose what it shows first. Adds to `notes` what its author should know. */
void page_write(FILE *stream, const struct query *queries, size_t count,
                struct page_options options, struct notes *notes);
