/* Decides when heaps are scanned, and keeps the results. A scan needs the ledger to stand still, so
 * all of this is for the draining thread. */
#pragma once

#include "record/resident/monitor.h"
#include "record/scan/image_scan.h"

/* The ledger's settings give the mode. */
struct scanner *scanner_new(struct ledger *ledger, struct monitor *monitor,
                            struct wire_control *control, uint32_t command_pid,
                            struct catch_up catch_up);
void scanner_free(struct scanner *scanner);

/* These two are called within a round, for a thread that waits. The first is for a change of the
 * image's `ending`. It returns true if the image is to be scanned, and then has the monitor take
 * its last reading afterwards. The second returns false for a request that is not about scans. */
bool scanner_notice_ending(struct scanner *scanner, struct image *image, struct wire_ring *ring);
bool scanner_notice_request(struct scanner *scanner, const struct image *image,
                            struct wire_ring *ring, uint64_t request, const char *text);

/* Just before an image ends. */
void scanner_notice_end(struct scanner *scanner, struct image *image, struct bypass bypass);

/* After each round: scans for those threads, and lets them go on. */
void scanner_serve(struct scanner *scanner);
bool scanner_has_waiters(const struct scanner *scanner);

/* For a mark that has just been set from outside. */
void scanner_mark(struct scanner *scanner, const char *name);

/* Finds the holders of every running image, for one snapshot. Until scanner_end_snapshot, their
 * sites have lost and reachable bytes. Fails if not one can be scanned. */
bool scanner_begin_snapshot(struct scanner *scanner, struct error *error);

/* For every snapshot, once its processes have been listed: adds the holders and the notes. */
void scanner_end_snapshot(struct scanner *scanner, struct profile *profile);
