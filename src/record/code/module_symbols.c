#include "record/code/module_symbols.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/code/mapped_file.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(int descriptor, const char *path)
{
    struct stat held, named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/* Closes the descriptor. Its path, if it still has that, leads to a debug file beside it. */
static struct symbol_file *open_descriptor(const struct code_module *module, int descriptor)
{
    if (descriptor < 0)
        return NULL;
    char *link = xasprintf("/proc/self/fd/%d", descriptor);
    struct symbol_file *file = NULL;
    if (is_same_file(descriptor, module->path))
        file = symbol_file_open(module->path, module->build_id, &(struct error){0});
    if (!file) /* also if the program has deleted it just now */
        file = symbol_file_open(link, module->build_id, &(struct error){0});
    free(link);
    close(descriptor);
    return file;
}

struct symbol_file *module_symbols_open(const struct code_module *module)
{
    struct symbol_file *file = open_descriptor(module, module->descriptor);
    if (!file && !text_starts_with(module->path, "/proc/self/"))
        file = symbol_file_open(module->path, module->build_id, &(struct error){0});
    if (!file && module->pid)
        file = open_descriptor(module, mapped_file_open((pid_t)module->pid, module->start));
    return file;
}

bool module_find_package(const struct code_module *module, package_finder *find,
                         struct package *package)
{
    char *root = xasprintf("/proc/%u/root", module->pid);
    bool has_root = access(root, X_OK) == 0;
    bool can_ask = has_root || package_is_here(module->path, module->build_id);
    if (can_ask)
        *package = find(has_root ? root : "", module->path);
    free(root);
    return can_ask;
}
