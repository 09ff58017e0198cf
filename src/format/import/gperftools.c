/* gperftools' CPU and heap profiles: stacks of addresses, then the process's memory map. */
#include "base/cursor.h"
#include "format/import/lines.h"
#include "format/import/parsers.h"
#include "format/import/resolver.h"

#include <math.h>

/* In a heap profile, Go writes names after '#', and tcmalloc warnings after '%'. */
#define COMMENT_SIGNS "#%"

enum { LIVE_BLOCKS, LIVE_BYTES, ALL_BLOCKS, ALL_BYTES, MAX_VALUES };

struct record {
    uint64_t values[MAX_VALUES];
    size_t first, depth; /* in `addresses`, from the leaf */
};

struct stacks {
    struct builder *builder;
    struct resolver resolver;
    VEC(struct record) records;
    VEC(uint64_t) addresses;
    bool is_heap; /* then the leaf is a return address too */
    uint32_t metrics[MAX_VALUES];
    size_t metric_count;
};

static void add_metric(struct stacks *stacks, const char *name, enum profile_unit unit)
{
    stacks->metrics[stacks->metric_count++] = builder_metric(stacks->builder, name, unit);
}

/* Like the tools that own the format, it passes over lines that are no mapping. */
static void parse_mapping(struct resolver *resolver, char *line)
{
    struct mapping mapping = {.build_id = ""};
    char *at;
    mapping.start = strtoull(line, &at, 16);
    if (*at != '-')
        return;
    mapping.end = strtoull(at + 1, &at, 16);
    at = skip_spaces(at);
    if (strnlen(at, 4) < 4 || at[2] != 'x')
        return;
    mapping.offset = strtoull(at + 4, &at, 16);
    for (int field = 0; field < 2; field++) { /* device and inode */
        at = skip_spaces(at);
        at += strcspn(at, " \t");
    }
    mapping.path = skip_spaces(at);
    if (*mapping.path)
        resolver_map(resolver, mapping);
}

/* The sampler's stacks begin inside tcmalloc. */
static bool is_in_allocator(const struct profile *profile, uint32_t index)
{
    const struct profile_location *location = &profile->locations.items[index];
    uint32_t outermost = location->first_frame + location->frame_count - 1;
    const char *name = profile_text(
        profile, profile->functions.items[profile->frames.items[outermost].function].name);
    const char *path = location->module == PROFILE_NONE
                           ? ""
                           : profile_text(profile, profile->modules.items[location->module].path);
    return strstr(basename(path), "libtcmalloc") || strstr(name, "tcmalloc::") == name;
}

static uint32_t locate(struct stacks *stacks, const struct record *record, size_t level)
{
    uint64_t address = stacks->addresses.items[record->first + level];
    return resolver_locate(&stacks->resolver, address - (level || stacks->is_heap));
}

static void check_returns(struct stacks *stacks)
{
    struct map seen = {0};
    VEC_EACH (record, stacks->records) {
        for (size_t level = !stacks->is_heap; level < record->depth; level++) {
            uint64_t address = stacks->addresses.items[record->first + level];
            if (!map_get(&seen, address))
                resolver_check_return(&stacks->resolver, address);
            map_put(&seen, address, true);
        }
    }
    map_free(&seen);
}

static void add_record(struct stacks *stacks, const struct record *record)
{
    struct builder *builder = stacks->builder;
    size_t leaf = 0;
    while (stacks->is_heap && leaf + 1 < record->depth &&
           is_in_allocator(builder->profile, locate(stacks, record, leaf)))
        leaf++;
    uint32_t stack =
        record->depth ? 0 : builder_stack(builder, 0, builder_label(builder, "[unknown]"));
    for (size_t level = record->depth; level > leaf && !builder->refusal; level--)
        stack = builder_stack(builder, stack, locate(stacks, record, level - 1));
    uint32_t row = builder_row(builder, builder_sole_thread(builder), stack);
    for (size_t i = 0; i < stacks->metric_count; i++)
        builder_add(builder, row, stacks->metrics[i], record->values[i]);
}

static bool finish(struct stacks *stacks, bool parsed, struct error *error)
{
    bool ok = parsed && resolver_seal(&stacks->resolver, error);
    if (ok) {
        check_returns(stacks);
        VEC_EACH (record, stacks->records)
            add_record(stacks, record);
    }
    resolver_end(&stacks->resolver);
    VEC_FREE(stacks->records);
    VEC_FREE(stacks->addresses);
    return ok;
}

/* 8 or 4 if the file starts with the words 0, 3, 0; else 0. */
static size_t find_word_size(struct bytes head)
{
    for (size_t size = 8; size >= 4; size /= 2) {
        struct cursor cursor = {head.data, head.data + head.size, false};
        uint64_t count = cursor_unsigned(&cursor, size), length = cursor_unsigned(&cursor, size);
        uint64_t version = cursor_unsigned(&cursor, size);
        if (!count && length == 3 && !version && !cursor.failed)
            return size;
    }
    return 0;
}

bool is_gperftools_cpu(struct bytes head)
{
    return find_word_size(head);
}

/* Leaves the cursor at the memory map. */
static bool parse_samples(struct stacks *stacks, struct cursor *cursor, size_t word,
                          struct error *error)
{
    const uint8_t *start = cursor->at;
    cursor_skip(cursor, 3 * word);
    uint64_t period = cursor_unsigned(cursor, word);
    cursor_skip(cursor, word);
    if (!cursor->failed && !period)
        return FAIL(error, "the time between samples is 0");
    for (;;) {
        size_t offset = (size_t)(cursor->at - start);
        struct record record = {.values = {cursor_unsigned(cursor, word)},
                                .first = stacks->addresses.count};
        record.depth = cursor_unsigned(cursor, word);
        if (record.depth > IMPORT_MAX_DEPTH)
            return FAIL(error, "byte %zu: a stack is over the limit of 65,536 frames", offset);
        for (size_t i = 0; i < record.depth; i++)
            VEC_PUSH(stacks->addresses, cursor_unsigned(cursor, word));
        if (cursor->failed)
            return FAIL(error,
                        "byte %zu: the file is cut short; gperftools completes it only when "
                        "the program exits or calls ProfilerStop",
                        offset);
        if (!record.values[0] && record.depth == 1 && !stacks->addresses.items[record.first])
            break;
        if (__builtin_mul_overflow(record.values[0], period, &record.values[1]))
            return FAIL(error, "byte %zu: the count of samples is too large", offset);
        VEC_PUSH(stacks->records, record);
    }
    stacks->builder->profile->cpu_hz = (uint32_t)((1000000 + period / 2) / period);
    return true;
}

bool parse_gperftools_cpu(struct builder *builder, struct bytes content,
                          const struct import_options *options, struct error *error)
{
    struct stacks stacks = {.builder = builder,
                            .resolver = {.builder = builder, .binary = options->binary}};
    add_metric(&stacks, METRIC_SAMPLES, PROFILE_UNIT_COUNT);
    add_metric(&stacks, METRIC_CPU, PROFILE_UNIT_MICROSECONDS);
    struct cursor cursor = {content.data, content.data + content.size, false};
    bool ok = parse_samples(&stacks, &cursor, find_word_size(content), error);
    if (ok) {
        struct lines lines =
            lines_begin((struct bytes){cursor.at, (size_t)(cursor.end - cursor.at)});
        for (char *line; (line = lines_next(&lines));)
            parse_mapping(&stacks.resolver, line);
        if (!(ok = lines_end(&lines, true, error)))
            error_add_context(error, "the memory map");
    }
    return finish(&stacks, ok, error);
}

bool is_gperftools_heap(struct bytes head)
{
    struct lines lines = lines_begin(head);
    char *line = lines_next_uncommented(&lines, COMMENT_SIGNS);
    return lines_end_trial(&lines, line && take_word(&line, "heap profile:"));
}

/* "1: 808 [8: 4096] @" */
static bool parse_counts(char **at, uint64_t *values, struct error *error)
{
    static const char *const after[MAX_VALUES] = {":", "[", ":", "]"};
    for (size_t i = 0; i < MAX_VALUES; i++) {
        if (!take_value(at, &values[i], error))
            return false;
        if (!take_word(at, after[i]))
            return expected("counts such as '1: 808 [8: 4096] @'", *at, error);
    }
    return take_word(at, "@") || expected("'@'", *at, error);
}

/* `*period` is the mean number of bytes between samples, or 0 if every block was counted. */
static bool parse_kind(char *at, uint64_t *period, struct error *error)
{
    *period = 0;
    if (take_word(&at, "heap_v2/") || take_word(&at, "heapz_v2/"))
        return take_value(&at, period, error);
    if (take_word(&at, "heap/")) {
        bool ok = take_value(&at, period, error);
        *period /= 2;
        return ok;
    }
    return take_word(&at, "heapprofile") || take_word(&at, "growth") ||
           expected("heapprofile, growth or heap_v2/PERIOD", at, error);
}

/* A block of S bytes is sampled with a chance of 1 - exp(-S / period). */
static bool unsample(uint64_t *blocks, uint64_t *bytes, uint64_t period, struct error *error)
{
    if (period <= 1 || !*blocks || !*bytes)
        return true;
    double chance = -expm1(-(double)*bytes / (double)*blocks / (double)period);
    double all_blocks = (double)*blocks / chance, all_bytes = (double)*bytes / chance;
    if (all_blocks >= 0x1p63 || all_bytes >= 0x1p63)
        return FAIL(error, "allowing for sampling takes the counts over the limit of 2^63 - 1");
    *blocks = (uint64_t)all_blocks;
    *bytes = (uint64_t)all_bytes;
    return true;
}

/* The record's own counts are taken off `totals`. */
static bool parse_heap_record(struct stacks *stacks, char *at, uint64_t period, uint64_t *totals,
                              struct error *error)
{
    uint64_t counts[MAX_VALUES];
    if (!parse_counts(&at, counts, error))
        return false;
    for (size_t i = 0; i < MAX_VALUES; i++)
        totals[i] -= counts[i];
    if (!unsample(&counts[LIVE_BLOCKS], &counts[LIVE_BYTES], period, error) ||
        !unsample(&counts[ALL_BLOCKS], &counts[ALL_BYTES], period, error))
        return false;
    struct record record = {
        {counts[LIVE_BYTES], counts[LIVE_BLOCKS], counts[ALL_BLOCKS], counts[ALL_BYTES]},
        .first = stacks->addresses.count};
    for (uint64_t address; *at; record.depth++) {
        if (!take_number(&at, &address))
            return expected("an address", at, error);
        if (record.depth == IMPORT_MAX_DEPTH)
            return FAIL(error, "a stack is over the limit of 65,536 frames");
        VEC_PUSH(stacks->addresses, address);
    }
    VEC_PUSH(stacks->records, record);
    return true;
}

static bool parse_heap_text(struct stacks *stacks, struct lines *lines, struct error *error)
{
    uint64_t totals[MAX_VALUES], period;
    char *at = lines_next_uncommented(lines, COMMENT_SIGNS);
    if (!at || !take_word(&at, "heap profile:"))
        return expected("'heap profile:'", at, error);
    if (!parse_counts(&at, totals, error) || !parse_kind(at, &period, error))
        return false;
    add_metric(stacks, METRIC_LIVE, PROFILE_UNIT_BYTES);
    add_metric(stacks, METRIC_LIVE_BLOCKS, PROFILE_UNIT_COUNT);
    /* tcmalloc's sampler knows only what is live, and repeats that in the brackets. */
    if (totals[ALL_BYTES] &&
        (strstr(at, "heapprofile") || totals[ALL_BYTES] != totals[LIVE_BYTES])) {
        add_metric(stacks, METRIC_ALLOCS, PROFILE_UNIT_COUNT);
        add_metric(stacks, METRIC_BYTES, PROFILE_UNIT_BYTES);
    }
    if (period > 1)
        notes_add(&stacks->builder->profile->notes, NOTE_IMPORT_SAMPLED, SAMPLED_HEAP_NOTE, period);

    while ((at = lines_next_uncommented(lines, COMMENT_SIGNS)) &&
           !take_word(&at, "MAPPED_LIBRARIES:") && !take_word(&at, "--- Memory map: ---"))
        if (!parse_heap_record(stacks, at, period, totals, error))
            return false;
    if (totals[LIVE_BYTES] || totals[ALL_BYTES])
        notes_add(&stacks->builder->profile->notes, NOTE_DATA_MISSING,
                  "The stacks do not add up to the totals on the file's first "
                  "line, so some are missing. The figures are their sums.");
    while ((at = lines_next(lines)))
        parse_mapping(&stacks->resolver, at);
    return true;
}

bool parse_gperftools_heap(struct builder *builder, struct bytes content,
                           const struct import_options *options, struct error *error)
{
    struct stacks stacks = {.builder = builder,
                            .resolver = {.builder = builder, .binary = options->binary},
                            .is_heap = true};
    struct lines lines = lines_begin(content);
    return finish(&stacks, lines_end(&lines, parse_heap_text(&stacks, &lines, error), error),
                  error);
}
