#include "symbol/elf/debug_store.h"

#include "base/memory.h"
#include "base/vec.h"
#include "symbol/elf/elf_image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <unistd.h>

struct entry {
    char *key, *path;
    bool is_by_build_id;
};

static VEC(struct entry) entries;

/* The file must be a regular one. "" if it has none, and NULL if it is no ELF file. */
static char *read_build_id(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    char *build_id = NULL;
    if (elf_kind(elf) == ELF_K_ELF) {
        const void *id = NULL;
        ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
        build_id = bytes_to_hex((struct bytes){id, size > 0 ? (size_t)size : 0});
    }
    elf_end(elf);
    close(descriptor);
    return build_id;
}

/* Split units have no build id. Their own ids are checked when they are read. */
static bool add_file(const char *path)
{
    const char *name = basename(path);
    const char *key = fnmatch("*.dwp", name, 0) == 0   ? DEBUG_STORE_PACKAGES
                      : fnmatch("*.dwo", name, 0) == 0 ? name
                                                       : NULL;
    struct entry entry = {key ? xstrdup(key) : read_build_id(path), .is_by_build_id = !key};
    if (!entry.key)
        return false;
    entry.path = xstrdup(path);
    VEC_PUSH(entries, entry);
    return true;
}

/* Links to files count, as in a .build-id folder. Links to folders could lead anywhere. */
static void add_folder(const char *folder, bool is_deep)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    for (FTSENT *found; (found = fts_read(walk));) {
        struct stat status;
        if (found->fts_info == FTS_D && found->fts_level && !is_deep)
            fts_set(walk, found, FTS_SKIP);
        else if (found->fts_info == FTS_F ||
                 (found->fts_info == FTS_SL && stat(found->fts_path, &status) == 0 &&
                  S_ISREG(status.st_mode)))
            add_file(found->fts_path);
    }
    fts_close(walk);
}

bool debug_store_add(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0)
        return FAIL(error, "cannot read %s: %m", path);
    if (S_ISDIR(status.st_mode))
        add_folder(path, true);
    else if (!S_ISREG(status.st_mode) || !add_file(path))
        return FAIL(error,
                    "%s is no program, debug file or folder; unpack a package or an archive first",
                    path);
    return true;
}

void debug_store_add_folder_alone(const char *folder)
{
    add_folder(folder, false);
}

const char *debug_store_next(const char *key, size_t *position)
{
    while (*key && *position < entries.count) {
        const struct entry *entry = &entries.items[(*position)++];
        if (strcmp(entry->key, key) == 0)
            return entry->path;
    }
    return NULL;
}

const char *debug_store_build_id(const char *path)
{
    VEC_EACH (entry, entries)
        if (entry->is_by_build_id && strcmp(entry->path, path) == 0)
            return entry->key;
    return NULL;
}
