#include "query/path_groups.h"

#include "base/memory.h"

struct path_groups path_groups_begin(const struct paths *paths)
{
    struct path_groups groups = {0};
    VEC_RESERVE(groups.paths.all, paths->all.count);
    VEC_EACH (path, paths->all)
        VEC_PUSH(groups.paths.all, (struct path){.parent = path->parent});
    VEC_PUSH(groups.keys, 0);
    return groups;
}

void path_groups_free(struct path_groups *groups)
{
    paths_free(&groups->paths);
    map_free(&groups->numbers);
    VEC_FREE(groups->keys);
}

uint32_t path_groups_put(struct path_groups *groups, size_t path, uint64_t key)
{
    uint64_t group = map_get(&groups->numbers, key);
    if (!group) {
        group = VEC_PUSH(groups->keys, key);
        map_put(&groups->numbers, key, group);
    }
    return groups->paths.all.items[path].place = (uint32_t)group;
}

int64_t *path_groups_sum(const struct path_groups *groups, const int64_t *cumulative)
{
    bool *outermost = paths_find_outermost(&groups->paths, groups->keys.count);
    int64_t *sums = xcalloc(groups->keys.count, sizeof *sums);
    for (size_t path = 1; path < groups->paths.all.count; path++)
        if (outermost[path])
            sums[groups->paths.all.items[path].place] += cumulative[path];
    free(outermost);
    return sums;
}
