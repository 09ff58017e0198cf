/* The one data model. The recorder fills it, the file stores it and queries only read it.
 * Tables refer to each other by index. Times are nanoseconds since the recording began. */
#pragma once

#include "base/string_table.h"
#include "base/vec.h"
#include "profile/timeline.h"

#include <stdbool.h>
#include <stdint.h>

#define PROFILE_NONE UINT32_MAX /* an index that refers to nothing */

/* The outermost frame of a stack whose walk did not reach the root. */
#define PROFILE_TRUNCATED "[truncated]"
/* Time in the kernel, where its functions are not known. */
#define PROFILE_KERNEL "[kernel]"
/* CPU time that the kernel counted and no sample stands for, as in threads shorter than a period.
 */
#define PROFILE_UNSAMPLED "[unsampled]"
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
};

struct profile_function {
    /* Demangled, with template arguments and without parameters. For an address outside every
     * symbol it is "libfoo.so+0x1a2b". Labels such as PROFILE_TRUNCATED are in brackets. */
    string_id name;
    string_id linkage_name; /* empty if the address had no symbol, and for labels */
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
 * `cairn`, add up to at most `rss`, and the rest is unexplained. All 0 if it was never measured. */
struct profile_account {
    uint64_t time_ns;
    uint64_t rss;        /* by the kernel's count */
    uint64_t heap_asked; /* live then, whether resident or not */
    uint64_t heap;       /* the resident part of that */
    uint64_t allocator;  /* its headers, its padding and the free memory that it keeps */
    uint64_t mappings;   /* the program's own anonymous ones */
    uint64_t files;      /* code, static data and mapped files */
    uint64_t stacks;
    uint64_t cairn;
};

/* The heap as a process exits, by Cairn's count and by the allocator's own. */
struct profile_cross_check {
    uint64_t counted_bytes, counted_blocks;
    uint64_t allocator_bytes; /* in use, with its padding and caches; 0 if it was not available */
};

/* A process image: a process from its fork or exec to its exec or end. */
struct profile_process {
    uint32_t pid;
    uint32_t parent; /* the image that forked it or that it replaced: lower, or PROFILE_NONE */
    uint64_t count;  /* above 1, images of one name folded together; peaks are the highest one's */
    string_id name;
    string_id command;   /* its arguments, joined by spaces */
    string_id allocator; /* "glibc", "tcmalloc", ...; empty if the heap was not seen */
    uint64_t start_ns, end_ns;
    uint64_t peak_ns;       /* when its own heap was highest */
    uint64_t max_rss_bytes; /* 0: unknown */
    enum profile_ending ending;
    uint32_t status;
    struct profile_account account; /* near its highest RSS */
    struct profile_cross_check cross_check;
    uint32_t peak_stack; /* whose allocation took its own heap to its peak; 0: unknown */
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
};

enum profile_unit {
    PROFILE_UNIT_COUNT,
    PROFILE_UNIT_BYTES,
    PROFILE_UNIT_BYTE_MILLISECONDS,
    PROFILE_UNIT_MICROSECONDS,
};

/* Names of columns. A metric taken at an instant has a twin, "process:" and its name, that holds
 * each process's values at that process's own instant. */
#define METRIC_PEAK "peak"
#define METRIC_LIVE "live"
#define METRIC_LEAKED "leaked"
#define METRIC_ALLOCS "allocs"
#define METRIC_BYTES "bytes"
#define METRIC_TEMPORARY "temporary"
#define METRIC_REALLOCS "reallocs"           /* allocations by realloc that replaced a block */
#define METRIC_REALLOC_BYTES "realloc_bytes" /* the sizes of the blocks that they replaced */
#define METRIC_SPACETIME "spacetime"
#define METRIC_MAPPED "mapped"
#define METRIC_MAPPED_FILES "mapped_files"
#define METRIC_CPU "cpu"
#define METRIC_SAMPLES "samples"   /* behind `cpu` */
#define METRIC_OVERHEAD "overhead" /* CPU time in Cairn's hooks, which `cpu` leaves out */
#define METRIC_FAULTS "faults"
#define METRIC_WALL "wall"
#define METRIC_PER_PROCESS(metric) "process:" metric
/* With a sampled heap, the variance of each row's allocs, and that of its bytes over sample_bytes.
 */
#define METRIC_VARIANCE(metric) "variance:" metric
/* Each of the program's own pools has peak, live, leaked, allocs, bytes and spacetime. */
#define METRIC_OF_POOL(pool, metric) "pool:" pool ":" metric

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

/* What a warning says of the figures, so that nothing has to understand its words. */
enum profile_gap {
    GAP_NONE = 0,
    /* These figures may be too low. */
    GAP_HEAP = 1,
    GAP_MAPPINGS = 2,
    GAP_POOLS = 4,
    GAP_CPU = 8,
    GAP_FAULTS = 16,
    GAP_WALL = 32,
    GAP_OTHER_METRICS = 64,
    GAP_CPU_STACKS = 128,    /* CPU time is all there, but some lacks its stack */
    GAP_HEAP_TOO_HIGH = 256, /* blocks count as live that were not */
    GAP_HOOKS = GAP_HEAP | GAP_MAPPINGS | GAP_POOLS,
    GAP_ALL = 511,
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
    uint64_t cpu_ns;  /* user and system time of the program, by the kernel's count */
    uint64_t peak_ns; /* when the whole tree's heap was highest */
    uint32_t peak_stack, peak_process; /* whose allocation took it there; stack 0: unknown */
    enum profile_ending ending;        /* of the command */
    uint32_t status;
    uint64_t lost_events;
    uint64_t sample_bytes; /* the mean gap between samples of the heap; 0 if that is exact */
    uint64_t heap_samples;
    enum profile_cpu_source cpu_source;
    uint32_t cpu_hz; /* as asked for */
    uint64_t lost_samples;
    VEC(string_id) warnings; /* whatever is known to make a figure less than exact */
    struct map warning_gaps; /* see profile_gaps_of */
    bool imported; /* some of it is from another tool, so a figure of 0 may only be unknown */

    VEC(struct profile_module) modules;
    VEC(struct profile_function) functions;
    VEC(struct profile_frame) frames;
    VEC(struct profile_location) locations;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_row) rows;
    VEC(struct profile_column) columns;
    VEC(struct profile_histogram) histograms;

    VEC(struct profile_point) points;
    VEC(struct profile_change) changes;
    VEC(struct profile_sighting) sightings;
    VEC(struct profile_mark) marks;
    VEC(struct profile_reading) readings;
};

/* Makes a profile that holds only the empty stack. */
void profile_init(struct profile *profile);
void profile_free(struct profile *profile);

static inline const char *profile_text(const struct profile *profile, string_id id)
{
    return string_table_get(&profile->strings, id);
}

/* Adds a column of zeros, after the last row has been added, and returns its values. */
int64_t *profile_add_column(struct profile *profile, const char *name, enum profile_unit unit);

/* Gives a column changes of zero, after the last change has been added, and returns them. */
int64_t *profile_add_history(struct profile *profile, const char *name,
                             enum profile_history history);

/* NULL if there is none of that name. */
const struct profile_column *profile_find_column(const struct profile *profile, const char *name);

/* A sum of enum profile_gap. A warning that was given none may mean any of them. */
static inline uint32_t profile_gaps_of(const struct profile *profile, string_id warning)
{
    return (uint32_t)~map_get(&profile->warning_gaps, warning) & GAP_ALL;
}

static inline void profile_set_gaps(struct profile *profile, string_id warning, uint32_t gaps)
{
    map_put(&profile->warning_gaps, warning, ~(uint64_t)gaps);
}

void profile_warn_of_gaps(struct profile *profile, uint32_t gaps, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For what leaves every total as it should be. */
#define profile_warn(profile, ...) profile_warn_of_gaps(profile, GAP_NONE, __VA_ARGS__)
