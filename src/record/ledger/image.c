#include "record/ledger/image.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

/* Later threads share totals with ended ones, so memory does not grow with the length of a run. */
enum { MAX_SEPARATE_THREADS = 128 };

struct image *image_create(struct wire_identity identity)
{
    struct image *image = xcalloc(1, sizeof *image);
    image->identity = identity;
    image->tally.number = (uint32_t)identity.image_id;
    image->entry = image->parent_entry = PROFILE_NONE;
    return image;
}

void image_free(struct image *image)
{
    tally_free(&image->tally);
    blocks_free(&image->blocks);
    mappings_free(&image->mappings);
    MAP_EACH (pool, image->pools) {
        map_free((struct map *)(uintptr_t)pool->value);
        free((void *)(uintptr_t)pool->value);
    }
    map_free(&image->pools);
    map_free(&image->sites_by_hash);
    map_free(&image->locations_by_address);
    map_free(&image->thread_stacks);
    map_free(&image->agent_memory);
    VEC_FREE(image->moving);
    VEC_FREE(image->modules);
    VEC_FREE(image->threads);
    VEC_FREE(image->spare_threads);
    free(image->name);
    free(image->allocator);
    free(image->command);
    free(image);
}

void image_add_agent_memory(struct image *image, uint64_t start, uint64_t end)
{
    if (end && image->agent_memory.count < WIRE_MAX_SLOTS)
        map_put(&image->agent_memory, start, end);
}

static struct running_thread *find_thread(const struct image *image, uint32_t tid)
{
    for (size_t i = image->threads.count; i--;)
        if (image->threads.items[i].tid == tid)
            return &image->threads.items[i];
    return NULL;
}

/* Prefers an ended thread of the same name. */
static uint32_t take_spare_thread(struct image *image, const char *name)
{
    size_t spare = image->spare_threads.count - 1;
    while (spare &&
           strcmp(image->tally.threads.items[image->spare_threads.items[spare]].name, name) != 0)
        spare--;
    uint32_t index = image->spare_threads.items[spare];
    VEC_SWAP_REMOVE(image->spare_threads, spare);
    return index;
}

uint32_t image_begin_thread(struct image *image, const struct wire_thread *thread)
{
    uint32_t index =
        image->spare_threads.count
            ? take_spare_thread(image, thread->name)
            : (uint32_t)VEC_PUSH(image->tally.threads, (struct thread_tally){.tid = thread->tid});
    struct thread_tally *tally = &image->tally.threads.items[index];
    tally->last_block = 0;
    if (!tally->count++)
        memcpy(tally->name, thread->name, sizeof tally->name);
    VEC_PUSH(image->threads, (struct running_thread){thread->tid, index});
    if (thread->stack_top && image->thread_stacks.count < WIRE_MAX_SLOTS)
        map_put(&image->thread_stacks, thread->stack_low, thread->stack_top);
    return index;
}

uint32_t image_join_thread(struct image *image, const struct wire_thread *thread)
{
    const struct running_thread *running = find_thread(image, thread->tid);
    return running ? running->tally : image_begin_thread(image, thread);
}

void image_name_thread(struct image *image, uint32_t tid, const char *name)
{
    const struct running_thread *running = find_thread(image, tid);
    if (!running)
        return;
    struct thread_tally *tally = &image->tally.threads.items[running->tally];
    bool is_shared_by_others = tally->count > 1 && strcmp(tally->name, name) != 0;
    snprintf(tally->name, sizeof tally->name, "%s", is_shared_by_others ? "(others)" : name);
}

void image_end_thread(struct image *image, const struct wire_thread *thread)
{
    struct running_thread *running = find_thread(image, thread->tid);
    if (!running)
        return;
    image_name_thread(image, thread->tid, thread->name);
    if (running->tally >= MAX_SEPARATE_THREADS)
        VEC_PUSH(image->spare_threads, running->tally);
    VEC_SWAP_REMOVE(image->threads, running - image->threads.items);
}

void image_forget_addresses(struct image *image)
{
    map_free(&image->sites_by_hash);
    map_free(&image->locations_by_address);
    image->unloads++;
}

static void remove_modules(struct image *image, uint64_t start, uint64_t end)
{
    size_t before = image->modules.count;
    for (size_t i = before; i--;)
        if (image->modules.items[i].start < end && start < image->modules.items[i].end)
            VEC_SWAP_REMOVE(image->modules, i);
    if (image->modules.count != before)
        image_forget_addresses(image);
}

void image_load(struct image *image, struct loaded_module module)
{
    const struct loaded_module *known = image_module_at(image, module.start);
    if (known && known->bias == module.bias && known->module == module.module)
        return;
    remove_modules(image, module.start, module.end);
    VEC_PUSH(image->modules, module);
}

void image_unload(struct image *image, uint64_t address)
{
    remove_modules(image, address, address + 1);
}

const struct loaded_module *image_module_at(const struct image *image, uint64_t address)
{
    VEC_EACH (module, image->modules)
        if (address >= module->start && address < module->end)
            return module;
    return NULL;
}
