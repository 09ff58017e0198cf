/* The names of profiles' files. The caller frees each result. */
#pragma once

#define PROFILE_SUFFIX ".cairn"

/* Without a final PROFILE_SUFFIX. */
char *profile_path_stem(const char *path);

/* NAME.PID.LABELN.cairn with the lowest N that is not in the current folder. Without a label, the
 * first is NAME.PID.cairn. One process may be recorded twice, and pids repeat in containers. */
char *profile_path_unused(const char *name, unsigned pid, const char *label);
