/* Names the roots of a process's heap, by the files that it has loaded, and searches from there for
 * what holds each block. */
#pragma once

#include "profile/holders.h"
#include "scan/graph.h"

#include <sys/types.h>

/* Keeps what it has read of a program's files for the next scan. One thread at a time may use it.
 */
struct holder_finder;
struct holder_search;

struct holder_finder *holder_finder_new(void);
void holder_finder_free(struct holder_finder *finder);

/* Reads the debug information, perhaps from a server, so that the process is not held meanwhile.
 */
void holder_finder_prepare(struct holder_finder *finder, pid_t pid);

/* While the process is held. The graph has its edges and states. `site_stacks` gives the stack of
 * each site, and must last until holders_end. NULL if memory is short, or a file was overwritten.
 */
struct holder_search *holders_begin(struct holder_finder *finder, pid_t pid,
                                    struct heap_graph *graph, const uint32_t *site_stacks,
                                    size_t site_count);

/* After the process has been let go. It overwrites the graph's edges, and frees the search. False,
 * with the forest empty, if memory is short. */
bool holders_end(struct holder_search *search, struct holder_forest *forest);
