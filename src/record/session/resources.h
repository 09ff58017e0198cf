/* What a recorder needs of the system. It gets these before the program starts, or refuses. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Raises the limits that can be raised, and fits malloc and threads to the others. Call it first,
 * before there is a second thread. */
void resources_prepare(void);

/* Reserves `wanted` threads, or else `needed`, and gives their number. Checks that there are
 * descriptors and memory for them to work with. */
bool resources_reserve(size_t needed, size_t wanted, size_t *threads, struct error *error);
