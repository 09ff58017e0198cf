#include "record/scan/allocator.h"

#include "base/text.h"

#include <sys/param.h>

enum { GLIBC_HEADER_BYTES = 16 };

static bool is_in_allocator_library(const struct allocator_view *view, uint32_t module)
{
    VEC_EACH (loaded, view->image->modules)
        VEC_EACH (library, view->roots->allocator_libraries)
            if (loaded->module == module && loaded->start >= library->start &&
                loaded->start < library->end)
                return true;
    return false;
}

/* The outermost frame of a stack that is in an allocator's library, or 0. */
static uint32_t find_allocators_frame(const struct allocator_view *view, uint32_t stack)
{
    struct stacks *stacks = view->stacks;
    const struct profile_stack *nodes = stacks->tree.nodes.items;
    uint32_t found = 0;
    pthread_mutex_lock(&stacks->lock);
    for (; stack; stack = nodes[stack].parent)
        if (is_in_allocator_library(view, stacks->locations.items[nodes[stack].location].module))
            found = stack;
    pthread_mutex_unlock(&stacks->lock);
    return found;
}

static bool is_from_allocators_start(const struct allocator_view *view, uint32_t stack)
{
    struct stacks *stacks = view->stacks;
    const struct profile_stack *nodes = stacks->tree.nodes.items;
    uint32_t caller = nodes[find_allocators_frame(view, stack)].parent;
    if (!caller || caller == PROFILE_NONE)
        return false;
    pthread_mutex_lock(&stacks->lock);
    uint32_t module = stacks->locations.items[nodes[caller].location].module;
    bool is_loader = module != PROFILE_NONE &&
                     text_starts_with(basename(stacks->modules.items[module].path), "ld-linux");
    pthread_mutex_unlock(&stacks->lock);
    return is_loader;
}

void allocator_keep_own_blocks(const struct allocator_view *view, const struct heap_graph *graph,
                               struct still_threads *threads)
{
    enum { MOST_EARLY_SITES = 256 };
    bool is_allocators[MOST_EARLY_SITES] = {0};
    if (!view->roots->allocator_libraries.count)
        return;
    for (size_t i = 0; i < MIN(view->image->tally.sites.count, MOST_EARLY_SITES); i++)
        is_allocators[i] = is_from_allocators_start(view, view->image->tally.sites.items[i].stack);
    for (uint32_t i = 0; i < graph->block_count; i++) {
        const struct scan_block *block = &graph->blocks[i];
        if (block->site < MOST_EARLY_SITES && is_allocators[block->site])
            still_threads_add_pointer(threads, block->address);
    }
}

/* glibc points to a free chunk by its header, whose first word the block before may use. The others
 * keep addresses of blocks that they have handed out since, beside those of blocks of their own. */
bool allocator_owns_word(void *context, const struct scan_root *root,
                         const struct scan_block *block, uint64_t value)
{
    const struct allocator_view *view = context;
    VEC_EACH (library, view->roots->allocator_libraries)
        if (root->start >= library->start && root->start < library->end)
            return !find_allocators_frame(view, view->image->tally.sites.items[block->site].stack);
    return value > block->address && value % GLIBC_HEADER_BYTES == 0 &&
           value + SCAN_WORD >= block->address + block->size;
}

/* Four size classes to each doubling. */
static uint64_t jemalloc_slack(uint64_t size)
{
    enum { LEAST_STEP = 16, STEPS = 4 };
    if (size <= SCAN_WORD)
        return SCAN_WORD - size;
    uint64_t step = MAX(((uint64_t)1 << (63 - __builtin_clzll(size - 1))) / STEPS, LEAST_STEP);
    return roundup(size, step) - size;
}

/* A chunk keeps a remainder that is too small to be another, and a mapped one the rest of its page.
 */
static uint64_t glibc_slack(uint64_t size)
{
    enum { LEAST_USABLE = 24, ALIGNMENT = 16, LEAST_MAPPED = 64 << 10 };
    uint64_t usable = MAX(roundup(size + SCAN_WORD, ALIGNMENT) - SCAN_WORD, LEAST_USABLE);
    return usable - size + (size < LEAST_MAPPED ? ALIGNMENT : (uint64_t)getpagesize());
}

/* At least that of tcmalloc and mimalloc. */
static uint64_t other_slack(uint64_t size)
{
    return size / 4 + 2 * (uint64_t)SCAN_WORD;
}

/* Redis, systemd and others grow a block into its usable size without a call. Where the allocator
 * is linked in, no import shows that. In other programs the slack holds only old words, which would
 * hide lost blocks. */
slack_rule *allocator_slack_rule(const struct image *image)
{
    if (strstr(image->allocator, "jemalloc"))
        return image->has_linked_allocator || image->asks_usable_size ? jemalloc_slack : NULL;
    if (!image->asks_usable_size)
        return NULL;
    return strcmp(image->allocator, "glibc") == 0 ? glibc_slack : other_slack;
}
