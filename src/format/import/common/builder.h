/* Fills a profile for an importer, storing each function, location, stack and row once.
 * No call fails. Past a limit the builder keeps the cause, which builder_check reports. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "symbol/symbol_file.h"

#include <inttypes.h>

enum {
    IMPORT_MAX_DEPTH = 1 << 16,
    IMPORT_MAX_STACKS = 1 << 24,
    IMPORT_MAX_METRICS = 128,
    IMPORT_MAX_VALUES = 1 << 27, /* rows times metrics */
};

#define SAMPLED_HEAP_NOTE \
    "Sizes and counts are estimates, from one sample in about %" PRIu64 " bytes allocated."

struct builder_metric {
    string_id name;
    enum profile_unit unit;
    int64_t factor, divisor; /* from the file's unit to `unit` */
    int64_t sum;             /* like `values`, not yet divided */
    VEC(int64_t) values;
    enum profile_history history;
    VEC(int64_t) changes; /* with a history, one per entry of profile.changes; in `unit` */
};

struct builder {
    struct profile *profile;
    VEC(struct builder_metric) metrics; /* without an order from the user, the first is shown */
    const char *refusal;
    uint64_t text_bytes;  /* of every use, since a small file can use one long name often */
    VEC(uint32_t) depths; /* by stack */
    struct map pairs;     /* numbers for them, so that a pair can be half of a key */
    struct map chains;    /* numbers for a module, and for the inner frames of a location in it */
    struct map sizes;     /* counts, by row and bin */
    struct map modules, functions, locations, stacks, processes, threads, rows;
};

void builder_begin(struct builder *builder, struct profile *profile);
bool builder_check(const struct builder *builder, struct error *error);

/* Ends the builder. Unless `parsed` is true and the profile is valid, it frees that too. */
bool builder_finish(struct builder *builder, bool parsed, struct error *error);

string_id builder_text(struct builder *builder, const char *text);

/* Words are split at spaces. The first command that is given counts. */
void builder_command(struct builder *builder, const char *command);

/* PROFILE_NONE for an empty path. */
uint32_t builder_module(struct builder *builder, const char *path, const char *build_id);
uint32_t builder_function(struct builder *builder, const char *name, const char *linkage_name);

/* A new location. Add its frames next, at least one, from the innermost. */
uint32_t builder_begin_location(struct builder *builder, uint32_t module, uint64_t address);
void builder_add_frame(struct builder *builder, struct profile_frame frame);

/* A location of one frame and no address. */
uint32_t builder_location(struct builder *builder, uint32_t module, struct profile_frame frame);

/* Likewise of several frames, from the innermost. */
uint32_t builder_inlined_location(struct builder *builder, uint32_t module,
                                  const struct profile_frame *frames, size_t count);

/* A location that stands for no code. Its name is in brackets. */
uint32_t builder_label(struct builder *builder, const char *name);

/* A new location on each call. Without frames it is named after the module and the address. */
uint32_t builder_code(struct builder *builder, uint32_t module, uint64_t address,
                      const struct symbol_frame *frames, size_t count);

uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location);

/* Of locations from the leaf. One that is cut starts at PROFILE_TRUNCATED, and an empty one gets a
 * label. */
uint32_t builder_whole_stack(struct builder *builder, const uint32_t *locations, size_t depth,
                             bool is_cut);

/* A process without a name takes the program's. */
uint32_t builder_process(struct builder *builder, uint32_t pid, const char *name);
uint32_t builder_thread(struct builder *builder, uint32_t process, uint32_t tid, const char *name);

/* The thread of a file that names none. */
uint32_t builder_sole_thread(struct builder *builder);

uint32_t builder_row(struct builder *builder, uint32_t thread, uint32_t stack);

/* The same name gives the same metric. One of Cairn's names with another unit gets a suffix. */
uint32_t builder_metric(struct builder *builder, const char *name, enum profile_unit unit);

/* Likewise, for values in a unit that the file names, such as "nanoseconds". */
uint32_t builder_metric_in(struct builder *builder, const char *name, const char *unit_name);

void builder_add(struct builder *builder, uint32_t row, uint32_t metric, uint64_t value);

/* The metric for the values of another that are below zero. `tool` shows their difference. */
uint32_t builder_negative_metric(struct builder *builder, uint32_t metric, const char *tool);

/* For the histogram of sizes. The counts have to add up to those of METRIC_ALLOCS. */
void builder_count_size(struct builder *builder, uint32_t row, uint64_t size, uint64_t count);
