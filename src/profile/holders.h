/* The part of a profile that says what keeps the heap alive. A scan of one process at one moment
 * gives a forest of holders, and each live block belongs to exactly one of them. What a holder
 * retains is the sum of its own holdings and of those below it. Like every total it is not stored,
 * and neither are the totals by type. */
#pragma once

#include "base/string_table.h"

#include <stdint.h>

struct profile;

enum profile_moment {
    MOMENT_END,  /* as the process ended, or when this snapshot of it was taken */
    MOMENT_PEAK, /* near the peak of the process's own heap; its bytes tell how near */
    MOMENT_MARK,
};

/* Scans are in no order. Those of one moment add up, whether of one process or of several. */
struct profile_scan {
    uint32_t process;
    enum profile_moment moment;
    string_id mark; /* its name, for MOMENT_MARK */
    uint64_t time_ns;
};

/* A reader shows a kind that it does not know by its name alone, so append. */
enum holder_kind {
    HOLDER_GLOBAL,       /* named by its variable or symbol */
    HOLDER_THREAD_LOCAL, /* likewise */
    HOLDER_LOCAL,        /* a variable, or with no name the frame, of the function in `scope` */
    HOLDER_AREA,         /* a root with no variable, named like "[own mappings]" */
    HOLDER_FIELD,        /* named without a dot: "audit", or "stats.names" within a member */
    HOLDER_OBJECTS,      /* blocks that no field's name leads to: by type, or else by stack */
    HOLDER_SHARED,       /* what several holders keep alive, which `name` may list: "a, b" */
    HOLDER_LOST,         /* what nothing points to */
    HOLDER_REST,         /* small holders that were folded together; `count` says how many */
};

#define HOLDER_ENTRIES "entries"      /* the element type of a map */
#define HOLDER_DATA_OF "[data of %s]" /* the area of a module's globals that have no symbol */

/* A holder is known by its path: the kinds, names, scopes and types from its root down. Holders
 * with one path add up, in merges too, and a diff pairs them. So none of those may contain an
 * address, a count or a thread's id. Any string may be empty. */
struct profile_holder {
    uint32_t scan;
    uint32_t parent; /* an earlier holder of the same scan, or PROFILE_NONE for a root */
    enum holder_kind kind;
    string_id name;
    string_id scope; /* the function of a local */
    string_id type;  /* as the programmer wrote it: "Book*", "deque<string>" */
    string_id file;  /* that declares a variable; without debug information, its module */
    uint32_t line;
    /* What a container holds, as in "90,000 Order". A count of 0 is unknown. */
    string_id element_type;
    uint64_t count;
};

/* The blocks of one stack and one type that a holder keeps alive itself, not through a child. */
struct profile_holding {
    uint32_t holder;
    uint32_t stack; /* that allocated them; 0: unknown */
    string_id type; /* of the blocks, or of the container whose storage they are; empty: unknown */
    uint64_t bytes, blocks;
};

/* One scan before it is part of a profile. Its ids refer to its own strings and holders, and
 * `scan.process` and each holder's `scan` are ignored. A zeroed one is empty. */
struct holder_forest {
    struct string_table strings;
    struct profile_scan scan;
    VEC(struct profile_holder) holders;
    VEC(struct profile_holding) holdings;
};

void holder_forest_free(struct holder_forest *forest);

/* Copies the forest in as a scan of `process`. Its stacks must be the profile's. */
void profile_add_scan(struct profile *profile, const struct holder_forest *forest,
                      uint32_t process);

/* `holder`, with its strings looked up in `from` and added to `to`. */
struct profile_holder holder_copy(const struct profile_holder *holder,
                                  const struct string_table *from, struct string_table *to);
