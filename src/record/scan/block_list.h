#pragma once

#include "record/heap/blocks.h"
#include "scan/graph.h"

enum block_list_outcome { BLOCKS_LISTED, BLOCKS_OVERLAP, BLOCKS_PAST_LIMITS };

/* Gives the graph a copy of an image's live blocks, in order of address. The caller frees that
 * array, whatever the outcome. */
enum block_list_outcome block_list_make(const struct blocks *blocks, struct heap_graph *graph);
