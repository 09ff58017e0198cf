/* Which distribution and package a file has come from, and so where its debug file is to be had. */
#pragma once

#include <stdbool.h>

/* Both are plain words, fit for a command line, or "" if they are not known. */
struct package {
    char distribution[32]; /* the ID of os-release */
    char name[96];
};

/* Whether Cairn's own system has this build at this path, and so can be asked about it. */
bool package_is_here(const char *path, const char *build_id);

/* These take the path of a file within the system at `root`, which is "" for Cairn's own. */

/* Quick. It leaves out the name, and so takes any file in the system's folders for packaged. */
struct package package_guess(const char *root, const char *path);

/* Also asks dpkg's lists of files, if there are any. That may take tens of milliseconds. */
struct package package_find(const char *root, const char *path);
