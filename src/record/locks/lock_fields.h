/* Finds the field of a global that a lock is, by the debug information. */
#pragma once

#include "record/remote/code_file.h"

/* The file that was read last. NULL is empty. */
struct lock_fields;

/* As in ".shards[2].mutex", or "" if the variable is the lock; for the caller to free. `address` is
 * the file's own. NULL if it has no debug information, or too much to read between two polls. */
char *lock_fields_find(struct lock_fields **fields, const struct code_file *file, uint64_t address);

void lock_fields_free(struct lock_fields *fields);
