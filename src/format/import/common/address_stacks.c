#include "format/import/common/address_stacks.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum { JEMALLOC_KEPT_DEPTH = 128, MAX_ALLOCATOR_DEPTH = 16 };

struct address_stacks address_stacks_begin(struct builder *builder, const char *binary)
{
    return (struct address_stacks){
        .builder = builder,
        .resolver = {.builder = builder, .binary = binary},
        .metrics = {PROFILE_NONE, PROFILE_NONE, PROFILE_NONE, PROFILE_NONE}};
}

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

void address_stacks_read_map(struct address_stacks *stacks, struct lines *lines)
{
    for (char *line; (line = lines_next(lines));)
        if (!stacks->has_names)
            parse_mapping(&stacks->resolver, line);
}

bool is_start_of_map(char *line)
{
    return take_word(&line, "MAPPED_LIBRARIES:") || take_word(&line, "--- Memory map: ---");
}

bool address_stacks_take(struct address_stacks *stacks, char *at, struct address_record *record,
                         struct error *error)
{
    record->first = stacks->addresses.count;
    for (record->depth = 0; *at; record->depth++) {
        uint64_t address;
        if (!take_number(&at, &address))
            return expected("an address", at, error);
        if (record->depth == IMPORT_MAX_DEPTH)
            return FAIL(error, "a stack is over the limit of 65,536 frames");
        VEC_PUSH(stacks->addresses, address);
    }
    return true;
}

void address_stacks_add_heap_metrics(struct address_stacks *stacks, bool has_totals,
                                     uint64_t period)
{
    struct builder *builder = stacks->builder;
    stacks->is_heap = true;
    stacks->metrics[LIVE_BYTES] = builder_metric(builder, METRIC_LIVE, PROFILE_UNIT_BYTES);
    stacks->metrics[LIVE_BLOCKS] = builder_metric(builder, METRIC_LIVE_BLOCKS, PROFILE_UNIT_COUNT);
    if (has_totals) {
        stacks->metrics[ALL_BLOCKS] = builder_metric(builder, METRIC_ALLOCS, PROFILE_UNIT_COUNT);
        stacks->metrics[ALL_BYTES] = builder_metric(builder, METRIC_BYTES, PROFILE_UNIT_BYTES);
    }
    if (period > 1)
        notes_add(&builder->profile->notes, NOTE_IMPORT_SAMPLED, SAMPLED_HEAP_NOTE, period);
}

bool take_heap_counts(char **at, uint64_t counts[HEAP_COUNTS], struct error *error)
{
    static const char *const after[HEAP_COUNTS] = {":", "[", ":", "]"};
    for (size_t i = 0; i < HEAP_COUNTS; i++) {
        if (!take_value(at, &counts[i], error))
            return false;
        if (!take_word(at, after[i]))
            return expected("counts such as '1: 808 [8: 4096]'", *at, error);
    }
    return true;
}

/* A block of S bytes is sampled with a chance of 1 - exp(-S / period). */
bool unsample(const uint64_t counts[HEAP_COUNTS], uint64_t period, double estimates[HEAP_COUNTS],
              struct error *error)
{
    for (size_t i = 0; i < HEAP_COUNTS; i += 2) {
        double blocks = (double)counts[i], bytes = (double)counts[i + 1];
        double chance =
            period > 1 && blocks && bytes ? -expm1(-bytes / blocks / (double)period) : 1;
        estimates[i] = blocks / chance;
        estimates[i + 1] = bytes / chance;
        if (estimates[i] >= 0x1p63 || estimates[i + 1] >= 0x1p63)
            return FAIL(error, "allowing for sampling takes the counts over the limit of 2^63 - 1");
    }
    return true;
}

/* A table of names has a return address less one. pprof takes that off the stacks too, and jeprof
 * does not. */
static uint32_t locate(struct address_stacks *stacks, const struct address_record *record,
                       size_t level)
{
    uint64_t address = stacks->addresses.items[record->first + level];
    uint64_t before = map_get(&stacks->named, address - 1), at = map_get(&stacks->named, address);
    if (before || at)
        return (uint32_t)(before && (level || !at) ? before : at) - 1;
    return resolver_locate(&stacks->resolver, address - (level || stacks->is_heap));
}

static const char *function_at(const struct profile *profile, uint32_t index)
{
    const struct profile_location *location = &profile->locations.items[index];
    uint32_t outermost = location->first_frame + location->frame_count - 1;
    return profile_text(profile,
                        profile->functions.items[profile->frames.items[outermost].function].name);
}

static bool is_in_allocator(const struct profile *profile, uint32_t location)
{
    uint32_t module = profile->locations.items[location].module;
    const char *file = module == PROFILE_NONE
                           ? ""
                           : basename(profile_text(profile, profile->modules.items[module].path));
    return strstr(file, "libtcmalloc") || strstr(file, "libjemalloc") ||
           text_starts_with(function_at(profile, location), "tcmalloc::");
}

/* Where jemalloc is linked in, its functions have the prefix that it was built with. */
static bool is_of_jemalloc(const char *name)
{
    static const char *const starts[] = {
        "je_",      "_rjem_",         "prof_backtrace",   "operator new",
        "newImpl<", "fallback_impl<", "fallbackNewImpl<", "imalloc"};
    static const char *const entries[] = {
        "malloc",         "calloc", "realloc",  "mallocx",       "rallocx",        "xallocx",
        "posix_memalign", "valloc", "memalign", "aligned_alloc", "malloc_default", "do_rallocx"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(name, starts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (strcmp(name, entries[i]) == 0)
            return true;
    return false;
}

/* A sampler's stacks begin inside the allocator. This gives the level of its caller. */
static size_t skip_allocator(const struct address_stacks *stacks, const uint32_t *locations,
                             size_t depth)
{
    const struct profile *profile = stacks->builder->profile;
    size_t leaf = 0;
    bool is_jemalloc = stacks->is_by_jemalloc ||
                       (depth && strstr(function_at(profile, *locations), "prof_backtrace"));
    for (size_t level = 0; is_jemalloc && level + 1 < depth && level < MAX_ALLOCATOR_DEPTH; level++)
        if (is_in_allocator(profile, locations[level]) ||
            is_of_jemalloc(function_at(profile, locations[level])))
            leaf = level + 1;
    while (leaf + 1 < depth && is_in_allocator(profile, locations[leaf]))
        leaf++;
    return leaf;
}

static void check_returns(struct address_stacks *stacks)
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

static void add_records(struct address_stacks *stacks)
{
    struct builder *builder = stacks->builder;
    VEC(uint32_t) locations = {0};
    VEC_RESERVE(locations, 1);
    uint32_t stack = 0;
    VEC_EACH (record, stacks->records) {
        if (record == stacks->records.items || record->first != record[-1].first ||
            record->depth != record[-1].depth) {
            for (locations.count = 0; locations.count < record->depth;)
                VEC_PUSH(locations, locate(stacks, record, locations.count));
            size_t leaf =
                stacks->is_heap ? skip_allocator(stacks, locations.items, locations.count) : 0;
            stack =
                builder_whole_stack(builder, locations.items + leaf, record->depth - leaf,
                                    stacks->is_by_jemalloc && record->depth == JEMALLOC_KEPT_DEPTH);
        }
        uint32_t row = builder_row(builder, record->thread, stack);
        for (size_t i = 0; i < HEAP_COUNTS; i++)
            if (stacks->metrics[i] != PROFILE_NONE)
                builder_add(builder, row, stacks->metrics[i], record->values[i]);
    }
    VEC_FREE(locations);
}

bool address_stacks_finish(struct address_stacks *stacks, bool parsed, struct error *error)
{
    bool ok = parsed && resolver_seal(&stacks->resolver, error);
    if (ok) {
        check_returns(stacks);
        add_records(stacks);
    }
    if (stacks->has_names)
        stacks->resolver.unmapped = 0;
    resolver_end(&stacks->resolver);
    VEC_FREE(stacks->records);
    VEC_FREE(stacks->addresses);
    map_free(&stacks->named);
    return ok;
}
