/* Puts the agent into a program's environment, or takes it out. Allocates nothing: the agent calls
 * this between vfork and exec. A NULL environment is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define AGENT_FILE_NAME "libcairn.so"

/* Whether a mapped file's name is that of the agent, or of the gperftools drop-in. gperftools' own
 * library has a longer version. */
bool is_agent_file_name(const char *name);

struct injection {
    const char *agent_path;   /* with no space or colon, at which LD_PRELOAD is split */
    const char *ticket_entry; /* "VARIABLE=value" */
};

/* The value of a variable, or NULL. */
const char *environment_get(char *const *environment, const char *name);

/* Whether the agent is preloaded first, and the ticket is there. */
bool environment_is_injected(char *const *environment, const struct injection *injection);

/* The bytes that environment_rewrite needs. */
size_t environment_rewrite_size(char *const *environment, const struct injection *injection);

/* A copy in `space`, with no trace of any agent, and then with this one if `inject`. It points to
 * the old entries. */
char **environment_rewrite(char *const *environment, const struct injection *injection, bool inject,
                           void *space);
