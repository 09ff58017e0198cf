/* The threads of a process that stands still, as a scan takes them. */
#pragma once

#include "os/hold.h"
#include "record/heap/image.h"
#include "record/scan/memory.h"

struct still_threads {
    VEC(struct scan_thread) scanned;
    VEC(bool) are_interrupted; /* so that locals may lie just below the stack pointer */
};

/* With `held` NULL, for a process whose one thread waits for the recorder; false if it does not.
 * The threads are added to a zeroed list. */
bool still_threads_read(struct still_threads *threads, const struct image *image,
                        struct process_memory *memory, const area_list *areas,
                        const held_thread_list *held);

/* Keeps a block alive, as if a register of the first thread pointed to it. */
void still_threads_add_pointer(struct still_threads *threads, uint64_t pointer);

void still_threads_free(struct still_threads *threads);

/* Whether any thread waits for the recorder, and has left its registers. */
bool agent_is_waiting(const struct image *image, struct process_memory *memory);

/* In the middle of realloc, a block's contents may be in no block that is known. */
bool thread_is_moving(const struct held_thread *thread, const struct wire_scan_layout *layout,
                      struct process_memory *memory);
