/* Debug files from the debuginfod servers that DEBUGINFOD_URLS names. Any thread may call. */
#pragma once

#include <stdbool.h>

enum served_file { SERVED_DEBUG_FILE, SERVED_PROGRAM, SERVED_KINDS };

/* The path of the file in the client's cache, for the caller to free, or NULL. Once a request has
 * stalled or failed to connect, the servers are not asked again. */
char *debug_server_fetch(const char *build_id, enum served_file kind);

/* Whether that has happened, or the client library is missing. */
bool debug_server_has_failed(void);
