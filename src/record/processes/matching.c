/* The one rule by which entries from different sources are known to be of the same image. */
#include "record/processes/table.h"

#include <string.h>
#include <sys/param.h>

enum { KERNEL_NAME_LENGTH = 15 };

/* A launcher knows only the instant at which it started the program. */
static uint64_t end_of(const struct process_entry *entry, uint64_t now_ns)
{
    if (entry->source == SOURCE_LAUNCHER)
        return entry->start_ns;
    return entry->ending == PROFILE_ENDING_RUNNING ? now_ns : entry->end_ns;
}

/* Negative for the gap between two lives that do not meet. */
static int64_t overlap_ns(const struct process_entry *a, const struct process_entry *b,
                          uint64_t now_ns)
{
    return (int64_t)(MIN(end_of(a, now_ns), end_of(b, now_ns)) - MAX(a->start_ns, b->start_ns));
}

/* A pid runs one image at a time, so of its entries the one that lived at the same time is the
 * match. A name that agrees counts for more, as times are a little uncertain. It need not agree: a
 * program may rename itself, or be started through the loader or by a descriptor. */
struct process_entry *match_entry(const struct process_entry *entry, struct process_entry *newest,
                                  uint64_t now_ns)
{
    /* A poll of /proc may find a fork and then miss its exec. */
    bool is_polled = entry->source == SOURCE_WALL;
    bool is_only_fork = entry->is_forked && (!is_polled || entry->ending == PROFILE_ENDING_EXEC);

    struct process_entry *best = NULL;
    bool best_has_name = false;
    int64_t best_overlap = 0;
    for (struct process_entry *other = newest; other; other = other->older) {
        if (other->source >= entry->source || (is_only_fork && !other->is_forked))
            continue;
        bool has_name = strncmp(other->name, entry->name, KERNEL_NAME_LENGTH) == 0;
        int64_t overlap = overlap_ns(entry, other, now_ns);
        if (!has_name && overlap < (is_polled ? -MATCH_SLACK_NS : 0))
            continue;
        if (!best || has_name > best_has_name ||
            (has_name == best_has_name && overlap > best_overlap)) {
            best = other;
            best_has_name = has_name;
            best_overlap = overlap;
        }
    }
    return best;
}
