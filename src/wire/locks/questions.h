/* How the recorder asks agents for the stack that holds a lock. An agent that can answer takes the
 * question down, and sends a WIRE_LOCK_HOLDER. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { LOCK_QUESTIONS = 64 };

struct lock_question {
    _Atomic uint64_t serial; /* 0 while it is not being asked; the rest change only then */
    _Atomic uint64_t address;
    _Atomic uint32_t pid; /* in the recorder's namespace */
    /* With a tid of 0: who next wakes the futex at the address? Otherwise: where is this thread at
     * a timer's sample, while the word at the address has the value? */
    _Atomic uint32_t tid, value;
};

struct lock_questions {
    /* A bit for each entry that may be in use. Agents read this often, so it has its own line. */
    _Alignas(64) _Atomic uint64_t used;
    _Alignas(64) struct lock_question entries[LOCK_QUESTIONS];
};
