/* The heap of one process image at one moment, as a graph. Its nodes are the live blocks, and then
 * the roots: the memory outside the heap that the program can use. An edge is an aligned word in a
 * node whose value is an address in a block. Nothing says that the word is meant as a pointer. */
#pragma once

#include "unwind/cpu.h"

#include <stddef.h>
#include <stdint.h>

#define SCAN_NONE UINT32_MAX

enum { SCAN_WORD = 8, SCAN_SIZE_BITS = 40, SCAN_SITE_BITS = 24 };

struct scan_block {
    uint64_t address;
    uint64_t size : SCAN_SIZE_BITS; /* as the program asked for it */
    uint64_t site : SCAN_SITE_BITS; /* in the image's tally */
};

enum root_kind {
    ROOT_STATIC,    /* a module's writable data */
    ROOT_TLS,       /* a thread's static thread-local storage, and its control block */
    ROOT_STACK,     /* the part of a thread's stack that is in use */
    ROOT_REGISTERS, /* not in memory: its words are the thread's `words` */
    ROOT_MAPPING,   /* any other memory that the program or its libraries have mapped */
    ROOT_OLD_HEAP,  /* blocks from before a fork or an attach, whose bounds are unknown */
};

/* Roots do not overlap each other. Where one overlaps a block, the words are the block's. */
struct scan_root {
    uint64_t start, end;
    enum root_kind kind;
    uint32_t thread;    /* an index into the threads, or SCAN_NONE */
    uint32_t stack;     /* that made a mapping, in the recorder's tree of stacks; or 0 */
    bool has_allocator; /* an allocator keeps its own state here */
};

struct scan_thread {
    uint32_t tid;
    struct unwind_registers registers; /* a walk of its stack can start from these */
    uint64_t thread_pointer;           /* 0 if unknown */
    bool is_in_call;                   /* its program counter is a return address */
    /* The general registers by their DWARF numbers, 0 where unknown; then the vector registers. */
    uint64_t *words;
    size_t word_count;
};

/* The program's memory, for as long as it is held. Reading makes no page resident. `read` fills in
 * zeros for what is not there, and then returns false. It costs a system call, so read much at a
 * time. Several threads may call it at once. */
struct scan_memory {
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
    /* The first address from `start` on that may hold anything but zeros, or `end`. May be NULL. */
    uint64_t (*skip)(void *context, uint64_t start, uint64_t end);
};

enum block_state {
    BLOCK_LOST_HEAD,  /* no other lost block leads to it, or it stands for a cycle of such blocks */
    BLOCK_LOST_BELOW, /* it hangs from a head */
    BLOCK_REACHABLE,
};

/* Where an edge's word is in its node. */
struct edge_place {
    uint32_t word : 31; /* from the node's first aligned word; EDGE_LAST_WORD for all from there */
    uint32_t is_interior : 1; /* it points into its block, and not at the start */
};

enum { EDGE_LAST_WORD = INT32_MAX };

struct heap_graph {
    /* What a scan is given. */
    struct scan_block *blocks; /* by address */
    uint32_t block_count;
    struct scan_root *roots; /* root i is node block_count + i */
    uint32_t root_count;
    struct scan_thread *threads;
    uint32_t thread_count;
    struct scan_memory memory;

    /* What it finds. */
    struct block_index *index;
    uint8_t *states; /* an enum block_state for each block */

    /* Only where the edges were asked for. Those of node n are from first_edge[n] up to
     * first_edge[n + 1], in the order of their words. None leads from a block to itself. */
    uint32_t *first_edge;
    uint32_t *targets; /* blocks */
    struct edge_place *places;

    /* NULL until a walk meets a long list. For each block a later one in its list, or itself. */
    uint32_t *ahead;
};

static inline uint32_t graph_node_count(const struct heap_graph *graph)
{
    return graph->block_count + graph->root_count;
}

static inline uint64_t graph_node_start(const struct heap_graph *graph, uint32_t node)
{
    return node < graph->block_count ? graph->blocks[node].address
                                     : graph->roots[node - graph->block_count].start;
}

static inline bool graph_has_edges(const struct heap_graph *graph, uint32_t node)
{
    return graph->first_edge[node] < graph->first_edge[node + 1];
}

static inline uint64_t graph_node_size(const struct heap_graph *graph, uint32_t node)
{
    if (node < graph->block_count)
        return graph->blocks[node].size;
    return graph->roots[node - graph->block_count].end - graph_node_start(graph, node);
}

/* The address of the word that makes one of a node's edges. */
static inline uint64_t graph_edge_address(const struct heap_graph *graph, uint32_t node,
                                          uint32_t edge)
{
    uint64_t first_word = (graph_node_start(graph, node) + SCAN_WORD - 1) / SCAN_WORD;
    return (first_word + graph->places[edge].word) * SCAN_WORD;
}

/* The block that holds an address, or SCAN_NONE. A block of no bytes holds its own address. */
uint32_t graph_block_at(const struct heap_graph *graph, uint64_t address);
