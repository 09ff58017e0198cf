#include "record/scan/roots.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/resident/breakdown.h"
#include "record/resident/code_claims.h"

#include <sys/param.h>
#include <ucontext.h>
#include <unistd.h>

/* How glibc lays a thread out. Its descriptor is at the top of its stack's memory, and the thread
 * pointer has the descriptor on one side and the static TLS on the other. */
#if defined(__x86_64__)
enum { RED_ZONE = 128, IS_TLS_ABOVE = false, DTV_OFFSET = 8, TID_OFFSET = 0x2d0 };
#define CONTEXT_SP offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#else
enum { RED_ZONE = 0, IS_TLS_ABOVE = true, DTV_OFFSET = 0, TID_OFFSET = 0xd0 - 0x740 };
#define CONTEXT_SP offsetof(ucontext_t, uc_mcontext.sp)
#endif

enum {
    DESCRIPTOR_BYTES = 2560,       /* at least its size */
    TLS_PADDING = 1024,            /* for alignment; glibc keeps more than this spare */
    LARGEST_AGENT_STACK = 32 << 10 /* on which a thread may be running */
};

/* What a range is. Each step of the search paints over the guesses of the steps before it. */
struct paint {
    enum { USE_ROOT, USE_ALLOCATOR, USE_NONE } use;
    struct scan_root root; /* but for its range */
    bool is_claimed;       /* anything is known of it but that it is mapped */
};

struct painter {
    const struct image *image;
    struct process_memory *memory;
    const area_list *areas;
    struct mappings ranges; /* the `site` of each is an index into `paints` */
    VEC(struct paint) paints;
    uint64_t tls_bytes;
};

static struct paint as_root(enum root_kind kind, uint32_t thread)
{
    return (struct paint){USE_ROOT, {.kind = kind, .thread = thread}, true};
}

static const struct paint as_allocators = {USE_ALLOCATOR, .is_claimed = true};
static const struct paint as_nothing = {USE_NONE, .is_claimed = true};

/* Only what may hold pointers at all is painted. */
static void repaint(struct painter *painter, uint64_t start, uint64_t end, struct paint paint)
{
    mapping_list pieces = {0};
    mappings_cut(&painter->ranges, start, end, &pieces);
    uint32_t index = (uint32_t)VEC_PUSH(painter->paints, paint);
    VEC_EACH (piece, pieces)
        mappings_add(&painter->ranges, (struct mapping){piece->start, piece->end, .site = index});
    VEC_FREE(pieces);
}

/* The range that holds an address, if nothing is known of it yet; or NULL. */
static const struct mapping *find_unclaimed(const struct painter *painter, uint64_t address)
{
    const struct mapping *range = mappings_find(&painter->ranges, address);
    return range && !painter->paints.items[range->site].is_claimed ? range : NULL;
}

static bool is_anonymous(const struct area *area)
{
    return !*area->name || text_starts_with(area->name, "[anon:");
}

static bool is_device(const struct area *area)
{
    return text_starts_with(area->name, "/dev/") && !text_starts_with(area->name, "/dev/zero") &&
           !text_starts_with(area->name, "/dev/shm/") &&
           !text_starts_with(area->name, "/dev/hugepages/");
}

/* A program may write to its own memory and then protect it. */
static bool may_hold_pointers(const struct area *area)
{
    if (is_device(area) || is_cairns_area(area))
        return false;
    return area->is_writable || (area->is_readable && is_anonymous(area));
}

static void paint_areas(struct painter *painter)
{
    bool is_late = painter->image->identity.origin == WIRE_ORIGIN_LATE;
    VEC_EACH (area, *painter->areas) {
        if (!may_hold_pointers(area))
            continue;
        struct paint paint =
            as_root(is_late && is_anonymous(area) ? ROOT_OLD_HEAP : ROOT_MAPPING, SCAN_NONE);
        paint.is_claimed = !is_anonymous(area);
        if (strcmp(area->name, "[heap]") == 0)
            paint = as_allocators;
        else if (strcmp(area->name, "[stack]") == 0)
            paint = as_root(ROOT_STACK, SCAN_NONE);
        mappings_add(&painter->ranges,
                     (struct mapping){area->start, area->end,
                                      .site = (uint32_t)VEC_PUSH(painter->paints, paint)});
    }
}

static void paint_modules(struct painter *painter, struct process_roots *roots)
{
    struct heap_facts facts = {0};
    painter->tls_bytes =
        claim_modules(&facts, painter->memory->tid, painter->areas).tls_bytes + TLS_PADDING;
    const struct area *area = painter->areas->items;
    VEC_EACH (claim, facts.claims) {
        while (area->start != claim->start)
            area++;
        struct address_range range = {claim->start, roundup(claim->end, (uint64_t)getpagesize())};
        struct paint paint = as_root(ROOT_STATIC, SCAN_NONE);
        paint.root.has_allocator = area_is_libc(area) || area_is_allocator_library(area);
        if (area_is_allocator_library(area))
            VEC_PUSH(roots->allocator_libraries, range);
        /* The loader takes its first memory from the rest of its last page. */
        repaint(painter, range.start, range.end, claim->owner == OWNER_CAIRN ? as_nothing : paint);
    }
    heap_facts_free(&facts);
}

static void paint_mappings(struct painter *painter)
{
    mapping_list mappings = {0};
    mappings_list(&painter->image->mappings, &mappings);
    VEC_EACH (mapping, mappings) {
        struct paint paint = as_root(ROOT_MAPPING, SCAN_NONE);
        paint.root.stack = image_mapping_stack(painter->image, mapping);
        repaint(painter, mapping->start, mapping->end,
                mapping->kind == MAPPING_ALLOCATOR ? as_allocators : paint);
    }
    VEC_FREE(mappings);
}

static void paint_glibc_heap(struct painter *painter, uint64_t start)
{
    struct arena_heap heap;
    if (find_unclaimed(painter, start) &&
        process_memory_read(painter->memory, start, &heap, sizeof heap) &&
        arena_heap_is_sound(heap))
        repaint(painter, start, start + heap.writable_size, as_allocators);
}

/* A heap that is full may be merged with the next. */
static void paint_glibc_heaps(struct painter *painter)
{
    VEC_EACH (area, *painter->areas)
        for (uint64_t start = roundup(area->start, GLIBC_ARENA_BYTES);
             area->is_writable && start < area->end; start += GLIBC_ARENA_BYTES)
            paint_glibc_heap(painter, start);
}

static struct address_range tls_of(const struct painter *painter, uint64_t thread_pointer)
{
    uint64_t below = IS_TLS_ABOVE ? DESCRIPTOR_BYTES : painter->tls_bytes;
    uint64_t above = IS_TLS_ABOVE ? painter->tls_bytes : DESCRIPTOR_BYTES;
    return (struct address_range){thread_pointer - MIN(below, thread_pointer),
                                  thread_pointer + above};
}

/* The memory of a stack that glibc has mapped, by the two words that its descriptor has for that.
 * Empty if the thread pointer is of no such stack, or no longer. */
static struct address_range find_stack_block(struct painter *painter, uint64_t thread_pointer)
{
    uint64_t words[DESCRIPTOR_BYTES / SCAN_WORD];
    uint64_t start = thread_pointer - (IS_TLS_ABOVE ? DESCRIPTOR_BYTES : 0);
    uint64_t page_size = (uint64_t)getpagesize(), top = tls_of(painter, thread_pointer).end;
    if (!find_unclaimed(painter, thread_pointer))
        return (struct address_range){0};
    process_memory_read(painter->memory, start, words, sizeof words);
    for (size_t i = 0; i + 1 < COUNT_OF(words); i++) {
        uint64_t end = words[i] + words[i + 1];
        if (words[i] && words[i] < start && words[i] % page_size == 0 && end > thread_pointer &&
            end <= top + page_size + DESCRIPTOR_BYTES)
            return (struct address_range){words[i], end};
    }
    return (struct address_range){0};
}

static bool is_running(const struct still_threads *threads, uint64_t thread_pointer)
{
    VEC_EACH (thread, threads->scanned)
        if (thread->thread_pointer == thread_pointer)
            return true;
    return false;
}

/* glibc keeps the stacks of threads that have ended. Until one is joined, its result and its TLS
 * can still be reached; after that, only the table of its TLS blocks is used again. */
static void paint_ended_threads(struct painter *painter, const struct still_threads *threads)
{
    MAP_EACH (stack, painter->image->thread_stacks) {
        uint64_t thread_pointer = stack->value;
        if (is_running(threads, thread_pointer))
            continue;
        struct address_range block = find_stack_block(painter, thread_pointer);
        if (!block.end)
            continue;
        struct address_range kept = tls_of(painter, thread_pointer);
        if ((int32_t)process_memory_word(painter->memory, thread_pointer + (uint64_t)TID_OFFSET) ==
            -1)
            kept = (struct address_range){thread_pointer + DTV_OFFSET,
                                          thread_pointer + DTV_OFFSET + SCAN_WORD};
        repaint(painter, block.start, block.end, as_nothing);
        repaint(painter, kept.start, MIN(kept.end, block.end), as_root(ROOT_TLS, SCAN_NONE));
    }
}

/* The stack that a thread has from the kernel, from glibc or from the program; empty if unknown. */
static struct address_range find_own_stack(struct painter *painter,
                                           const struct scan_thread *thread)
{
    uint64_t sp = thread->registers.value[UNWIND_SP];
    VEC_EACH (area, *painter->areas)
        if (sp >= area->start && sp < area->end && strcmp(area->name, "[stack]") == 0)
            return (struct address_range){area->start, area->end};
    struct address_range block = find_stack_block(painter, thread->thread_pointer);
    if (block.end)
        return block;
    MAP_EACH (stack, painter->image->thread_stacks)
        if (stack->value == thread->thread_pointer)
            return (struct address_range){stack->key, stack->value};
    return block;
}

/* A signal stack or a coroutine's may be a local array, with frames in use below it. A context
 * above the stack pointer then names that array, and tells where those frames end. 0 if none does.
 */
static uint64_t find_outer_sp(struct painter *painter, uint64_t sp, struct address_range stack)
{
    enum { REACH = 96 << 10, LINK = 1, BASE, SIZE = 4, HEAD };
    uint64_t start = roundup(sp, SCAN_WORD), outer = 0;
    size_t count = MIN(stack.end - start, REACH) / SCAN_WORD;
    uint64_t *words = xcalloc(count, SCAN_WORD);
    process_memory_read(painter->memory, start, words, count * SCAN_WORD);
    for (size_t i = 0; !outer && i + HEAD <= count; i++) {
        uint64_t base = words[i + BASE], size = words[i + SIZE], link = words[i + LINK];
        if (base < stack.start || base > sp || size <= sp - base || size > stack.end - base)
            continue;
        uint64_t context = link ? link : start + i * SCAN_WORD;
        uint64_t saved = process_memory_word(painter->memory, context + CONTEXT_SP);
        if (saved >= stack.start + RED_ZONE && saved <= base && (link || context - base < size))
            outer = saved;
    }
    free(words);
    return outer;
}

/* A thread that runs on another stack has left its own at an unknown depth. */
static void paint_thread(struct painter *painter, const struct still_threads *threads,
                         uint32_t index)
{
    const struct scan_thread *thread = &threads->scanned.items[index];
    uint64_t sp = thread->registers.value[UNWIND_SP];
    uint64_t deepest = sp - (threads->are_interrupted.items[index] ? RED_ZONE : 0);
    struct address_range stack = find_own_stack(painter, thread);
    repaint(painter, stack.start, stack.end, as_root(ROOT_STACK, index));
    if (sp >= stack.start && sp < stack.end) {
        uint64_t outer_sp = find_outer_sp(painter, sp, stack);
        repaint(painter, stack.start, outer_sp ? outer_sp - RED_ZONE : deepest, as_nothing);
    }
    const struct mapping *range = mappings_find(&painter->ranges, sp);
    if (range && painter->paints.items[range->site].use == USE_NONE)
        repaint(painter, deepest, MIN(sp + LARGEST_AGENT_STACK, range->end),
                as_root(ROOT_STACK, index));

    struct address_range tls = tls_of(painter, thread->thread_pointer);
    if ((range = mappings_find(&painter->ranges, thread->thread_pointer)))
        repaint(painter, MAX(tls.start, range->start), MIN(tls.end, range->end),
                as_root(ROOT_TLS, index));
}

static void add_root(struct process_roots *roots, struct scan_root root, uint64_t start,
                     uint64_t end)
{
    root.start = start;
    root.end = end;
    if (start < end)
        VEC_PUSH(roots->list, root);
}

/* The ledger does not know the blocks from before a fork or an attach. They may lie anywhere in the
 * allocator's memory, unless the parent's ledger has told on which pages. */
static void add_old_heap(struct process_roots *roots, const struct image *image, uint64_t start,
                         uint64_t end)
{
    struct scan_root root = as_root(ROOT_OLD_HEAP, SCAN_NONE).root;
    if (image->identity.origin == WIRE_ORIGIN_EXEC)
        return;
    while (image->knows_inheritance && start < end) {
        struct address_range gap = footprint_next_gap(&image->inherited_pages, start, end);
        if (gap.start >= gap.end)
            break;
        add_root(roots, root, start, gap.start);
        start = gap.end;
    }
    add_root(roots, root, start, end);
}

struct process_roots process_roots_find(const struct image *image, struct process_memory *memory,
                                        const area_list *areas, const struct still_threads *threads)
{
    struct process_roots roots = {0};
    struct painter painter = {image, memory, .areas = areas};
    VEC_RESERVE(painter.paints, areas->count);
    paint_areas(&painter);
    paint_mappings(&painter);
    paint_modules(&painter, &roots);
    MAP_EACH (range, image->agent_memory)
        repaint(&painter, range->key, range->value, as_nothing);
    paint_glibc_heaps(&painter);
    paint_ended_threads(&painter, threads);
    for (uint32_t i = 0; i < threads->scanned.count; i++)
        paint_thread(&painter, threads, i);

    mapping_list ranges = {0};
    mappings_list(&painter.ranges, &ranges);
    VEC_EACH (range, ranges) {
        const struct paint *paint = &painter.paints.items[range->site];
        if (paint->use == USE_ROOT)
            add_root(&roots, paint->root, range->start, range->end);
        else if (paint->use == USE_ALLOCATOR)
            add_old_heap(&roots, image, range->start, range->end);
    }
    for (uint32_t i = 0; i < threads->scanned.count; i++)
        add_root(&roots, as_root(ROOT_REGISTERS, i).root, 0,
                 threads->scanned.items[i].word_count * SCAN_WORD);
    VEC_FREE(ranges);
    VEC_FREE(painter.paints);
    mappings_free(&painter.ranges);
    return roots;
}

void process_roots_free(struct process_roots *roots)
{
    VEC_FREE(roots->list);
    VEC_FREE(roots->allocator_libraries);
}
