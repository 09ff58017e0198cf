/* jemalloc's heap profile: each stack, its counts for all threads, and then those of each. */
#include "base/memory.h"
#include "format/import/parsers.h"

#include <math.h>

struct thread_counts {
    uint32_t thread;
    double estimates[HEAP_COUNTS];
};

struct jemalloc {
    struct address_stacks *stacks;
    uint64_t period;
    struct map threads; /* by jemalloc's number */
    bool has_stack, has_counts, has_totals;
    struct address_record stack;
    double estimates[HEAP_COUNTS]; /* of that stack */
    VEC(struct thread_counts) parts;
    double carried[HEAP_COUNTS]; /* by rounding, so that each total is rounded once */
};

bool is_jemalloc(struct bytes head)
{
    struct lines lines = lines_begin(head);
    char *line = lines_next_uncommented(&lines, "#");
    uint64_t period;
    return lines_end_trial(&lines, line && take_word(&line, "heap_v2/") &&
                                       take_number(&line, &period) && !*line);
}

/* Its numbers are not the kernel's. Only the file's head has the names, of threads that set one. */
static uint32_t find_thread(struct jemalloc *reader, uint64_t number, const char *name)
{
    uint64_t known = map_get(&reader->threads, number);
    if (!known) {
        struct builder *builder = reader->stacks->builder;
        char *label = *name ? xstrdup(name) : xasprintf("t%" PRIu64, number);
        known = (uint64_t)builder_thread(builder, builder_process(builder, 0, ""), 0, label) + 1;
        map_put(&reader->threads, number, known);
        free(label);
    }
    return (uint32_t)(known - 1);
}

static void add_part(struct jemalloc *reader, uint32_t thread, const double *estimates)
{
    struct address_record record = reader->stack;
    record.thread = thread;
    for (size_t i = 0; i < HEAP_COUNTS; i++) {
        double value = estimates[i] ? fmax(round(estimates[i] + reader->carried[i]), 0) : 0;
        reader->carried[i] += estimates[i] - value;
        record.values[i] = (uint64_t)value;
    }
    VEC_PUSH(reader->stacks->records, record);
}

/* The threads' estimates need not add up to the stack's, which is what jeprof shows. So they only
 * say how that is shared. */
static void close_stack(struct jemalloc *reader)
{
    double sums[HEAP_COUNTS] = {0}, rest[HEAP_COUNTS], any_rest = 0;
    VEC_EACH (part, reader->parts)
        for (size_t i = 0; i < HEAP_COUNTS; i++)
            sums[i] += part->estimates[i];
    VEC_EACH (part, reader->parts) {
        for (size_t i = 0; i < HEAP_COUNTS; i++)
            part->estimates[i] *= sums[i] ? reader->estimates[i] / sums[i] : 0;
        add_part(reader, part->thread, part->estimates);
    }
    for (size_t i = 0; i < HEAP_COUNTS; i++) {
        any_rest += rest[i] = sums[i] ? 0 : reader->estimates[i];
        reader->estimates[i] = 0;
    }
    if (any_rest)
        add_part(reader, builder_sole_thread(reader->stacks->builder), rest);
    reader->parts.count = 0;
    reader->has_counts = false;
}

/* "t*: 1: 808 [8: 4096]", or "t3: ..." */
static bool parse_counts(struct jemalloc *reader, char *line, struct error *error)
{
    char *at = line;
    uint64_t number = 0, counts[HEAP_COUNTS];
    bool is_of_all = take_word(&at, "t*:");
    if (!is_of_all && !(take_word(&at, "t") && take_number(&at, &number) && take_word(&at, ":")))
        return expected("a stack, or counts such as 't*: 1: 808 [8: 4096]'", skip_spaces(line),
                        error);
    struct thread_counts part;
    if (!take_heap_counts(&at, counts, error) ||
        !unsample(counts, reader->period, part.estimates, error))
        return false;
    reader->has_totals |= counts[ALL_BYTES] != 0;
    if (!is_of_all)
        part.thread = find_thread(reader, number, at);
    if (!reader->has_stack)
        return true;
    if (is_of_all == reader->has_counts)
        return expected(is_of_all ? "a stack" : "'t*:'", skip_spaces(line), error);
    if (is_of_all)
        memcpy(reader->estimates, part.estimates, sizeof part.estimates);
    else
        VEC_PUSH(reader->parts, part);
    reader->has_counts = true;
    return true;
}

static bool parse_text(struct jemalloc *reader, struct lines *lines, struct error *error)
{
    struct address_stacks *stacks = reader->stacks;
    char *at = lines_next_uncommented(lines, "#");
    if (!at || !take_word(&at, "heap_v2/"))
        return expected("heap_v2/PERIOD", at, error);
    if (!take_value(&at, &reader->period, error))
        return false;
    while ((at = lines_next_uncommented(lines, "#")) && !is_start_of_map(at)) {
        if (!take_word(&at, "@")) {
            if (!parse_counts(reader, at, error))
                return false;
            continue;
        }
        close_stack(reader);
        if (!(reader->has_stack = address_stacks_take(stacks, at, &reader->stack, error)))
            return false;
    }
    close_stack(reader);
    address_stacks_add_heap_metrics(stacks, reader->has_totals, reader->period);
    struct notes *notes = &stacks->builder->profile->notes;
    notes_add(notes, NOTE_IMPORT, "Sizes are rounded up to jemalloc's size classes.");
    if (!at && !stacks->has_names)
        notes_add(notes, NOTE_IMPORT_CUT_SHORT,
                  "The file ends before its list of mapped files, so it may be cut short.");
    address_stacks_read_map(stacks, lines);
    return true;
}

bool read_jemalloc(struct address_stacks *stacks, struct lines *lines, struct error *error)
{
    struct jemalloc reader = {.stacks = stacks};
    stacks->is_by_jemalloc = true;
    bool ok = parse_text(&reader, lines, error);
    map_free(&reader.threads);
    VEC_FREE(reader.parts);
    return ok;
}

bool parse_jemalloc(struct builder *builder, struct bytes content,
                    const struct import_options *options, struct error *error)
{
    struct address_stacks stacks = address_stacks_begin(builder, options->binary);
    struct lines lines = lines_begin(content);
    return address_stacks_finish(
        &stacks, lines_end(&lines, read_jemalloc(&stacks, &lines, error), error), error);
}
