/* Reading a mapped file that someone may overwrite: survive it, and find out afterwards. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Between these two calls, a page that the calling thread can no longer read, because its file was
 * cut short, reads as zeros instead of raising SIGBUS. The second says whether that happened. */
void file_guard_enter(void);
bool file_guard_leave(void);

/* Whether `path` still names the file that `before` describes, and it has been written to since.
 * A file that was deleted or replaced by a rename keeps its contents. */
bool file_was_rewritten(const char *path, const struct stat *before);
