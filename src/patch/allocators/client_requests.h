/* Finds where a program describes its pools to Valgrind. Each request is a fixed run of
 * instructions that does nothing outside Valgrind, so it can be patched without being moved. */
#pragma once

#include "patch/module_code.h"
#include "wire/patch/trampoline.h"

/* Writes up to `most` patches, and returns how many there are. */
size_t client_requests_find(const struct module_code *code, struct patch *patches, size_t most);
