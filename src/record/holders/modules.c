#include "record/holders/modules.h"

#include "base/memory.h"
#include "base/order.h"
#include "record/code/mapped_file.h"

#include <unistd.h>

struct module_cache {
    struct stacks stacks; /* code files need one, but the profile's should not list them all */
    struct code_files code;
    struct map data; /* a code file → its data file */
    struct type_store types;
    struct map stack_types;
};

bool module_cache_changed(const struct module_cache *cache)
{
    MAP_EACH (entry, cache->data)
        if (data_file_changed((struct data_file *)(uintptr_t)entry->value))
            return true;
    return false;
}

void module_cache_free(struct module_cache *cache)
{
    if (!cache)
        return;
    MAP_EACH (entry, cache->data)
        data_file_close((struct data_file *)(uintptr_t)entry->value);
    map_free(&cache->data);
    map_free(&cache->stack_types);
    type_store_free(&cache->types);
    code_files_free(&cache->code);
    stacks_free(&cache->stacks);
    free(cache);
}

/* By the descriptor it is the file that is mapped, and its link leads to a debug file beside it. */
static struct data_file *open_data(struct module_cache *cache, const struct code_file *code,
                                   pid_t tid, uint64_t address)
{
    struct data_file *data = map_get_pointer(&cache->data, (uintptr_t)code);
    const char *name = basename(code->path);
    if (!data && *code->build_id)
        data = data_file_open(&cache->types, code->path, code->build_id, name);
    int descriptor = data ? -1 : mapped_file_open(tid, address);
    if (descriptor >= 0) {
        char *link = xasprintf("/proc/self/fd/%d", descriptor);
        data = data_file_open(&cache->types, link, code->build_id, name);
        free(link);
        close(descriptor);
    }
    if (data)
        map_put(&cache->data, (uintptr_t)code, (uintptr_t)data);
    return data;
}

static void add_module(struct modules *modules, struct module_cache *cache,
                       const struct mapping *mapping)
{
    struct placed_file placed = modules->space.files.items[mapping->site];
    pid_t tid = modules->space.pid;
    const struct loaded_module *last = VEC_LAST(modules->list);
    if (placed.file->is_agent || placed.file->path[0] != '/' ||
        (last && mapping->start < last->end))
        return;
    code_file_load(placed.file, &cache->stacks, tid, mapping->start);
    struct data_file *data =
        placed.file->segments.count ? open_data(cache, placed.file, tid, mapping->start) : NULL;
    if (!data)
        return;
    uint64_t address = mapping->end - 1; /* its start may come before the segment's */
    VEC_EACH (segment, placed.file->segments)
        if (segment->is_code && placed.base + segment->offset < mapping->end &&
            placed.base + segment->offset + segment->size > mapping->start)
            address = placed.base + segment->offset;
    uint64_t bias = address - code_file_address(placed.file, address - placed.base);
    VEC_PUSH(modules->list, (struct loaded_module){bias + placed.file->segments.items->address,
                                                   bias + data_file_end(data), bias,
                                                   basename(placed.file->path), data});
}

static int compare_mappings(const void *first, const void *second)
{
    return ORDER(((const struct mapping *)first)->start, ((const struct mapping *)second)->start);
}

/* Else a type that one program only declares might be taken from another. */
static bool has_only_files_of(const struct module_cache *cache, const struct address_space *space)
{
    MAP_EACH (entry, cache->data) {
        bool is_mapped = false;
        VEC_EACH (placed, space->files)
            is_mapped |= (uintptr_t)placed->file == entry->key;
        if (!is_mapped)
            return false;
    }
    return true;
}

void modules_read(struct modules *modules, struct module_cache **cache, pid_t tid)
{
    for (;;) {
        if (!*cache) {
            *cache = xcalloc(1, sizeof **cache);
            stacks_init(&(*cache)->stacks);
        }
        *modules = (struct modules){{&(*cache)->stacks, .pid = tid},
                                    .types = &(*cache)->types,
                                    .stack_types = &(*cache)->stack_types};
        address_space_read(&modules->space, &(*cache)->code, tid);
        if (has_only_files_of(*cache, &modules->space) && !module_cache_changed(*cache))
            break;
        modules_free(modules);
        module_cache_free(*cache);
        *cache = NULL;
    }
    mapping_list mappings = {0};
    mappings_list(&modules->space.mappings, &mappings);
    VEC_SORT(mappings, compare_mappings);
    VEC_EACH (mapping, mappings)
        if (mapping->kind == MAPPING_FILE)
            add_module(modules, *cache, mapping);
    VEC_FREE(mappings);
}

const struct loaded_module *modules_find(const struct modules *modules, uint64_t address)
{
    const struct loaded_module *module = modules->list.items;
    if (!modules->list.count || address < module->start)
        return NULL;
    for (size_t count = modules->list.count; count > 1; count -= count / 2)
        module += module[count / 2].start <= address ? count / 2 : 0;
    return address < module->end ? module : NULL;
}

void modules_free(struct modules *modules)
{
    address_space_free(&modules->space);
    VEC_FREE(modules->list);
}
