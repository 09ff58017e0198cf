/* Reads a held process's memory for a scan, without making a page resident or unsharing one. */
#pragma once

#include "scan/graph.h"

#include <sys/types.h>

struct process_memory {
    pid_t tid; /* any thread that has not ended */
    int pagemap, file;
};

/* False, with errno set, if it may not be read. */
bool process_memory_open(struct process_memory *memory, pid_t tid);
void process_memory_close(struct process_memory *memory);

/* As struct scan_memory describes it. */
bool process_memory_read(void *memory, uint64_t address, void *bytes, size_t size);
struct scan_memory process_memory_reader(struct process_memory *memory);

/* 0 if it is not there. */
uint64_t process_memory_word(struct process_memory *memory, uint64_t address);
