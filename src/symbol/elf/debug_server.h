/* Debug files from the debuginfod servers that DEBUGINFOD_URLS names. Any thread may call. */
#pragma once

/* The path of the file in the client's cache, for the caller to free, or NULL. Once a request has
 * stalled or failed to connect, the servers are not asked again. */
char *debug_server_fetch(const char *build_id);
