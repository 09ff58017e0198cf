#include "transform/merge_holders.h"

#include "base/memory.h"
#include "base/numbering.h"
#include "base/order.h"
#include "query/holders/moments.h"

#include <string.h>
#include <sys/param.h>

struct merged_scan {
    struct holder_forest forest; /* its process and its stacks are the sum's */
    uint32_t occurrence;
    int64_t bytes;
    bool is_of_running;
    struct map parts, holders, holdings; /* number what it has, by content */
};

/* A profile's holders and holdings, grouped by scan so that each is visited once. */
struct scan_source {
    const struct profile *profile;
    struct renumbering numbers;
    struct index_list {
        VEC(uint32_t) holders, holdings;
    } * of_scan;
    uint32_t *main_stacks; /* by holder: of its largest holding */
    uint32_t *copies;      /* by holder: where it was last copied to */
};

static struct scan_source source_open(const struct profile *profile, struct renumbering numbers)
{
    struct scan_source source = {profile, numbers,
                                 xcalloc(profile->scans.count, sizeof *source.of_scan),
                                 xcalloc(profile->holders.count, sizeof(uint32_t)),
                                 xcalloc(profile->holders.count, sizeof(uint32_t))};
    uint64_t *most = xcalloc(profile->holders.count, sizeof *most);
    for (uint32_t i = 0; i < profile->holders.count; i++)
        VEC_PUSH(source.of_scan[profile->holders.items[i].scan].holders, i);
    for (uint32_t i = 0; i < profile->holdings.count; i++) {
        const struct profile_holding *holding = &profile->holdings.items[i];
        VEC_PUSH(source.of_scan[profile->holders.items[holding->holder].scan].holdings, i);
        if (holding->bytes > most[holding->holder]) {
            most[holding->holder] = holding->bytes;
            source.main_stacks[holding->holder] = numbers.stacks[holding->stack];
        }
    }
    free(most);
    return source;
}

static void source_close(struct scan_source *source)
{
    for (size_t i = 0; i < source->profile->scans.count; i++) {
        VEC_FREE(source->of_scan[i].holders);
        VEC_FREE(source->of_scan[i].holdings);
    }
    free(source->of_scan);
    free(source->main_stacks);
    free(source->copies);
}

static void add_holder(struct merged_scan *sum, struct scan_source *source, uint32_t index)
{
    const struct profile *profile = source->profile;
    struct profile_holder holder =
        holder_copy(&profile->holders.items[index], &profile->strings, &sum->forest.strings);
    if (holder.parent != PROFILE_NONE)
        holder.parent = source->copies[holder.parent];
    /* One without a name or a type is known by where its blocks come from. */
    const uint32_t parts[] = {holder.kind,
                              holder.name,
                              holder.scope,
                              holder.type,
                              holder.file,
                              holder.name || holder.type || holder.kind != HOLDER_OBJECTS
                                  ? 0
                                  : source->main_stacks[index]};
    uint32_t key = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = 1 + number_pair(&sum->parts, key, parts[i]);
    uint32_t number = source->copies[index] = number_pair(&sum->holders, holder.parent, key);
    if (number == sum->forest.holders.count)
        VEC_PUSH(sum->forest.holders, holder);
    else
        sum->forest.holders.items[number].count += holder.count;
}

static void add_holding(struct merged_scan *sum, const struct scan_source *source, uint32_t index)
{
    struct profile_holding holding = source->profile->holdings.items[index];
    holding.holder = source->copies[holding.holder];
    holding.stack = source->numbers.stacks[holding.stack];
    holding.type =
        string_table_add(&sum->forest.strings, profile_text(source->profile, holding.type));
    uint32_t number = number_pair(&sum->holdings, holding.holder,
                                  number_pair(&sum->parts, holding.stack, holding.type));
    sum->bytes += (int64_t)holding.bytes;
    if (number == sum->forest.holdings.count) {
        VEC_PUSH(sum->forest.holdings, holding);
    } else {
        sum->forest.holdings.items[number].bytes += holding.bytes;
        sum->forest.holdings.items[number].blocks += holding.blocks;
    }
}

static void add_scan(struct merged_scan *sum, struct scan_source *source, size_t scan)
{
    VEC_EACH (holder, source->of_scan[scan].holders)
        add_holder(sum, source, *holder);
    VEC_EACH (holding, source->of_scan[scan].holdings)
        add_holding(sum, source, *holding);
}

static struct merged_scan begin_scan(const struct scan_source *source, struct profile_scan scan)
{
    struct merged_scan sum = {.forest.scan = scan};
    sum.forest.scan.process = source->numbers.processes[scan.process];
    sum.forest.scan.mark =
        string_table_add(&sum.forest.strings, profile_text(source->profile, scan.mark));
    return sum;
}

static void free_scan(struct merged_scan *sum)
{
    holder_forest_free(&sum->forest);
    map_free(&sum->parts);
    map_free(&sum->holders);
    map_free(&sum->holdings);
}

/* The sum's scan of the same process and moment, which is new if it has none. */
static struct merged_scan *find_like(struct merged_scans *scans, const struct scan_source *source,
                                     struct profile_scan scan, uint32_t occurrence)
{
    VEC_EACH (sum, scans->all) {
        const struct profile_scan *own = &sum->forest.scan;
        if (own->process == source->numbers.processes[scan.process] && own->moment == scan.moment &&
            sum->occurrence == occurrence &&
            strcmp(string_table_get(&sum->forest.strings, own->mark),
                   profile_text(source->profile, scan.mark)) == 0)
            return sum;
    }
    VEC_PUSH(scans->all, begin_scan(source, scan));
    struct merged_scan *fresh = &scans->all.items[scans->all.count - 1];
    fresh->occurrence = occurrence;
    return fresh;
}

bool merged_scans_reserve(struct merged_scans *scans, const struct profile *profile,
                          struct error *error)
{
    __uint128_t sum = 0;
    VEC_EACH (holder, profile->holders)
        sum += holder->count;
    VEC_EACH (holding, profile->holdings)
        sum += holding->bytes + holding->blocks;
    sum = scans->bound + 2 * sum; /* a scan may also stand for the peak */
    if (sum > INT64_MAX)
        return FAIL(error, "the sum of its holders would not fit in 63 bits");
    scans->bound = (uint64_t)sum;
    return true;
}

void merged_scans_add_run(struct merged_scans *scans, const struct profile *profile,
                          struct renumbering numbers)
{
    struct scan_source source = source_open(profile, numbers);
    struct scan_index index = scan_index_build(profile);
    for (size_t i = 0; i < profile->scans.count; i++) {
        struct profile_scan scan = profile->scans.items[i];
        if (index.entries[i].moment && scan.moment != MOMENT_PEAK)
            add_scan(find_like(scans, &source, scan, index.entries[i].occurrence), &source, i);
        /* Each run brings whichever scan was nearest to its peak. */
        scan.moment = MOMENT_PEAK, scan.mark = 0;
        if (index.entries[i].is_near_peak)
            add_scan(find_like(scans, &source, scan, 0), &source, i);
    }
    scans->inputs += profile->scans.count > 0;
    scan_index_free(&index);
    source_close(&source);
}

static void drop_ends_of_running(struct merged_scans *scans)
{
    for (size_t i = scans->all.count; i--;) {
        if (scans->all.items[i].is_of_running) {
            free_scan(&scans->all.items[i]);
            VEC_SWAP_REMOVE(scans->all, i);
        }
    }
}

void merged_scans_add_part(struct merged_scans *scans, const struct profile *profile,
                           struct renumbering numbers, bool is_latest)
{
    struct scan_source source = source_open(profile, numbers);
    if (is_latest)
        drop_ends_of_running(scans);
    for (size_t i = 0; i < profile->scans.count; i++) {
        struct profile_scan scan = profile->scans.items[i];
        bool is_of_running =
            scan.moment == MOMENT_END &&
            profile->processes.items[scan.process].ending == PROFILE_ENDING_RUNNING;
        if (is_of_running && !is_latest)
            continue;
        struct merged_scan own = begin_scan(&source, scan);
        own.is_of_running = is_of_running;
        add_scan(&own, &source, i);
        if (scan.moment != MOMENT_PEAK) {
            VEC_PUSH(scans->all, own);
            continue;
        }
        struct merged_scan *highest = find_like(scans, &source, scan, 0), lower = own;
        if (own.bytes >= highest->bytes) {
            lower = *highest;
            *highest = own;
        }
        free_scan(&lower);
    }
    source_close(&source);
}

/* Without a timeline, the marks of one name are told apart by their order. */
static int compare_scans(const void *left, const void *right)
{
    const struct merged_scan *a = left, *b = right;
    int order = ORDER(a->occurrence, b->occurrence);
    return order ? order : ORDER(a->forest.scan.time_ns, b->forest.scan.time_ns);
}

void merged_scans_finish(struct merged_scans *scans, struct profile *sum)
{
    VEC_SORT(scans->all, compare_scans);
    VEC_EACH (scan, scans->all) {
        scan->forest.scan.time_ns = MIN(scan->forest.scan.time_ns, INT64_MAX);
        profile_add_scan(sum, &scan->forest, scan->forest.scan.process);
        free_scan(scan);
    }
    VEC_FREE(scans->all);
}

void copy_scans(struct profile *target, const struct profile *source, struct renumbering numbers,
                uint64_t from_ns)
{
    struct scan_source opened = source_open(source, numbers);
    for (size_t i = 0; i < source->scans.count; i++) {
        if (source->scans.items[i].time_ns < from_ns)
            continue;
        struct merged_scan copy = begin_scan(&opened, source->scans.items[i]);
        copy.forest.scan.time_ns -= from_ns;
        add_scan(&copy, &opened, i);
        profile_add_scan(target, &copy.forest, copy.forest.scan.process);
        free_scan(&copy);
    }
    source_close(&opened);
}
