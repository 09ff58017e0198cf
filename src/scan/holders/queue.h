/* Numbers, first in and first out. A zeroed queue is empty. Along a list it stays small. */
#pragma once

#include "base/vec.h"
#include "scan/prefetcher.h"

#include <stdbool.h>
#include <stdint.h>

struct queue {
    VEC(uint32_t) waiting;
    size_t next;
};

static inline void queue_add(struct queue *queue, uint32_t item)
{
    VEC_PUSH(queue->waiting, item);
}

static inline bool queue_take(struct queue *queue, uint32_t *item)
{
    size_t count = queue->waiting.count;
    if (queue->next == count)
        return false;
    uint32_t *items = queue->waiting.items;
    *item = items[queue->next++];
    if (queue->next > count / 2) {
        queue->waiting.count = count - queue->next;
        for (size_t i = 0; i < queue->waiting.count; i++)
            items[i] = items[queue->next + i];
        queue->next = 0;
    }
    return true;
}

/* For a queue of blocks. */
static inline bool queue_take_block(struct queue *queue, struct prefetcher *prefetcher,
                                    uint32_t *block)
{
    size_t later = queue->next + PREFETCH_DISTANCE;
    uint32_t upcoming = later < queue->waiting.count ? queue->waiting.items[later] : SCAN_NONE;
    if (!queue_take(queue, block))
        return false;
    prefetch_block(prefetcher, *block, upcoming);
    return true;
}

static inline void queue_free(struct queue *queue)
{
    VEC_FREE(queue->waiting);
    queue->next = 0;
}
