/* Which of a profile's scans stand for a moment. A moment is spelled as --at takes it: "peak",
 * "end", a mark, or "MARK#2" for the second of its name. */
#pragma once

#include "query/select/query.h"

#define MOMENT_PEAK_NAME "peak"
#define MOMENT_END_NAME "end"

/* What a profile's scans have in them. */
struct scan_index {
    const struct profile *profile;
    struct string_table names; /* of the moments that it has, from 1 */
    struct scan_entry {
        string_id moment;    /* 0 if it is of a kind that a later release brought */
        uint32_t occurrence; /* of its mark, from 1 */
        int64_t bytes;
        bool is_near_peak; /* of its process's scans, it is or is among the nearest */
    } * entries;           /* by scan */
    int64_t *peaks;        /* by process; 0 if unknown */
};

struct scan_index scan_index_build(const struct profile *profile);
void scan_index_free(struct scan_index *index);

/* The scans of the selected processes at one moment. */
struct scan_set {
    enum profile_moment kind;
    char *name;
    bool *chosen;         /* by scan */
    size_t process_count; /* those that are folded count singly */
    int64_t bytes;
    uint64_t time_ns;   /* TIME_UNKNOWN unless it is one scan of one process */
    int64_t peak_bytes; /* the sum of those processes' own peaks; 0 if unknown */
    bool is_end;        /* the scan nearest to the peak may be the one at the end */
};

/* Fails, saying what there is or how to get it, if none of them was scanned then. There is then
 * nothing to free. */
bool scan_set_init(struct scan_set *set, const struct query *query, const char *moment,
                   struct error *error);
void scan_set_free(struct scan_set *set);

/* For one query or a pair: the peak of a run that has ended, and the end of a snapshot. It gives
 * way to the other if only that was scanned. */
const char *moment_by_default(const struct query *queries, size_t count);

/* Adds notes on what the set lacks. */
void scan_set_add_notes(struct notes *notes, const struct scan_set *set, const struct query *query);
