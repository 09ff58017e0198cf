/* This process's resource limits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Soft limits on descriptors, memory and threads are meant for the program, so the recorder raises
 * its own to the hard ones. The program's process restores them just before its exec. */
void limits_raise(void);
void limits_restore(void);

/* Likewise for the size of files, but for good. */
void limits_raise_file_size(void);

/* The most memory that the process may map; UINT64_MAX if nothing would refuse it any. */
uint64_t limits_memory(void);

/* The bytes that this process could still map for writing. Allocates nothing. */
uint64_t limits_memory_left(void);

/* The first number that a descriptor cannot have. */
uint64_t limits_descriptors(void);
