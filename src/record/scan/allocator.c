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

/* Programs that bring jemalloc along, such as Redis, grow a block into its usable size without a
 * call. In others the slack holds only old words, which would hide lost blocks. */
bool allocator_may_lend_slack(const struct image *image)
{
    return image->has_linked_allocator && strstr(image->allocator, "jemalloc");
}
