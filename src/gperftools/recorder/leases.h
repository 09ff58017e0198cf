/* Makes whoever opens a checkpoint wait for the recorder, which hears of it by SIGIO. A signal
 * kills the program before its profile is saved, and a script may read it at once. Where the file
 * system has no leases, nothing waits. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct lease {
    int file;
    char *path;
    bool is_in_force;
};

struct leases {
    VEC(struct lease) all;
    uint64_t retry_ns, pause_ns; /* while a file is open elsewhere; or 0 */
};

void leases_take(struct leases *leases, const char *path);

void leases_let_readers_in(struct leases *leases);

/* Puts in force those that are not, and sets the time to try again. */
void leases_renew(struct leases *leases);

/* A reader waits for the file that had the name when it came. Copies in what has that name now. */
void leases_bring_up_to_date(const struct leases *leases);

void leases_release(struct leases *leases);
