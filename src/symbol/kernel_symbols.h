/* The names of the running kernel's functions. One thread at a time may use them. */
#pragma once

#include <stdint.h>

#define KERNEL_SYMBOLS_PATH "/proc/kallsyms"

struct kernel_symbols;

/* Quick: the file is read by look-ups, once, and only as far as they need. */
struct kernel_symbols *kernel_symbols_open(const char *path);

/* NULL outside every function, or if addresses are hidden. Lasts until the next call. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address);

void kernel_symbols_close(struct kernel_symbols *symbols);
