/* The holders that scans have found, kept for the profiles to come. */
#pragma once

#include "profile/holders.h"
#include "record/heap/ledger.h"

/* A zeroed one is empty. */
struct forests {
    VEC(struct kept_forest) kept;
    size_t holding_count;
};

/* Takes over the forest, which was found when the image had `bytes` live. Whatever its moment, it
 * also stands for the image's peak until one with more bytes comes. False if too much is kept. */
bool forests_add(struct forests *forests, struct process_table *table, struct image *image,
                 struct holder_forest *forest, uint64_t bytes);

/* For an image that turns out to go on: its scan is no longer that of its end. */
void forests_forget_end(struct forests *forests, struct process_table *table, uint64_t image_id);

void forests_forget(struct forests *forests, struct process_table *table, uint64_t image_id);

/* Adds them to a profile whose processes have just been listed. */
void forests_describe(const struct forests *forests, struct profile *profile);

void forests_free(struct forests *forests, struct process_table *table);
