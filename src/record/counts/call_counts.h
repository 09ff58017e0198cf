/* Reads the threads' counters of calls, and books them on sites. Only the draining thread calls
 * this. Each function does nothing, or fails, if `counts` is NULL. */
#pragma once

#include "record/common/channel.h"
#include "record/counts/count_plans.h"
#include "record/heap/ledger.h"

/* Takes the plans over. */
struct call_counts *call_counts_new(struct ledger *ledger, struct channel *channel,
                                    struct count_plans *plans);
void call_counts_free(struct call_counts *counts);

/* These apply WIRE_COUNT_PLAN, WIRE_CALL_COUNTER, WIRE_COUNTERS_END and WIRE_UNCOUNTED. They are
 * false for junk. */
bool call_counts_answer(struct call_counts *counts, const struct image *image,
                        const struct wire_module *module, const char *build_id);
bool call_counts_add(struct call_counts *counts, struct image *image, uint32_t thread,
                     const struct wire_counter *counter);
bool call_counts_end_owner(struct call_counts *counts, struct image *image, uint64_t owner);
bool call_counts_note_failure(struct call_counts *counts, const struct image *image, uint64_t site);

/* Books what a running image has counted so far. */
void call_counts_read(struct call_counts *counts, struct image *image);

/* The same for the last time, after which its slots are free. */
void call_counts_end_image(struct call_counts *counts, struct image *image);

/* After ledger_fold_threads, with its result. */
void call_counts_renumber(struct call_counts *counts, const struct image *image,
                          const uint32_t *sites);

void call_counts_add_notes(struct call_counts *counts, struct notes *notes);
