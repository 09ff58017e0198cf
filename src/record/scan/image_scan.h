/* One scan of one running image: holds it, reads it, lets it go and works out the result. */
#pragma once

#include "base/error.h"
#include "record/heap/ledger.h"
#include "record/holders/finder.h"
#include "scan/scan.h"

/* Applies all events that have been written so far, and gets ready for a pause in the draining.
 * That may end any image. */
struct catch_up {
    void (*run)(void *context);
    void *context;
};

struct scan_order {
    struct ledger *ledger;
    struct wire_control *control;
    struct catch_up catch_up;
    uint64_t image_id;
    struct holder_finder *finder; /* NULL if the holders are not wanted */
    uint64_t cpu_limit_ns;        /* 0: none */
    bool is_waiting;              /* one of its threads waits until `on_read` lets it go */
    /* Called once, when the program's memory is needed no more, also if the scan has failed. May be
     * NULL. */
    void (*on_read)(void *context);
    void *context;
};

struct image_scan {
    struct scan_sums *sums; /* by site */
    size_t site_count;
    uint64_t bytes; /* live then */
    struct holder_forest forest;
    uint64_t cost_ns; /* about what it adds to a run that has the machine to itself */
};

/* On the draining thread, between rounds. The error says why not, as the end of a sentence. Free
 * the result either way. */
bool image_scan_take(struct image_scan *result, const struct scan_order *order,
                     struct error *error);
void image_scan_free(struct image_scan *result);

/* The least that a scan of the image can cost. */
uint64_t image_scan_estimate_ns(const struct image *image);

/* False if the ledger may lack blocks of the image's, or have some that are gone. */
bool image_scan_check_ledger(const struct ledger *ledger, const struct image *image,
                             struct error *error);
