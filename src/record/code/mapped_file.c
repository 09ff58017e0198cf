#include "record/code/mapped_file.h"

#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int open_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
               : -1;
}

const struct area *mapped_file_area(area_list areas, uint64_t address)
{
    VEC_EACH (area, areas)
        if (address >= area->start && address < area->end && area->name[0] == '/')
            return area;
    return NULL;
}

/* These two free the path. */
static int open_and_free(char *path)
{
    int descriptor = open_regular_file(path);
    free(path);
    return descriptor;
}

static int open_if_it_leads_to(const struct area *area, char *link)
{
    char target[PATH_MAX] = "";
    struct stat status;
    if (readlink(link, target, sizeof target - 1) > 0 && strcmp(target, area->name) == 0 &&
        stat(link, &status) == 0 && status.st_ino == area->inode)
        return open_and_free(link);
    free(link);
    return -1;
}

static int open_by_descriptor(pid_t pid, const struct area *area)
{
    char *path = xasprintf("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    int descriptor = -1;
    for (struct dirent *entry; descriptor < 0 && folder && (entry = readdir(folder));)
        descriptor = open_if_it_leads_to(area, xasprintf("%s/%s", path, entry->d_name));
    if (folder)
        closedir(folder);
    free(path);
    return descriptor;
}

static int open_area(pid_t pid, area_list areas, const struct area *area)
{
    int descriptor = open_and_free(xasprintf("/proc/%d/root%s", pid, area->name));
    if (descriptor < 0)
        descriptor = open_regular_file(area->name);
    if (descriptor < 0)
        descriptor = open_and_free(
            xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, area->start, area->end));
    if (descriptor < 0)
        descriptor = open_if_it_leads_to(area, xasprintf("/proc/%d/exe", pid));
    if (descriptor < 0)
        descriptor = open_by_descriptor(pid, area);
    /* In a small file, later segments start at offset 0 as well. */
    const struct area *first = area;
    while (first > areas.items && first[-1].inode == area->inode &&
           (first->offset || (!first[-1].offset && first[-1].end == first->start)))
        first--;
    return descriptor < 0 && !first->offset ? mapped_file_rebuild(pid, first->start) : descriptor;
}

int mapped_file_open(pid_t pid, uint64_t address)
{
    area_list areas = procfs_areas(pid, false);
    const struct area *area = mapped_file_area(areas, address);
    int descriptor = area ? open_area(pid, areas, area) : -1;
    areas_free(&areas);
    return descriptor;
}
