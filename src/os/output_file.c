#include "os/output_file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

const char *output_file_option = " with -o";

static char *folder_of(const char *path)
{
    char *copy = xstrdup(path), *folder = xstrdup(dirname(copy));
    free(copy);
    return folder;
}

/* The name at the end of a chain of links, which need not exist. NULL if the chain passes through
 * /proc, whose links stand for open descriptors. */
static char *follow_links(const char *path)
{
    enum { KERNEL_LINK_LIMIT = 40 };
    char *name = xstrdup(path), link[PATH_MAX];
    for (int links = 0; name && links < KERNEL_LINK_LIMIT; links++) {
        ssize_t length = readlink(name, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = 0;
        char *folder = folder_of(name);
        free(name);
        struct statfs system;
        if (statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            name = NULL;
        else
            name = link[0] == '/' ? xstrdup(link) : xasprintf("%s/%s", folder, link);
        free(folder);
    }
    return name;
}

/* Returns the descriptor, or -1. The caller frees `name` in either case. */
static int create_temporary(const char *folder, char **name)
{
    for (unsigned attempt = 0;; attempt++) {
        *name = xasprintf("%s/.cairn-%d-%u.tmp", folder, getpid(), attempt);
        int descriptor = open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
        free(*name);
    }
}

/* Only making a file tells: access() lets root write in /proc, and knows nothing of quotas. */
bool output_file_check_folder(const char *folder, struct error *error)
{
    char *name;
    int descriptor = create_temporary(folder, &name);
    if (descriptor < 0) {
        error_format(error, "cannot create a file in %s: %m; choose another place%s",
                     strcmp(folder, ".") == 0 ? "the current folder" : folder, output_file_option);
    } else {
        close(descriptor);
        unlink(name);
    }
    free(name);
    return descriptor >= 0;
}

/* Sets `target` to the file to create or replace, or to NULL if `path` is written directly. */
static bool find_target(const char *path, char **target, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return FAIL(error, "cannot write %s: %m", path);
    if (exists ? S_ISDIR(status.st_mode) : path[strlen(path) - 1] == '/')
        return FAIL(error, "cannot write %s: it names a folder; give a file name", path);
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return FAIL(error, "cannot write %s: %m; choose another file%s", path, output_file_option);
    *target = exists && !S_ISREG(status.st_mode) ? NULL : follow_links(path);
    return true;
}

bool output_file_check(const char *path, struct error *error)
{
    char *target;
    if (!find_target(path, &target, error))
        return false;
    if (!target)
        return true;
    char *folder = folder_of(target);
    bool ok = output_file_check_folder(folder, error);
    if (!ok)
        error_add_context(error, "cannot write %s", path);
    free(folder);
    free(target);
    return ok;
}

bool output_file_is_ordinary(const char *path)
{
    char *target = NULL;
    bool is_ordinary = find_target(path, &target, &(struct error){0}) && target;
    free(target);
    return is_ordinary;
}

static int open_replacement(struct output_file *file)
{
    char *folder = folder_of(file->target);
    int descriptor = create_temporary(folder, &file->temporary);
    free(folder);
    /* A private file stays private. File systems without modes may refuse. */
    struct stat old;
    if (descriptor >= 0 && stat(file->target, &old) == 0)
        fchmod(descriptor, old.st_mode & ACCESSPERMS);
    return descriptor;
}

bool output_file_open(struct output_file *file, const char *path, struct error *error)
{
    *file = (struct output_file){stdout, .path = path};
    if (!path)
        return true;
    if (!find_target(path, &file->target, error))
        return false;
    int descriptor = file->target ? open_replacement(file)
                                  : open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0) {
        error_format(error, "cannot write %s: %m", path);
        free(file->target);
        free(file->temporary);
        return false;
    }
    file->stream = check_allocation(fdopen(descriptor, "w"));
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &file->file_size_action);
    return true;
}

bool output_flush(FILE *stream, const char *name, struct error *error)
{
    return (fflush(stream) == 0 && !ferror(stream)) || FAIL(error, "cannot write %s: %m", name);
}

bool output_flush_stdout(struct error *error)
{
    return output_flush(stdout, "the standard output", error);
}

/* Unless `ok`, the error is filled in already. */
static bool finish(struct output_file *file, bool ok, struct error *error)
{
    bool closed = fclose(file->stream) == 0;
    if (ok && (!closed || (file->target && rename(file->temporary, file->target) != 0)))
        ok = FAIL(error, "cannot write %s: %m", file->path);
    if (!ok && file->temporary)
        unlink(file->temporary);
    sigaction(SIGXFSZ, &file->file_size_action, NULL);
    free(file->target);
    free(file->temporary);
    return ok;
}

bool output_file_commit(struct output_file *file, struct error *error)
{
    return file->path ? finish(file, output_flush(file->stream, file->path, error), error)
                      : output_flush_stdout(error);
}

static bool is_unchanged(const char *path, const struct stat *before)
{
    struct stat now;
    return stat(path, &now) == 0 && now.st_ino == before->st_ino &&
           now.st_size == before->st_size &&
           memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) == 0;
}

bool output_file_replace(struct output_file *file, const struct stat *before, struct error *error)
{
    int descriptor = fileno(file->stream);
    /* Only root may give a file away. Others can still keep its group. */
    if (fchown(descriptor, before->st_uid, before->st_gid) != 0)
        (void)!fchown(descriptor, (uid_t)-1, before->st_gid);
    bool ok = output_flush(file->stream, file->path, error) &&
              (fsync(descriptor) == 0 || errno == EINVAL ||
               FAIL(error, "cannot write %s: %m", file->path)) &&
              (is_unchanged(file->path, before) ||
               FAIL(error, "another program has written it meanwhile; try again"));
    return finish(file, ok, error);
}
