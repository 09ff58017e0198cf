#include "record/patch/module_file.h"

#include "base/memory.h"
#include "record/code/mapped_file.h"
#include "symbol/elf/file_guard.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static struct elf_image *open_build(const char *path, const char *build_id)
{
    struct error ignored = {0};
    struct elf_image *image = elf_image_open(path, ELF_MAP, &ignored);
    if (image && strcmp(image->build_id, build_id) == 0)
        return image;
    elf_image_close(image);
    return NULL;
}

/* Without a build id, nothing shows that the path means the same file here as it does there. */
struct elf_image *module_file_open(const struct wire_module *module, const char *build_id,
                                   uint32_t pid)
{
    struct elf_image *image = *build_id || !pid ? open_build(module->path, build_id) : NULL;
    int file = image || !pid ? -1 : mapped_file_open((pid_t)pid, module->start);
    if (file < 0)
        return image;
    char *path = xasprintf("/proc/self/fd/%d", file);
    image = open_build(path, build_id);
    free(path);
    close(file);
    return image;
}

/* The caller frees it. NULL if the file cannot be read. */
static char *read_build_id(uint32_t pid, uint64_t start)
{
    int file = mapped_file_open((pid_t)pid, start);
    if (file < 0)
        return NULL;
    char *path = xasprintf("/proc/self/fd/%d", file);
    file_guard_enter();
    struct elf_image *image = elf_image_open(path, ELF_MAP, &(struct error){0});
    char *build_id = image ? xstrdup(image->build_id) : NULL;
    elf_image_close(image);
    file_guard_leave();
    free(path);
    close(file);
    return build_id;
}

static bool begins_module(const area_list *areas, const struct area *area)
{
    bool has_code = false;
    for (const struct area *part = area;
         part < areas->items + areas->count && part->inode == area->inode; part++)
        has_code |= part->is_executable;
    return has_code && area->inode && !area->offset && !area->is_shared;
}

void module_files_visit(uint32_t pid,
                        void (*visit)(void *context, const struct wire_module *module,
                                      const char *build_id, uint32_t pid),
                        void *context)
{
    char link[32], program[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", procfs_living_thread((pid_t)pid));
    if (readlink(link, program, sizeof program - 1) < 0)
        return;
    area_list areas = procfs_areas((pid_t)pid, false);
    VEC_EACH (area, areas) {
        char *build_id = begins_module(&areas, area) ? read_build_id(pid, area->start) : NULL;
        if (!build_id)
            continue;
        struct wire_module module = {.start = area->start,
                                     .is_program = strcmp(area->name, program) == 0};
        snprintf(module.path, sizeof module.path, "%s", area->name);
        visit(context, &module, build_id, pid);
        free(build_id);
    }
    areas_free(&areas);
}
