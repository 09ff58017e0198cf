/* A run whose heap is known at each mark:
 *
 *   loaded    load holds 1,000,000 bytes
 *   round     three times: grow has added 100,000 bytes, and the pool "nodes" 6,400
 *   spiked    spike held 5,000,000 more for an instant, so the peak is 6,300,000
 *   released  only grow's 300,000 bytes are left, and the pool is empty
 *
 * Between "released" and "computed" it only computes. */
#define ONCE_PER_TICK
#include "thread_clock.h"

#include <cairn.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

enum { BLOCKS = 1000, ROUNDS = 3, NODES = 100, NODE_SIZE = 64 };

static void *volatile blocks[BLOCKS], *volatile kept;
static char arena[ROUNDS][NODES][NODE_SIZE];
static cairn_pool nodes = CAIRN_POOL_INIT("nodes");

NOINLINE static void load(void)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(1000);
}

NOINLINE static void grow(int round)
{
    kept = malloc(100000);
    for (int i = 0; i < NODES; i++)
        cairn_pool_alloc(&nodes, arena[round][i], NODE_SIZE);
}

NOINLINE static void spike(void)
{
    kept = malloc(5000000);
    free(kept);
}

NOINLINE static void compute(void)
{
    for (long end = thread_ms() + 200; thread_ms() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

int main(void)
{
    load();
    cairn_mark("loaded");
    for (int round = 0; round < ROUNDS; round++) {
        grow(round);
        cairn_counter("rounds", round + 1);
        cairn_mark("round");
    }
    spike();
    cairn_mark("spiked");
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    cairn_pool_reset(&nodes);
    cairn_mark("released");
    compute();
    cairn_mark("computed");
}
