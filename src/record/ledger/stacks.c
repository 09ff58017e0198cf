#include "record/ledger/stacks.h"

#include "base/memory.h"
#include "record/ledger/generated.h"

void stacks_init(struct stacks *stacks)
{
    *stacks = (struct stacks){.lock = PTHREAD_MUTEX_INITIALIZER, .generated = generated_create()};
    stacks->latest_samples = xcalloc(1, sizeof *stacks->latest_samples);
    stack_tree_init(&stacks->tree);
    VEC_PUSH(stacks->locations_by_address, (struct map){0});
}

void stacks_free(struct stacks *stacks)
{
    VEC_EACH (module, stacks->modules) {
        free(module->path);
        free(module->build_id);
    }
    VEC_EACH (map, stacks->locations_by_address)
        map_free(map);
    VEC_FREE(stacks->modules);
    VEC_FREE(stacks->locations);
    VEC_FREE(stacks->locations_by_address);
    free(stacks->latest_samples);
    generated_release(stacks->generated);
    string_table_free(&stacks->module_keys);
    stack_tree_free(&stacks->tree);
}

uint32_t stacks_module(struct stacks *stacks, const char *path, const char *build_id, uint32_t pid,
                       uint64_t start)
{
    char *key = xasprintf("%s %s", build_id, path);
    pthread_mutex_lock(&stacks->lock);
    uint32_t index = string_table_add(&stacks->module_keys, key) - 1;
    free(key);
    if (index == stacks->modules.count) {
        VEC_PUSH(stacks->modules,
                 (struct code_module){xstrdup(path), xstrdup(build_id), pid, start});
        VEC_PUSH(stacks->locations_by_address, (struct map){0});
    }
    pthread_mutex_unlock(&stacks->lock);
    return index;
}

uint32_t stacks_location(struct stacks *stacks, uint32_t module, uint64_t address)
{
    pthread_mutex_lock(&stacks->lock);
    struct map *known =
        &stacks->locations_by_address.items[module == PROFILE_NONE ? 0 : module + 1];
    uint64_t number = map_get(known, address);
    if (!number) {
        number = VEC_PUSH(stacks->locations, (struct code_location){module, address}) + 1;
        map_put(known, address, number);
    }
    pthread_mutex_unlock(&stacks->lock);
    return (uint32_t)number - 1;
}
