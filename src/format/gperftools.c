#include "format/writers.h"

#include "base/memory.h"
#include "format/deep_stacks.h"
#include "format/escape.h"
#include "format/layout.h"
#include "query/totals/cpu.h"
#include "query/totals/heap_metrics.h"

#include <inttypes.h>
#include <string.h>

typedef VEC(uint64_t) word_list;

/* Readers cannot name the kernel's frames, and would take the interrupted address below them for a
 * return address. So their time goes to that address, as it does with gperftools. */
static uint32_t skip_kernel(const struct layout *layout, uint32_t stack)
{
    const struct profile_stack *stacks = layout->profile->stacks.items;
    while (stack && stacks[stack].parent &&
           strcmp(layout->mappings.items[layout_mapping_of(layout, stack)].path, PROFILE_KERNEL) ==
               0)
        stack = stacks[stack].parent;
    return stack;
}

/* From the leaf, as it is; callers have their return addresses. The format cannot show a gap, so a
 * stack that is cut ends there. */
static void list_addresses(word_list *words, const struct layout *layout,
                           struct deep_stacks *stacks, uint32_t stack)
{
    enum { MAX_DEPTH = 1 << 16 }; /* the Perl reader's */
    deep_stacks_list(stacks, stack);
    words->count = 0;
    do {
        VEC_PUSH(*words, layout_address_of(layout, stack) + (words->count > 0));
        stack = words->count < stacks->listed.count ? stacks->listed.items[words->count] : 0;
    } while (stack && words->count < MAX_DEPTH);
}

static void write_mapping(const struct layout_mapping *mapping, FILE *stream)
{
    fprintf(stream, "%08" PRIx64 "-%08" PRIx64 " r-xp %08" PRIx64 " 00:00 0 ", mapping->start,
            mapping->limit, mapping->file_offset);
    escape_write(mapping->path, "", stream);
    fputc('\n', stream);
}

static void write_mappings(const struct layout *layout, FILE *stream)
{
    if (layout->mappings.count)
        write_mapping(&layout->mappings.items[layout->program], stream);
    for (size_t i = 0; i < layout->mappings.count; i++)
        if (i != layout->program)
            write_mapping(&layout->mappings.items[i], stream);
}

static void write_record(uint64_t count, const uint64_t *addresses, size_t depth, FILE *stream)
{
    fwrite((uint64_t[]){count, depth}, sizeof count, 2, stream);
    fwrite(addresses, sizeof *addresses, depth, stream);
}

/* Readers take a second frame that all records have, or in Go's case all but one in 32, for the
 * profiler's signal handler, and delete it. Records of one frame that count nothing prevent that.
 */
struct decoys {
    struct map records_by_caller;
    uint64_t records, most_with_one_caller;
    uint64_t address;
};

static void decoys_note(struct decoys *decoys, word_list addresses)
{
    decoys->records++;
    decoys->address = addresses.items[0];
    if (addresses.count < 2)
        return;
    uint64_t count = map_get(&decoys->records_by_caller, addresses.items[1]) + 1;
    map_put(&decoys->records_by_caller, addresses.items[1], count);
    if (count > decoys->most_with_one_caller)
        decoys->most_with_one_caller = count;
}

static void decoys_finish(struct decoys *decoys, FILE *stream)
{
    for (uint64_t all = decoys->records; all && decoys->most_with_one_caller >= all - all / 32;
         all++)
        write_record(0, &decoys->address, 1, stream);
    map_free(&decoys->records_by_caller);
}

void gperftools_write_cpu(const struct query *query, FILE *stream)
{
    struct metric time = query_metric(query, METRIC_CPU);
    sample_list samples = samples_gather(query, &time, 1, false);
    struct layout layout = layout_build(query->profile, samples);
    uint64_t period = (cpu_period_ns(query) + 500) / 1000;
    period += !period;
    write_record(0, (uint64_t[]){0, period, 0}, 3, stream);

    word_list addresses = {0};
    struct deep_stacks stacks = deep_stacks_of_samples(query->profile, samples);
    struct decoys decoys = {0};
    uint64_t unspent = period / 2; /* carried from stack to stack, so that the total is right */
    VEC_EACH (sample, samples) {
        unspent += (uint64_t)sample->values[0];
        if (unspent < period)
            continue;
        list_addresses(&addresses, &layout, &stacks, skip_kernel(&layout, sample->site.stack));
        write_record(unspent / period, addresses.items, addresses.count, stream);
        decoys_note(&decoys, addresses);
        unspent %= period;
    }
    decoys_finish(&decoys, stream);
    write_record(0, (uint64_t[]){0}, 1, stream);
    write_mappings(&layout, stream);

    VEC_FREE(addresses);
    deep_stacks_free(&stacks);
    layout_free(&layout);
    VEC_FREE(samples);
    metric_free(&time);
}

void gperftools_write_heap_values(const int64_t *values, FILE *stream)
{
    fprintf(stream, "%6" PRId64 ": %8" PRId64 " [%6" PRId64 ": %8" PRId64 "] @",
            values[HEAP_LIVE_BLOCKS], values[HEAP_LIVE_BYTES], values[HEAP_ALLOCS],
            values[HEAP_BYTES]);
}

void gperftools_write_heap(const struct query *query, FILE *stream)
{
    struct heap_metrics heap = heap_metrics_of(query);
    sample_list samples = samples_gather(query, heap.items, HEAP_METRIC_COUNT, false);
    struct layout layout = layout_build(query->profile, samples);
    int64_t totals[HEAP_METRIC_COUNT];
    for (size_t i = 0; i < HEAP_METRIC_COUNT; i++)
        totals[i] = heap.items[i].total;
    fputs("heap profile: ", stream);
    gperftools_write_heap_values(totals, stream);
    fputs(" heapprofile\n", stream);

    word_list addresses = {0};
    struct deep_stacks stacks = deep_stacks_of_samples(query->profile, samples);
    VEC_EACH (sample, samples) {
        gperftools_write_heap_values(sample->values, stream);
        list_addresses(&addresses, &layout, &stacks, sample->site.stack);
        addresses.items[0]++; /* here the leaf is a caller too, of the allocator */
        VEC_EACH (address, addresses)
            fprintf(stream, " 0x%08" PRIx64, *address);
        fputc('\n', stream);
    }
    fputs("\nMAPPED_LIBRARIES:\n", stream);
    write_mappings(&layout, stream);

    VEC_FREE(addresses);
    deep_stacks_free(&stacks);
    layout_free(&layout);
    VEC_FREE(samples);
    heap_metrics_free(&heap);
}

/* NULL if readers can name the code. Labels such as PROFILE_KERNEL name themselves. */
static char *explain_missing_names(const struct layout_mapping *mapping)
{
    if (strcmp(mapping->path, PROFILE_GENERATED) == 0)
        return xstrdup("Some code belongs to no file");
    if (mapping->lacks_addresses)
        return xasprintf("The profile has no addresses for %s", mapping->path);
    return mapping->file_differs ? xasprintf("%s is gone or has been rebuilt", mapping->path)
                                 : NULL;
}

void gperftools_add_notes(struct notes *notes, const struct query *query)
{
    sample_list samples = samples_gather(query, &query->metric, 1, false);
    struct layout layout = layout_build(query->profile, samples);
    VEC_EACH (mapping, layout.mappings) {
        char *cause = explain_missing_names(mapping);
        if (cause)
            notes_add(notes, NOTE_OUTPUT,
                      "%s, so readers of this format will name that code wrongly or not "
                      "at all. '--format pprof' carries the names with it.",
                      cause);
        free(cause);
    }
    struct deep_stacks stacks = deep_stacks_of_samples(query->profile, samples);
    if (deep_stacks_are_cut(&stacks))
        notes_add(notes, NOTE_OUTPUT,
                  "There are too many deep stacks to spell out, so those of over %d frames keep "
                  "their innermost %d. '--format callgrind' has them all.",
                  2 * DEEP_STACKS_END, DEEP_STACKS_END);
    deep_stacks_free(&stacks);
    layout_free(&layout);
    VEC_FREE(samples);
}
