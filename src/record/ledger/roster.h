/* The process images of a recording: who runs, who started whom, who was expected and never came,
 * and the totals of those that have ended. */
#pragma once

#include "record/ledger/image.h"
#include "wire/executable.h"

/* What was read from /proc about an image. */
struct residency {
    uint64_t max_rss_bytes;
    struct profile_account account;
    struct profile_cross_check cross_check;
};

/* A row of the profile's table of processes. Past a limit, images of one name share one. */
struct roster_entry {
    uint32_t pid, outer_pid;
    uint32_t parent; /* a lower entry, or PROFILE_NONE */
    uint64_t count;
    bool is_group;
    string_id name, allocator, command;
    uint64_t start_time, end_time;
    enum profile_ending ending;
    struct tally tally; /* of the images that have ended */
    struct residency residency;
};

/* A program that has been started and has not reported yet. */
struct expected_program {
    uint32_t pid, parent;
    enum exec_verdict verdict;
    string_id path;
    uint64_t time;
    bool was_replaced; /* by one that did report */
};

/* Enough of an ended image for its successor and its orphans to find their parent. */
struct ended_image {
    struct wire_identity identity;
    uint32_t entry;
    bool was_replaced;
};

enum { ROSTER_HISTORY = 1024, ROSTER_EXPECTED_PER_FOLD = 1024 };

struct roster {
    VEC(struct image *) running;
    VEC(struct roster_entry) entries;
    struct map groups_by_name; /* → entry + 1 */
    size_t ended_sites;
    struct string_table strings;

    VEC(struct expected_program) expected;
    struct map expected_by_pid; /* → index + 1 */
    size_t expected_after_fold; /* past a limit, the older ones are only counted, in entries */

    struct ended_image history[ROSTER_HISTORY];
    size_t history_count;
};

/* Takes ownership. */
void roster_add(struct roster *roster, struct image *image);

/* Once its name and start time are set. */
void roster_introduce(struct roster *roster, struct image *image);

/* The entry of an image that has been introduced, which is made if it has none. */
uint32_t roster_entry_of(struct roster *roster, struct image *image);

/* Whether an image's totals are worth a row: a fork that only calls exec is left out. */
bool roster_is_worth_a_row(const struct image *image);

/* Takes over the totals, which must have ended, and frees the image. */
void roster_retire(struct roster *roster, struct image *image, const struct residency *residency,
                   const struct level tree[SPACES], const struct running_timeline *timeline);

/* `starter` is NULL for the command itself. With `has_started`, the program may have reported. */
void roster_expect(struct roster *roster, struct image *starter, const struct wire_exec *exec,
                   bool has_started, uint64_t time);
void roster_stop_expecting(struct roster *roster, uint32_t pid);

void roster_free(struct roster *roster);
