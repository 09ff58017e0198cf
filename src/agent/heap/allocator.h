/* Finds the program's allocator and puts the hooks in front of it. */
#pragma once

#include "agent/common/agent.h"

extern HIDDEN struct allocator {
    const char *name;
    void *(*first_malloc)(size_t); /* the one that the program itself calls */
    bool is_in_executable;         /* so only what that one passes on is seen */
    bool is_behind_patch;          /* the executable's is hooked, and may pass calls on */
    bool is_ahead;     /* of the agent in the order of search, so exports catch nothing */
    bool is_unhooked;  /* some of its entry points could not be redirected */
    bool leaves_links; /* in the first word of a new block */
} allocator;

/* Makes the standard hooks work. */
void allocator_find(void);

/* Redirects the entry points that the agent does not export. */
void allocator_hook(void);

/* By the own counts of tcmalloc and jemalloc; 0 if another is in use, apart from glibc's. It takes
 * the allocators' locks. */
size_t allocator_bytes_in_use(void);

/* Whether the allocator of this name leaves links in new blocks. */
bool allocator_is_linking(const char *name);
