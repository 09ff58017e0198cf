#include "record/session/rescue.h"

#include "base/memory.h"
#include "os/limits.h"
#include "profile/file.h"

#include <fcntl.h>
#include <unistd.h>

static char *write_in(const char *folder, const struct profile *profile)
{
    char *path = xasprintf("%s/cairn-XXXXXX" PROFILE_SUFFIX, folder);
    int file = mkostemps(path, strlen(PROFILE_SUFFIX), O_CLOEXEC);
    if (file >= 0) {
        close(file);
        if (profile_write(profile, path, &(struct error){0}))
            return path;
        unlink(path);
    }
    free(path);
    return NULL;
}

char *rescue_profile(const struct profile *profile, struct error *error)
{
    const char *folders[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm", getenv("HOME")};
    limits_raise_file_size();
    char *path = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !path; i++)
        path = folders[i] && *folders[i] ? write_in(folders[i], profile) : NULL;
    struct error cause = *error;
    if (path)
        error_format(error, "%s; saved the profile as %s instead", cause.message, path);
    else
        error_format(error, "%s; no folder for temporary files could take the profile either",
                     cause.message);
    return path;
}
