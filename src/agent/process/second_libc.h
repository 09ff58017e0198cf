/* The hooks on the ways in which a libc that dlmopen has loaded starts programs. Each goes on to
 * that libc's own function, with its environment and its errno. */
#pragma once

#include <link.h>

/* The module need not be relocated yet. */
void second_libc_follow(const struct link_map *module);
