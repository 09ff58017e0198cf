/* Whether a program can take the agent. Preloading it into one that cannot would make that
 * program's loader complain or fail. Allocates nothing, and keeps no descriptor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum exec_verdict {
    EXEC_FOLLOWED, /* or nothing is known against it */
    EXEC_MISSING,  /* the exec is going to fail */
    EXEC_STATIC,
    EXEC_PRIVILEGED, /* set-uid, set-gid or file capabilities */
    EXEC_OTHER_ARCHITECTURE,
    EXEC_OTHER_LIBC, /* musl, or a glibc that is too old */
    EXEC_AGENT_OUT_OF_REACH,
    EXEC_OTHER_RECORDING,
    EXEC_VERDICTS,
};

/* A static or privileged program ignores the agent, and may pass it on to its children. */
static inline bool exec_tolerates_agent(enum exec_verdict verdict)
{
    return verdict <= EXEC_PRIVILEGED;
}

/* Scripts are judged by their interpreter. */
enum exec_verdict executable_inspect(int folder, const char *path, const char *agent_path);

/* The file that execvp would run for `name`, given the value of PATH or NULL. */
bool executable_search(const char *name, const char *search_path, char *found, size_t size);

bool executable_is_readable(const char *path);
