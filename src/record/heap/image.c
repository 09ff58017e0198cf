#include "record/heap/image.h"

enum { MAX_MAPPED_REGIONS = 1 << 16 };

void image_forget_memory(struct image *image)
{
    tally_forget_memory(&image->tally);
    VEC_FREE(image->moving);
    blocks_free(&image->blocks);
    mappings_free(&image->mappings);
    MAP_EACH (pool, image->pools) {
        map_free((struct map *)(uintptr_t)pool->value);
        free((void *)(uintptr_t)pool->value);
    }
    map_free(&image->pools);
}

void image_free(struct image *image)
{
    tally_free(&image->tally);
    image_forget_memory(image);
    map_free(&image->locations_by_address);
    map_free(&image->thread_stacks);
    map_free(&image->agent_memory);
    footprint_free(&image->ever_mapped);
    footprint_free(&image->inherited_pages);
    VEC_FREE(image->modules);
    free(image->name);
    free(image->allocator);
    free(image);
}

uint32_t image_mapping_stack(const struct image *image, const struct mapping *mapping)
{
    if (mapping->kind == MAPPING_ANONYMOUS)
        return image->tally.sites.items[mapping->site].stack;
    return mapping->kind == MAPPING_INHERITED ? mapping->site : 0;
}

void image_inherit(struct image *child, const struct image *parent)
{
    if (child->blocks.coverage.footprint.bytes ||
        child->mappings.tree) /* its events are out of order */
        return;
    child->has_earlier_memory = parent->has_earlier_memory;
    child->knows_inheritance = image_knows_all(parent);
    child->inherited_bytes = parent->inherited_bytes + parent->tally.levels[SPACE_HEAP].live;
    child->blocks.coverage.footprint = footprint_copy(&parent->blocks.coverage.footprint);
    footprint_free(&child->inherited_pages);
    child->inherited_pages = footprint_copy(&child->blocks.coverage.footprint);
    footprint_free(&child->ever_mapped);
    child->ever_mapped = footprint_copy(&parent->ever_mapped);
    MAP_EACH (stack, parent->thread_stacks)
        map_put(&child->thread_stacks, stack->key, stack->value);
    MAP_EACH (range, parent->agent_memory)
        map_put(&child->agent_memory, range->key, range->value);
    mapping_list mappings = {0};
    mappings_list(&parent->mappings, &mappings);
    VEC_EACH (mapping, mappings)
        if (mapping->kind != MAPPING_FILE)
            mappings_add(&child->mappings,
                         (struct mapping){mapping->start, mapping->end,
                                          mapping->kind == MAPPING_ALLOCATOR ? MAPPING_ALLOCATOR
                                                                             : MAPPING_INHERITED,
                                          image_mapping_stack(parent, mapping)});
    VEC_FREE(mappings);
}

void image_remember_mapped(struct image *image, uint64_t start, uint64_t end)
{
    /* Some programs map at random addresses for ever. Only recent mappings matter. */
    if (image->ever_mapped.regions.count >= MAX_MAPPED_REGIONS)
        footprint_free(&image->ever_mapped);
    footprint_add(&image->ever_mapped, start, end);
}

void image_add_agent_memory(struct image *image, uint64_t start, uint64_t end)
{
    image_remember_mapped(image, start, end);
    if (end && image->agent_memory.count < WIRE_MAX_SLOTS)
        map_put(&image->agent_memory, start, end);
}

void image_add_thread_memory(struct image *image, const struct wire_thread *thread)
{
    image_remember_mapped(image, thread->stack_low, thread->stack_top);
    if (thread->stack_top && image->thread_stacks.count < WIRE_MAX_SLOTS)
        map_put(&image->thread_stacks, thread->stack_low, thread->stack_top);
}

void image_forget_addresses(struct image *image)
{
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
