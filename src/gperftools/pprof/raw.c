/* pprof's --raw: a table of names, and then a profile in gperftools' format. Its addresses serve
 * only to look names up, so each location is given one by its number. */
#include "gperftools/pprof/report.h"

#include "format/escape.h"
#include "format/writers.h"
#include "query/totals/heap_metrics.h"

#include <inttypes.h>
#include <stdio.h>

/* Far enough apart that a reader may take 1 off a return address. */
static uint64_t address_of(uint32_t location)
{
    return ((uint64_t)location + 1) << 4;
}

static void print_names(const struct profile *profile, const char *program)
{
    fputs("--- symbol\n", stdout);
    if (program || profile->command.count) {
        fputs("binary=", stdout);
        escape_write(program ? program : profile_text(profile, profile->command.items[0]), "",
                     stdout);
        putchar('\n');
    }
    for (uint32_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        printf("0x%016" PRIx64, address_of(i));
        for (uint32_t frame = location->frame_count; frame--;) {
            uint32_t function = profile->frames.items[location->first_frame + frame].function;
            fputs(frame + 1 == location->frame_count ? " " : "--", stdout);
            escape_write(profile_text(profile, profile->functions.items[function].name), "",
                         stdout);
        }
        putchar('\n');
    }
    fputs("---\n", stdout);
}

static void print_words(const uint64_t *words, size_t count)
{
    fwrite(words, sizeof *words, count, stdout);
}

static void print_cpu(const struct query *query)
{
    const struct profile *profile = query->profile;
    fputs("--- profile\n", stdout);
    /* A period of 1 is none. */
    uint64_t period = profile->cpu_hz ? (1000000 + profile->cpu_hz / 2) / profile->cpu_hz : 1;
    print_words((uint64_t[]){0, 3, 0, period ? period : 1, 0}, 5);
    VEC(uint64_t) addresses = {0};
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (!query->metric.values[row])
            continue;
        addresses.count = 0;
        for (uint32_t stack = profile->rows.items[row].stack; stack;
             stack = profile->stacks.items[stack].parent)
            VEC_PUSH(addresses, address_of(profile->stacks.items[stack].location));
        print_words((uint64_t[]){(uint64_t)query->metric.values[row], addresses.count}, 2);
        if (addresses.count)
            print_words(addresses.items, addresses.count);
    }
    print_words((uint64_t[]){0, 1, 0}, 3);
    VEC_FREE(addresses);
}

static void print_heap(const struct query *query)
{
    const struct profile *profile = query->profile;
    struct heap_metrics heap = heap_metrics_of(query);
    int64_t values[HEAP_METRIC_COUNT];
    for (size_t i = 0; i < HEAP_METRIC_COUNT; i++)
        values[i] = heap.items[i].total;
    fputs("heap profile: ", stdout);
    gperftools_write_heap_values(values, stdout);
    fputs(" heapprofile\n", stdout);
    for (size_t row = 0; row < profile->rows.count; row++) {
        if (!query->row_selected[row])
            continue;
        for (size_t i = 0; i < HEAP_METRIC_COUNT; i++)
            values[i] = heap.items[i].values[row];
        gperftools_write_heap_values(values, stdout);
        for (uint32_t stack = profile->rows.items[row].stack; stack;
             stack = profile->stacks.items[stack].parent)
            printf(" 0x%" PRIx64, address_of(profile->stacks.items[stack].location));
        putchar('\n');
    }
    heap_metrics_free(&heap);
}

bool pprof_print_raw(const struct query *query, const struct pprof_options *options,
                     struct error *error)
{
    bool is_cpu = query->metric.id == METRIC_ID_SAMPLES;
    if (!is_cpu && !is_pprof_heap_metric(query->metric.name))
        return FAIL(error,
                    "--raw has no place for '%s'; 'cairn export --format pprof' writes a profile "
                    "that holds its names",
                    query->metric.name);
    print_names(query->profile, options->program);
    (is_cpu ? print_cpu : print_heap)(query);
    return true;
}
