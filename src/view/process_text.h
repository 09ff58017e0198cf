/* The summary's table of processes. */
#pragma once

#include "query/processes.h"
#include "view/terminal.h"

/* A few lines, however many processes there are. */
void print_processes(const struct terminal *terminal, const struct profile *profile,
                     const struct process_list *list);
