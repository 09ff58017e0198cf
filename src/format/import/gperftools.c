/* gperftools' CPU and heap profiles: stacks of addresses, then the process's memory map. */
#include "base/cursor.h"
#include "format/import/parsers.h"

/* In a heap profile, Go writes names after '#', and tcmalloc warnings after '%'. */
#define COMMENT_SIGNS "#%"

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
static bool parse_samples(struct address_stacks *stacks, struct cursor *cursor, size_t word,
                          struct error *error)
{
    const uint8_t *start = cursor->at;
    cursor_skip(cursor, 3 * word);
    uint64_t period = cursor_unsigned(cursor, word);
    cursor_skip(cursor, word);
    if (!cursor->failed && !period)
        return FAIL(error, "the time between samples is 0");
    stacks->metrics[0] = builder_metric(stacks->builder, METRIC_SAMPLES, PROFILE_UNIT_COUNT);
    /* For --raw, pprof writes a period of 1 and no trailer. */
    if (!stacks->has_names || period > 1) {
        stacks->metrics[1] = builder_metric(stacks->builder, METRIC_CPU, PROFILE_UNIT_MICROSECONDS);
        stacks->builder->profile->cpu_hz = period ? (uint32_t)((1000000 + period / 2) / period) : 0;
    }
    uint32_t thread = builder_sole_thread(stacks->builder);
    while (!stacks->has_names || cursor->failed || cursor->at < cursor->end) {
        size_t offset = (size_t)(cursor->at - start);
        struct address_record record = {.values = {cursor_unsigned(cursor, word)},
                                        .thread = thread,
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
    return true;
}

bool read_gperftools_cpu(struct address_stacks *stacks, struct bytes content, struct error *error)
{
    struct cursor cursor = {content.data, content.data + content.size, false};
    if (!parse_samples(stacks, &cursor, find_word_size(content), error))
        return false;
    struct lines lines = lines_begin((struct bytes){cursor.at, (size_t)(cursor.end - cursor.at)});
    address_stacks_read_map(stacks, &lines);
    bool ok = lines_end(&lines, true, error);
    if (!ok)
        error_add_context(error, "the memory map");
    return ok;
}

bool parse_gperftools_cpu(struct builder *builder, struct bytes content,
                          const struct import_options *options, struct error *error)
{
    struct address_stacks stacks = address_stacks_begin(builder, options->binary);
    return address_stacks_finish(&stacks, read_gperftools_cpu(&stacks, content, error), error);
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
    return take_heap_counts(at, values, error) &&
           (take_word(at, "@") || expected("'@'", *at, error));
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

/* The record's own counts are taken off `totals`. */
static bool parse_heap_record(struct address_stacks *stacks, char *at, uint64_t period,
                              uint64_t *totals, struct error *error)
{
    struct address_record record = {.thread = builder_sole_thread(stacks->builder)};
    double estimates[HEAP_COUNTS];
    if (!parse_counts(&at, record.values, error) ||
        (period > 1 && !unsample(record.values, period, estimates, error)) ||
        !address_stacks_take(stacks, at, &record, error))
        return false;
    for (size_t i = 0; i < HEAP_COUNTS; i++) {
        totals[i] -= record.values[i];
        if (period > 1)
            record.values[i] = (uint64_t)estimates[i];
    }
    VEC_PUSH(stacks->records, record);
    return true;
}

bool read_gperftools_heap(struct address_stacks *stacks, struct lines *lines, struct error *error)
{
    uint64_t totals[HEAP_COUNTS], period;
    char *at = lines_next_uncommented(lines, COMMENT_SIGNS);
    if (!at || !take_word(&at, "heap profile:"))
        return expected("'heap profile:'", at, error);
    if (!parse_counts(&at, totals, error) || !parse_kind(at, &period, error))
        return false;
    /* tcmalloc's sampler knows only what is live, and repeats that in the brackets. */
    bool has_totals =
        totals[ALL_BYTES] && (strstr(at, "heapprofile") || totals[ALL_BYTES] != totals[LIVE_BYTES]);
    address_stacks_add_heap_metrics(stacks, has_totals, period);

    while ((at = lines_next_uncommented(lines, COMMENT_SIGNS)) && !is_start_of_map(at))
        if (!parse_heap_record(stacks, at, period, totals, error))
            return false;
    if (totals[LIVE_BYTES] || totals[ALL_BYTES])
        notes_add(&stacks->builder->profile->notes, NOTE_DATA_MISSING,
                  "The stacks do not add up to the totals on the file's first "
                  "line, so some are missing. The figures are their sums.");
    address_stacks_read_map(stacks, lines);
    return true;
}

bool parse_gperftools_heap(struct builder *builder, struct bytes content,
                           const struct import_options *options, struct error *error)
{
    struct address_stacks stacks = address_stacks_begin(builder, options->binary);
    struct lines lines = lines_begin(content);
    return address_stacks_finish(
        &stacks, lines_end(&lines, read_gperftools_heap(&stacks, &lines, error), error), error);
}
