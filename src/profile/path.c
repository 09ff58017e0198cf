#include "profile/file.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_NAME_IN_PATH = 200 };

char *profile_path_stem(const char *path)
{
    char *stem = xstrdup(path), *suffix = strrchr(stem, '.');
    if (suffix && strcmp(suffix, PROFILE_SUFFIX) == 0)
        *suffix = '\0';
    return stem;
}

char *profile_path_unused(const char *name, unsigned pid, const char *label)
{
    for (unsigned number = 1;; number++) {
        char *path = number == 1 && !*label
                         ? xasprintf("%.*s.%u" PROFILE_SUFFIX, MAX_NAME_IN_PATH, name, pid)
                         : xasprintf("%.*s.%u.%s%u" PROFILE_SUFFIX, MAX_NAME_IN_PATH, name, pid,
                                     label, number);
        if (lstat(path, &(struct stat){0}) != 0)
            return path;
        free(path);
    }
}
