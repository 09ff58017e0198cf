/* The signals that the front and the relay have got, until it is known whom they were meant for.
 *
 * A signal that is sent to the job's process group reaches the program by itself, and one that is
 * sent to the front alone must be passed on. They look the same, but only the first reaches both.
 */
#pragma once

#include "base/vec.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/signalfd.h>

enum receiver { AT_FRONT, AT_RELAY, AT_RECORDER };

struct arrival {
    struct signalfd_siginfo info;
    enum receiver receiver;
    bool is_from_program; /* or from one of its descendants */
    uint64_t time_ns;
};

struct arrivals {
    VEC(struct arrival) waiting; /* the oldest first */
    uint64_t last_ns[NSIG];      /* when each signal last came to the front or the relay */
};

enum addressee { FOR_NOBODY, FOR_GROUP, FOR_PROGRAM, FOR_PARENT };

void arrivals_add(struct arrivals *arrivals, struct arrival arrival);

/* From when on the oldest can be judged. All that came before then must be added first. */
uint64_t arrivals_due_ns(const struct arrivals *arrivals);

/* Removes the oldest, with its other copies. */
enum addressee arrivals_judge(struct arrivals *arrivals, struct signalfd_siginfo *info);
