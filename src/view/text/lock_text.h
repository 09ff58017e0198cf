/* Locks, waits and deadlocks in words. */
#pragma once

#include "query/advice/findings.h"
#include "query/waiting/locks.h"
#include "view/common/terminal.h"

struct lock_view {
    size_t max_holders; /* 0: no limit */
    double threshold;   /* the least share of the total that earns a line */
    bool stacks;        /* whole ones, and not only the callers that fit on a line */
};

/* What `cairn locks` prints: any deadlocks, and then each holder with its waiters. */
void print_locks(const struct terminal *terminal, const struct locks *locks, struct lock_view view);

/* Each begins with an empty line. With `brief`, only a few threads of a few are shown. */
void print_deadlocks(const struct terminal *terminal, const struct locks *locks, bool brief);

/* As in "waits for the lock a, which thread 7 holds". The caller frees it. */
char *describe_stuck_thread(const struct profile *profile, const struct stuck_thread *stuck);

/* For FINDING_CONTENTION and FINDING_DEADLOCK. `place` is the finding's, in words. The caller frees
 * the result. */
char *describe_lock_finding(const struct finding *finding, const char *place);

/* By enum wait_kind: a word for a column, and what follows a time in a sentence. */
extern const struct wait_words {
    const char *column, *phrase;
} wait_words[WAIT_KINDS];
