/* What every fuzz target has. None can open a file to read, so a path in an input leads nowhere. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The target defines these two. The first calls fuzz_seed for each input to start from. */
void fuzz_make_seeds(void);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_seed(const void *data, size_t size);

/* A new file in memory with this content. */
int fuzz_file(const void *data, size_t size);

/* Ends the run, as a crash does. */
void fuzz_require(int condition, const char *what);
