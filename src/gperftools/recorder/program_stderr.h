/* The program's stderr, for lines about what the recorder does unasked. The recorder keeps only a
 * regular file open: a pipe or a terminal must end when the program closes it. */
#pragma once

#include "gperftools/recorder/target.h"

#include <sys/stat.h>

struct program_stderr {
    const struct target *target; /* NULL if nothing is to be written */
    struct stat file;
};

/* The file that it is now. */
struct program_stderr program_stderr_find(const struct target *target);

/* Does nothing if the program has since replaced it, or it cannot be reached. */
void program_stderr_say(const struct program_stderr *stream, const char *line);
