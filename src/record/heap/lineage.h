/* Enters the agent's images in the table of processes. It finds who started whom, and keeps track
 * of the programs that were started and have not reported yet. Times are as in that table. */
#pragma once

#include "record/heap/image.h"
#include "record/processes/table.h"

/* Enough of an ended image for its successor and its orphans to find their parent. */
struct ended_image {
    struct wire_identity identity;
    struct process_entry *entry;
};

struct expected_program {
    uint32_t pid; /* in its own namespace */
    struct process_entry *entry;
};

enum { LINEAGE_HISTORY = 1024, MAX_EXPECTED_PROGRAMS = 1024 };

/* A zeroed one is empty, once it has its table. */
struct lineage {
    struct process_table *table;
    VEC(struct image *) running;
    size_t nameless_count;                 /* of images, running or ended, without an entry */
    VEC(struct expected_program) expected; /* from the oldest */
    struct process_entry *root;            /* adopts those whose parent is unknown */
    struct ended_image history[LINEAGE_HISTORY];
    size_t history_count;
};

/* Adds an image that has not said who it is yet. The lineage owns it. */
struct image *lineage_add(struct lineage *lineage, struct wire_identity identity);

/* The running image of that id, or NULL. */
struct image *lineage_find(const struct lineage *lineage, uint64_t image_id);

/* Gives it an entry, once it has its name and allocator. */
void lineage_begin(struct lineage *lineage, struct image *image, const char *command,
                   uint64_t time_ns);

/* Whether it is a fork that has done nothing but call exec, and so needs no row. */
bool image_is_parents_work(const struct image *image);

/* Brings its entry, if it has one, up to date. */
void image_update_entry(struct image *image, struct residency residency);

/* Hands over the totals, which must have ended, and frees the image. */
void lineage_end(struct lineage *lineage, struct image *image, struct residency residency,
                 uint64_t time_ns);

/* `starter` is NULL for the command itself. With `has_started`, the program may have reported. */
void lineage_expect(struct lineage *lineage, struct image *starter, const struct wire_exec *exec,
                    bool has_started, uint64_t time_ns);

/* For a program that `starter` could not start. */
void lineage_stop_expecting(struct lineage *lineage, const struct image *starter, uint32_t pid);

void lineage_free(struct lineage *lineage);
