#include "service/rotation.h"

#include "base/memory.h"
#include "profile/file.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

struct rotation rotation_begin(const char *path, size_t keep)
{
    return (struct rotation){profile_path_stem(path), .keep = keep};
}

/* By the time of its end, so that names sort by age, across restarts too. */
static char *choose_path(const struct rotation *rotation, const struct profile *interval)
{
    for (uint64_t ms = (interval->start_unix_ns + interval->duration_ns) / 1000000;; ms++) {
        char date[32];
        strftime(date, sizeof date, "%Y%m%dT%H%M%S",
                 gmtime_r(&(time_t){(time_t)(ms / 1000)}, &(struct tm){0}));
        char *path =
            xasprintf("%s.%s.%03uZ" PROFILE_SUFFIX, rotation->stem, date, (unsigned)(ms % 1000));
        if (lstat(path, &(struct stat){0}) != 0)
            return path;
        free(path);
    }
}

/* Somebody may have put another file in its place. */
static void delete_if_unchanged(const struct rotated_file *file)
{
    struct stat now;
    const struct stat *then = &file->status;
    if (lstat(file->path, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
        now.st_size == then->st_size &&
        memcmp(&now.st_mtim, &then->st_mtim, sizeof now.st_mtim) == 0)
        unlink(file->path);
}

bool rotation_write(struct rotation *rotation, const struct profile *interval, struct error *error)
{
    struct rotated_file file = {.path = choose_path(rotation, interval)};
    bool is_written = profile_write(interval, file.path, error);
    rotation->written += is_written;
    if (!is_written || !rotation->keep || lstat(file.path, &file.status) != 0) {
        free(file.path);
        return is_written;
    }
    if (VEC_PUSH(rotation->files, file) == rotation->keep) {
        struct rotated_file *files = rotation->files.items;
        delete_if_unchanged(&files[0]);
        free(files[0].path);
        memmove(files, files + 1, --rotation->files.count * sizeof *files);
    }
    return true;
}

void rotation_free(struct rotation *rotation)
{
    VEC_EACH (file, rotation->files)
        free(file->path);
    VEC_FREE(rotation->files);
    free(rotation->stem);
}
