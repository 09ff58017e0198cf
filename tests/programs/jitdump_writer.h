/* Writes jitdump records, for the small JIT and for the reader's unit test. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define DUMP_WORDS(file, ...) \
    fwrite((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}), 1, file)

static inline uint64_t dump_pair(uint64_t first, uint64_t second)
{
    return first | second << 32;
}

static inline void dump_header(FILE *file, uint64_t time)
{
    DUMP_WORDS(file, dump_pair(0x4A695444, 1), dump_pair(40, 62), 0, time, 0);
}

/* Line `first_line + i` starts at `offsets[i]`. The file's name is given as `size` bytes. */
static inline void dump_lines(FILE *file, uint64_t address, const char *source, size_t size,
                              uint64_t first_line, const unsigned offsets[2])
{
    DUMP_WORDS(file, dump_pair(2, 32 + 2 * (16 + size)), 0, address, 2);
    for (unsigned i = 0; i < 2; i++) {
        DUMP_WORDS(file, address + offsets[i] + 0x40, first_line + i);
        fwrite(source, size, 1, file);
    }
}

static inline void dump_load(FILE *file, uint64_t time, uint64_t index, uint64_t address,
                             const char *name, const void *code, size_t size)
{
    DUMP_WORDS(file, dump_pair(0, 56 + strlen(name) + 1 + size), time, 0, address, address, size,
               index);
    fwrite(name, strlen(name) + 1, 1, file);
    fwrite(code, size, 1, file);
}

static inline void dump_move(FILE *file, uint64_t time, uint64_t index, uint64_t from, uint64_t to,
                             size_t size)
{
    DUMP_WORDS(file, dump_pair(1, 64), time, 0, to, from, to, size, index);
}
