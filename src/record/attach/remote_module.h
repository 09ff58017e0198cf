/* Reads the headers and exported symbols of a module in another process's memory. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { MOST_SEGMENTS = 32 };

struct remote_module {
    pid_t tid;
    uint64_t bias, entry;
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t segment_count;
    uint64_t symbols, names, gnu_hash, sysv_hash; /* addresses, or 0 */
};

/* From the address of its ELF header, or from that of its program headers as the auxiliary vector
 * gives it. False if there is no such module. */
bool remote_module_at(pid_t tid, uint64_t header, struct remote_module *module);
bool remote_module_of_program(pid_t tid, uint64_t segments, size_t count,
                              struct remote_module *module);

/* False unless the module defines the name. `st_value` is made an address, unless the symbol is
 * thread-local. */
bool remote_module_find(const struct remote_module *module, const char *name, Elf64_Sym *symbol);

/* 0 unless it defines the name. */
uint64_t remote_module_address(const struct remote_module *module, const char *name);
