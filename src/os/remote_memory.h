/* Reaches the memory of another process, which runs on undisturbed. Any of its threads names it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { REMOTE_PAGE = 4096 };

/* All of the bytes, or false with errno set. */
bool remote_read(pid_t tid, uint64_t address, void *bytes, size_t size);
bool remote_write(pid_t tid, uint64_t address, const void *bytes, size_t size);

/* Keeps the page that it read last. */
struct remote_words {
    pid_t tid;
    uint64_t page_address; /* 0: none yet */
    uint64_t page[REMOTE_PAGE / 8];
};

/* For struct unwind_memory. */
bool remote_read_word(void *words, uint64_t address, uint64_t *value);
