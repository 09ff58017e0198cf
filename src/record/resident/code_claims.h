/* The claims that follow from a process's code. */
#pragma once

#include "os/procfs.h"
#include "record/resident/facts.h"

/* What the headers of the loaded modules tell beside their addresses. */
struct module_traits {
    uint64_t tls_bytes; /* the loader maps the main thread's copy by itself */
    bool has_allocator; /* as a library, which a plugin may use beside glibc's */
    bool has_go;        /* whose runtime may map its own memory by direct system calls */
};

bool is_cairns_area(const struct area *area);
bool area_is_libc(const struct area *area);

/* Of a library that is nothing but an allocator, by its name. */
bool area_is_allocator_library(const struct area *area);

/* Claims all that each module spans. The kernel shows its zeroed data as anonymous memory. */
struct module_traits claim_modules(struct heap_facts *facts, pid_t pid, const area_list *areas);

/* Gives OWNER_LINKED_ALLOCATOR the own mappings that an allocator made, and returns the name of the
 * one with the most, or NULL. `verdicts` remembers each mapper's answer; free it with map_free. */
const char *claim_linked_allocators(struct heap_facts *facts, pid_t pid, struct map *verdicts);
