#include "record/code/stacks.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/code/generated.h"
#include "record/code/mapped_file.h"
#include "wire/event.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DELETED " (deleted)"

void stacks_init(struct stacks *stacks)
{
    *stacks = (struct stacks){.lock = PTHREAD_MUTEX_INITIALIZER, .generated = generated_create()};
    stacks->latest_samples = xcalloc(1, sizeof *stacks->latest_samples);
    stack_tree_init(&stacks->tree, stacks);
    VEC_PUSH(stacks->locations_by_address, (struct map){0});
}

void stacks_free(struct stacks *stacks)
{
    VEC_EACH (module, stacks->modules) {
        free(module->path);
        free(module->build_id);
        if (module->descriptor >= 0)
            close(module->descriptor);
    }
    VEC_EACH (map, stacks->locations_by_address)
        map_free(map);
    VEC_FREE(stacks->modules);
    VEC_FREE(stacks->locations);
    VEC_FREE(stacks->locations_by_address);
    free(stacks->latest_samples);
    generated_release(stacks->generated);
    string_table_free(&stacks->module_keys);
    map_free(&stacks->modules_by_key);
    stack_tree_free(&stacks->tree);
}

static bool has_other_root(uint32_t pid)
{
    char path[32];
    struct stat own, other;
    snprintf(path, sizeof path, "/proc/%u/root", pid);
    return stat(path, &other) == 0 && stat("/", &own) == 0 &&
           (own.st_dev != other.st_dev || own.st_ino != other.st_ino);
}

/* The loader names a library by a link, and the kernel by its file. */
static char *resolve_links(const char *path, uint32_t pid)
{
    bool is_per_process = text_starts_with(path, "/proc/") || text_starts_with(path, "/dev/");
    char *real =
        *path == '/' && !is_per_process && !has_other_root(pid) ? realpath(path, NULL) : NULL;
    return real ? real : xstrdup(path);
}

static string_id module_key(struct stacks *stacks, const char *path, const char *build_id,
                            uint64_t inode)
{
    char *text = xasprintf("%s %" PRIu64 " %s", build_id, inode, path);
    string_id key = string_table_add(&stacks->module_keys, text);
    free(text);
    return key;
}

/* Whether the path may stand for another file in each process, or from one moment to the next. */
static bool is_nameless(const char *path)
{
    return text_starts_with(path, "/dev/fd/") ||
           (text_starts_with(path, "/proc/") && strstr(path, "/fd/")) || strstr(path, DELETED);
}

/* The kernel's name for such a file. Without a build id, only its inode tells it from others. */
static char *find_name(const char *path, const char *build_id, uint32_t pid, uint64_t start,
                       uint64_t *inode)
{
    area_list areas = procfs_areas((pid_t)pid, false);
    const struct area *area = mapped_file_area(areas, start);
    char *name = xstrdup(area ? area->name : path), *mark = strstr(name, DELETED);
    if (mark && *build_id)
        *mark = '\0';
    *inode = area && !*build_id ? area->inode : 0;
    areas_free(&areas);
    return name;
}

/* Opens a file that may be gone before the symbolizer gets to it. Otherwise -1. */
static int hold_file(const char *path, uint32_t pid, uint64_t start)
{
    struct stat status;
    if (!pid || *path != '/')
        return -1;
    if (is_nameless(path) || stat(path, &status) < 0)
        return mapped_file_open((pid_t)pid, start);
    if (time(NULL) - status.st_ctime > 2L * WIRE_FRESH_FILE_SECONDS)
        return -1;
    return has_other_root(pid) ? mapped_file_open((pid_t)pid, start) : open_regular_file(path);
}

uint32_t stacks_module(struct stacks *stacks, const char *path, const char *build_id, uint32_t pid,
                       uint64_t start)
{
    uint64_t inode = 0;
    char *name = is_nameless(path) ? find_name(path, build_id, pid, start, &inode) : xstrdup(path);
    pthread_mutex_lock(&stacks->lock);
    string_id key = module_key(stacks, name, build_id, inode);
    uint64_t number = map_get(&stacks->modules_by_key, key);
    if (!number) {
        char *real = resolve_links(name, pid);
        string_id real_key = module_key(stacks, real, build_id, inode);
        if (!(number = map_get(&stacks->modules_by_key, real_key))) {
            number = 1 + VEC_PUSH(stacks->modules,
                                  (struct code_module){xstrdup(real), xstrdup(build_id), pid, start,
                                                       hold_file(path, pid, start)});
            VEC_PUSH(stacks->locations_by_address, (struct map){0});
        }
        map_put(&stacks->modules_by_key, key, number);
        map_put(&stacks->modules_by_key, real_key, number);
        free(real);
    }
    pthread_mutex_unlock(&stacks->lock);
    free(name);
    return (uint32_t)number - 1;
}

uint32_t stacks_location(struct stacks *stacks, uint32_t module, uint64_t address)
{
    pthread_mutex_lock(&stacks->lock);
    struct map *known =
        &stacks->locations_by_address.items[module == PROFILE_NONE ? 0 : module + 1];
    uint64_t number = map_get(known, address);
    if (!number) {
        number = VEC_PUSH(stacks->locations, (struct code_location){module, false, address}) + 1;
        map_put(known, address, number);
    }
    pthread_mutex_unlock(&stacks->lock);
    return (uint32_t)number - 1;
}

uint32_t stacks_reported_location(struct stacks *stacks, uint32_t module, uint64_t address)
{
    uint32_t location = stacks_location(stacks, module, address);
    pthread_mutex_lock(&stacks->lock);
    stacks->locations.items[location].is_reported = true;
    pthread_mutex_unlock(&stacks->lock);
    return location;
}
