/* The one data model. The recorder fills it, the file stores it and queries only read it.
 * Tables refer to each other by index. Times are nanoseconds since the recording began. */
#pragma once

#include "base/string_table.h"
#include "base/vec.h"
#include "profile/holders.h"
#include "profile/metric.h"
#include "profile/waits.h"

#include <stdbool.h>
#include <stdint.h>

#define PROFILE_NONE UINT32_MAX /* an index that refers to nothing */

/* The outermost frame of a stack whose walk did not reach the root. */
#define PROFILE_TRUNCATED "[truncated]"
/* So many frames are under it if the stack was too deep. */
#define PROFILE_CUT_DEPTH 64
/* Time in the kernel, where its functions are not known. */
#define PROFILE_KERNEL "[kernel]"
/* CPU time that the kernel counted and no sample stands for, as in threads shorter than a period.
 */
#define PROFILE_UNSAMPLED "[unsampled]"
/* In calls: one of the functions that the call before it has jumped through. */
#define PROFILE_TAIL_CALL "[tail call]"
/* Code outside every module, with no name. */
#define PROFILE_GENERATED "[generated code]"
/* In wall time and sightings. These two stand for a stack that is not known. */
#define PROFILE_RUNNING "[running]"
#define PROFILE_BLOCKED "[blocked]"
/* These follow one, and say what held the thread there. */
#define PROFILE_STOPPED "[stopped]"
#define PROFILE_WAITING_FOR_CPU "[waiting for a CPU]"
#define PROFILE_WAITING_FOR_CAIRN "[waiting for Cairn]"

enum profile_symbols {
    PROFILE_SYMBOLS_NONE,  /* the file was gone, unreadable or another build */
    PROFILE_SYMBOLS_NAMES, /* a symbol table, which may hold exported names only */
    PROFILE_SYMBOLS_LINES, /* debug information */
};

struct profile_module {
    string_id path;
    string_id build_id; /* lower-case hex */
    enum profile_symbols symbols;
    string_id suppressions; /* what its __lsan_default_suppressions returns; usually empty */
    /* Where its debug file is to be had, if it lacked names and came with the system. */
    string_id distribution; /* the ID of os-release */
    string_id package;      /* dpkg's; empty elsewhere, and after a brief run */
    string_id alias;        /* not stored: see aliases/ */
};

/* In their place, if that function does more than return a constant. */
#define PROFILE_UNKNOWN_SUPPRESSIONS "# unknown"

struct profile_function {
    /* Demangled, with template arguments and without parameters. For an address outside every
     * symbol it is "libfoo.so+0x1a2b". Labels such as PROFILE_TRUNCATED are in brackets. */
    string_id name;
    string_id linkage_name; /* empty if the address had no symbol, and for labels */
    string_id alias;        /* not stored: see aliases/ */
};

/* One function's part in a location. */
struct profile_frame {
    uint32_t function;
    string_id file;
    uint32_t line; /* 0: unknown */
};

/* A place in the code: frames[first_frame] is innermost, and each but the last is inlined into
 * the next. There is at least one. */
struct profile_location {
    uint32_t module;  /* or PROFILE_NONE */
    uint64_t address; /* in the module's ELF address space; within the call instruction */
    uint32_t first_frame, frame_count;
    string_id callee; /* the function of libc that it calls, if that left no frame; usually empty */
};

/* A node of the tree of stacks. Stack 0 is the empty stack and has no location; every other has a
 * parent with a lower index, which is its caller. */
struct profile_stack {
    uint32_t parent;
    uint32_t location;
};

enum profile_ending {
    PROFILE_ENDING_UNKNOWN, /* it ended, but its status went to its own parent */
    PROFILE_ENDING_EXIT,    /* `status` is the exit code */
    PROFILE_ENDING_SIGNAL,  /* `status` is the signal */
    PROFILE_ENDING_EXEC,
    PROFILE_ENDING_RUNNING, /* it was still running when the profile was written */
};

/* What a process's resident memory was made of at one instant, in bytes. The parts, from `heap` to
 * `unseen`, add up to at most `rss`, and the rest is unexplained. All 0 if it was never measured.
 */
struct profile_breakdown {
    uint64_t time_ns;
    uint64_t rss;        /* by the kernel's count */
    uint64_t heap_asked; /* live then, whether resident or not */
    uint64_t heap;       /* the resident part of that */
    uint64_t allocator;  /* its headers, its padding and the free memory that it keeps */
    uint64_t mappings;   /* the program's own anonymous ones */
    uint64_t files;      /* code, static data and mapped files */
    uint64_t stacks;
    uint64_t cairn;
    uint64_t shared;    /* shared memory that is no file on a disk */
    uint64_t inherited; /* the heap that its parent had at the fork, or it at an attach */
    uint64_t unseen;    /* of a linked-in allocator, whose blocks were not seen */
    uint64_t swap;      /* beside `rss` */

    /* These parts of `allocator` are known if `is_split` is 1. The rest of it is headers, padding
     * and its tables. */
    uint32_t is_split;
    uint64_t pinned;     /* free, in pages or slabs that live blocks keep from being returned */
    uint64_t returnable; /* in pages and slabs that once had blocks, and have none */
    uint64_t huge_slack; /* never used, and resident only as a part of a huge page */
    uint64_t arena_tops; /* of `returnable`, at the ends of threads' arenas, which glibc keeps */
};

enum page_moment {
    PAGES_AT_PEAK,    /* near the process's highest RSS */
    PAGES_AFTER_FALL, /* while its heap stayed far below its peak */
    PAGES_AT_END,     /* as it ended, or when this snapshot of it was taken */
    PAGE_MOMENTS,
};

/* A moment at which the pages of a process were counted. Its rows have their figures of then in the
 * columns that moment_column_name names. A process has at most one of each moment. */
struct profile_account {
    uint32_t process;
    enum page_moment moment;
    uint64_t level_ns; /* for how long the heap had hardly changed */
    struct profile_breakdown breakdown;
};

/* The heap as a process exits, by Cairn's count and by the allocator's own. */
struct profile_cross_check {
    uint64_t counted_bytes, counted_blocks;
    uint64_t allocator_bytes; /* in use, with its padding and caches; 0 if it was not available */
};

/* A process that was running before `cairn record -p` began. All 0 for any other. */
struct profile_attachment {
    uint64_t first_rss_bytes, last_rss_bytes; /* as the recording began, and when last read */
    uint64_t earlier_bytes; /* of the first, what was anonymous: its heap, stacks and variables */
    uint64_t earlier_frees; /* of blocks from before; known only for an exact heap */
};

/* A process image: a process from its fork or exec to its exec or end. */
struct profile_process {
    uint32_t pid;
    uint32_t parent; /* the image that forked it or that it replaced: lower, or PROFILE_NONE */
    uint64_t count;  /* above 1, images of one name folded together; peaks are the highest one's */
    string_id name;
    string_id command;   /* its arguments, joined by spaces */
    string_id title;     /* what it last wrote over those, as servers do; usually empty */
    string_id alias;     /* not stored: see aliases/ */
    string_id allocator; /* "glibc", "tcmalloc", ...; empty if the heap was not seen */
    uint64_t start_ns, end_ns;
    uint64_t peak_ns;         /* when its own heap was highest */
    uint64_t max_rss_bytes;   /* 0: unknown */
    uint64_t rss_share_bytes; /* its PSS when that of the whole tree was highest */
    enum profile_ending ending;
    uint32_t status;
    struct profile_breakdown breakdown; /* near its highest RSS */
    struct profile_cross_check cross_check;
    struct profile_attachment attachment;
    uint64_t unseen_bytes;      /* about the most heap memory that it had got past the hooks */
    string_id unseen_allocator; /* the linked-in one that held it; empty if none was recognised */
    uint32_t peak_stack;        /* whose allocation took its own heap to its peak; 0: unknown */
    uint32_t has_linked_allocator; /* 1 if a part of `allocator` is linked in, and was patched */
};

struct profile_thread {
    uint32_t process;
    uint32_t tid;
    uint64_t count; /* above 1, several threads folded together */
    string_id name;
};

/* What costs are kept for. Two rows may have the same key; their values then add up. */
struct profile_row {
    uint32_t thread;
    uint32_t stack;
    uint32_t wait; /* its index plus 1; 0 for none */
};

/* One metric. Totals are never stored: they are sums of columns, which fit in int64_t. */
struct profile_column {
    string_id name;
    enum profile_unit unit;
    int64_t *values; /* one per row */
    enum profile_history history;
    int64_t *changes; /* one per entry of profile.changes; NULL without a history */
};

#define HISTOGRAM_SIZES "sizes"         /* bytes asked for, of every allocation */
#define HISTOGRAM_LIFETIMES "lifetimes" /* nanoseconds, of every block that was freed */

struct profile_histogram_cell {
    uint32_t row;
    uint32_t bin;
    uint64_t count;
};

/* Bin i counts the values above limits[i - 1], up to and including limits[i]. One more bin, after
 * the last limit, counts the rest. */
struct profile_histogram {
    string_id name;
    VEC(uint64_t) limits;
    VEC(struct profile_histogram_cell) cells; /* those that are not 0, in order of row */
};

enum profile_cpu_source { PROFILE_CPU_OFF, PROFILE_CPU_PERF, PROFILE_CPU_TIMER };

/* It has the columns of the heap only if that was recorded, and likewise of the CPU. */
struct profile {
    struct string_table strings;

    VEC(string_id) command; /* the arguments that were recorded */
    uint64_t start_unix_ns; /* the date */
    uint64_t
        interval_of; /* if it is a part of a longer recording, that one's start_unix_ns; or 0 */
    uint64_t duration_ns;
    uint64_t cpu_ns;            /* user and system time of the program, by the kernel's count */
    uint64_t peak_ns;           /* when the whole tree's heap was highest */
    uint64_t peak_margin_bytes; /* by which an imported peak may be too low */
    uint64_t
        race_margin_bytes;     /* by which threads that raced may have moved any peak of the heap */
    uint64_t spacetime_margin; /* byte-milliseconds; if not 0, lifetimes too are estimates */
    uint32_t peak_stack, peak_process; /* whose allocation took it there; stack 0: unknown */
    enum profile_ending ending;        /* of the command */
    uint32_t status;
    uint64_t lost_events;
    uint64_t sample_bytes; /* the mean gap between samples of the heap; 0 if that is exact */
    uint64_t heap_samples;
    enum profile_cpu_source cpu_source;
    uint32_t cpu_hz; /* as asked for */
    uint64_t lost_samples;
    struct notes notes; /* whatever is known to make a figure less than exact */
    bool has_own_peaks; /* an interval's peaks are exact, and not the highest stored instants */
    bool imported;      /* some of it is from another tool, so a figure of 0 may only be unknown */
    bool has_unknown_fields; /* a newer Cairn wrote its file, and writing it again loses those */

    VEC(struct profile_module) modules;
    VEC(struct profile_function) functions;
    VEC(struct profile_frame) frames;
    VEC(struct profile_location) locations;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_wait) waits;
    VEC(struct profile_row) rows;
    VEC(struct profile_column) columns;
    VEC(struct profile_histogram) histograms;

    VEC(struct profile_point) points;
    VEC(struct profile_change) changes;
    struct packed_changes *packed_changes; /* NULL outside the recorder: see packed_changes.h */
    VEC(struct profile_sighting) sightings;
    VEC(struct profile_mark) marks;
    VEC(struct profile_reading) readings;

    VEC(struct profile_scan) scans;
    VEC(struct profile_holder) holders;
    VEC(struct profile_holding) holdings;

    VEC(struct profile_account) accounts; /* in order of process, then of moment */
};

// clang-format off
/* A profile's tables of plain entries, and its numbers. Its message has them by the same names. */
#define PROFILE_EACH_TABLE(DO) \
    DO(modules) DO(functions) DO(frames) DO(locations) DO(stacks) DO(processes) DO(threads) \
    DO(rows) DO(points) DO(changes) DO(sightings) DO(marks) DO(readings) DO(scans) DO(holders) \
    DO(holdings) DO(accounts) DO(waits)
#define PROFILE_EACH_NUMBER(DO) \
    DO(start_unix_ns) DO(duration_ns) DO(cpu_ns) DO(peak_ns) DO(ending) DO(status) DO(lost_events) \
    DO(cpu_source) DO(cpu_hz) DO(lost_samples) DO(peak_stack) DO(peak_process) \
    DO(sample_bytes) DO(heap_samples) DO(interval_of) DO(imported) DO(peak_margin_bytes) \
    DO(has_own_peaks) DO(race_margin_bytes) DO(spacetime_margin)
// clang-format on

/* Makes a profile that holds only the empty stack. */
void profile_init(struct profile *profile);
void profile_free(struct profile *profile);

static inline const char *profile_text(const struct profile *profile, string_id id)
{
    return string_table_get(&profile->strings, id);
}

/* Whether it is of processes that were running before the recording began. */
bool profile_is_attached(const struct profile *profile);

/* 0 if the column is NULL. */
static inline int64_t column_value(const struct profile_column *column, size_t row)
{
    return column ? column->values[row] : 0;
}

/* Adds a column of zeros, after the last row has been added, and returns its values. */
int64_t *profile_add_column(struct profile *profile, const char *name, enum profile_unit unit);

/* Gives a column changes of zero, after the last change has been added, and returns them. */
int64_t *profile_add_history(struct profile *profile, const char *name,
                             enum profile_history history);

/* NULL if there is none of that name. */
const struct profile_column *profile_find_column(const struct profile *profile, const char *name);

/* The column of `metric` whose name has the same prefixes as `name`, so of the same pool; or NULL.
 */
const struct profile_column *profile_find_sibling(const struct profile *profile, const char *name,
                                                  const char *metric);

/* NULL if there is none. */
const struct profile_account *profile_find_account(const struct profile *profile, uint32_t process,
                                                   enum page_moment moment);

/* The one whose figures a process has in the plain column of "resident" or "pinned"; or NULL. That
 * is the present if it still runs, and otherwise its highest RSS or the most that was pinned. */
const struct profile_account *profile_main_account(const struct profile *profile, uint32_t process,
                                                   enum metric_id metric);

/* As in "at:peak:resident". The caller frees it. */
char *moment_column_name(enum page_moment moment, const char *metric);
