/* The one table of processes. Each source adds an entry for every image that it sees, from its own
 * thread. Once an entry has ended and the better sources have caught up with it, the table settles
 * it: it is matched with their entries, and its costs are kept apart or folded into a group. */
#pragma once

#include "os/procfs.h"
#include "record/tally/tally.h"
#include "wire/executable.h"

#include <pthread.h>

/* Who tells of process images, the best informed first. */
enum process_source {
    SOURCE_AGENT,
    SOURCE_LAUNCHER, /* the agent or recorder that starts a program, which may never report */
    SOURCE_PERF,
    SOURCE_WALL,
    PROCESS_SOURCES
};

/* Heap memory that an image got past the hooks. */
struct bypass {
    uint64_t bytes;        /* about the most that was found resident; 0 for none */
    const char *allocator; /* a lasting name; NULL if none was recognised */
};

/* What was read from /proc about an image. */
struct residency {
    uint64_t max_rss_bytes;
    struct profile_breakdown breakdown;
    struct profile_cross_check cross_check;
    struct profile_account accounts[PAGE_MOMENTS]; /* with an RSS of 0 for none */
    struct bypass bypass;
    uint64_t earlier_frees;  /* of blocks from before an attach */
    char first_argument[96]; /* as last read; a server may have written its title there */
};

/* What one source knows of one process image. Times are nanoseconds since the recording began. */
struct process_entry {
    /* These are fixed once the entry is in the table. */
    enum process_source source;
    uint32_t pid; /* in the recorder's namespace, where that is known */
    bool is_forked;
    enum exec_verdict verdict;    /* the launcher's */
    struct process_entry *parent; /* the image that forked it or that it replaced; or NULL */
    uint64_t start_ns;
    char *name;

    /* The source may change these until it ends the entry. The entry owns its texts. */
    char *command, *allocator; /* or NULL */
    bool has_linked_allocator;
    struct residency residency;
    struct tally *tally;  /* or NULL. The source's own, until the table takes it over at the end */
    bool is_parents_work; /* the agent's: a fork that only called exec needs no row */

    /* The rest is the table's. */
    uint64_t end_ns;
    enum profile_ending ending; /* PROFILE_ENDING_RUNNING until then */
    uint64_t serial, count;     /* the count is above 1 for a group of images */
    /* The entry that stands for this one in profiles: a better source's, the parent, or a group.
     * NULL if it is a row itself. */
    struct process_entry *same_as;
    struct tally *folded[PROCESS_SOURCES]; /* costs of other entries that were not kept apart */
    bool has_costs;                        /* it or any entry that it stands for */
    bool is_past_cap, is_settled;
    struct process_entry *older; /* the next with this pid */
    unsigned references;
    uint32_t row; /* in the profile that is being made */
};

static inline struct process_entry *process_entry_row(struct process_entry *entry)
{
    while (entry && entry->same_as)
        entry = entry->same_as;
    return entry;
}

/* The cap. Images that begin after either is reached are folded by name, which bounds the
 * recorder's memory and the file. */
enum { MAX_SEPARATE_IMAGES = 1000, MAX_ENDED_SITES = 300000 };

typedef VEC(struct process_entry *) entry_list;

/* A zeroed one is empty, once it has its first two members. */
struct process_table {
    const struct level *tree; /* these two are the ledger's, for folding the agent's costs */
    const struct running_timeline *timeline;
    pthread_mutex_t lock;
    struct map newest_by_pid; /* of the entries that are running or have ended lately */
    entry_list ended;         /* the second kind */
    entry_list kept;          /* settled, and needed by every later profile */
    struct string_table group_keys;
    struct map groups; /* by a key's id */
    uint64_t last_serial;
    size_t unsettled[PROCESS_SOURCES];
    size_t row_count, guest_count, site_count; /* of `kept`. A guest's costs are in another's row */
    uint64_t progress_ns[PROCESS_SOURCES];     /* 0 for a source that is not in use */
};

/* Adds a copy, which takes over the texts and holds the parent. It lasts until its source ends or
 * withdraws it, and then for as long as anyone holds it. */
struct process_entry *process_table_begin(struct process_table *table, struct process_entry entry);

/* Takes over the contents of the entry's tally, and leaves that zeroed. */
void process_table_end(struct process_table *table, struct process_entry *entry, uint64_t end_ns,
                       enum profile_ending ending);

/* Takes back a launcher's entry, because the program has reported or did not start. What was
 * matched with it goes to `stand_in`. */
void process_table_withdraw(struct process_table *table, struct process_entry *entry,
                            struct process_entry *stand_in);

/* `entry` may be NULL. Holding returns it. */
struct process_entry *process_table_hold(struct process_table *table, struct process_entry *entry);
void process_table_release(struct process_table *table, struct process_entry *entry);

/* Says that a source has told of all that happened before a time. A source must call this before
 * the first call of process_table_settle. */
void process_table_advance(struct process_table *table, enum process_source source,
                           uint64_t time_ns);

/* Of the images that have not ended. The caller frees the list. */
number_list process_table_running_pids(struct process_table *table);

/* The rest are for the draining thread. With `is_final`, nothing more will be told. */
void process_table_settle(struct process_table *table, bool is_final);

/* Every entry that a profile needs, by source and then from the oldest, so that a row comes after
 * its parent's. Those that are not settled get a match for the time being. All sources must stand
 * still for as long as the list is used. The caller frees it. */
entry_list process_table_list(struct process_table *table, uint64_t now_ns);

void process_table_free(struct process_table *table);

/* How far the times of wall-time entries may be off, since they come from polls of /proc. */
enum { MATCH_SLACK_NS = 50000000 };

/* A better source's entry for the same image, among `newest` and the older entries of its pid. NULL
 * if there is none. An entry that is still running lasts until `now_ns`. */
struct process_entry *match_entry(const struct process_entry *entry, struct process_entry *newest,
                                  uint64_t now_ns);
