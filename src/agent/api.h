/* The agent's side of include/cairn.h. Each entry is safe in a signal handler. */
#pragma once

/* Makes confstr answer the header's question. */
void api_hook(void);
