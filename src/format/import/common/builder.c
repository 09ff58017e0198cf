#include "format/import/common/builder.h"

#include "base/memory.h"
#include "base/order.h"
#include "profile/file.h"
#include "profile/size_bins.h"
#include "symbol/names/demangle.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_TEXT_BYTES ((uint64_t)4 << 30)

/* The index of `key` in a table, to which the value is added if the key is new. */
#define INTERN(map, key, table, ...)                                           \
    __extension__({                                                            \
        uint64_t key_ = (key), number_ = map_get(&(map), key_);                \
        if (!number_)                                                          \
            map_put(&(map), key_, number_ = VEC_PUSH(table, __VA_ARGS__) + 1); \
        (uint32_t)(number_ - 1);                                               \
    })

void builder_begin(struct builder *builder, struct profile *profile)
{
    profile_init(profile);
    profile->imported = true;
    *builder = (struct builder){.profile = profile};
    VEC_PUSH(builder->depths, 0);
}

bool builder_check(const struct builder *builder, struct error *error)
{
    return !builder->refusal || FAIL(error, "%s", builder->refusal);
}

string_id builder_text(struct builder *builder, const char *text)
{
    if (!builder->refusal && (builder->text_bytes += strlen(text)) > MAX_TEXT_BYTES)
        builder->refusal = "its names, counted at each use, are over the limit of 4 GiB";
    return builder->refusal ? 0 : string_table_add(&builder->profile->strings, text);
}

void builder_command(struct builder *builder, const char *command)
{
    if (builder->profile->command.count)
        return;
    char *copy = xstrdup(command), *rest;
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        VEC_PUSH(builder->profile->command, builder_text(builder, word));
    free(copy);
}

uint32_t builder_module(struct builder *builder, const char *path, const char *build_id)
{
    if (!*path)
        return PROFILE_NONE;
    struct profile_module module = {builder_text(builder, path), builder_text(builder, build_id),
                                    .symbols = PROFILE_SYMBOLS_NAMES};
    return INTERN(builder->modules, map_pair(module.path, module.build_id),
                  builder->profile->modules, module);
}

static string_id add_name(struct builder *builder, const char *name)
{
    if (strnlen(name, MAX_NAME_LENGTH + 1) <= MAX_NAME_LENGTH)
        return builder_text(builder, name);
    char *cut = name_cut(name);
    string_id id = builder_text(builder, cut);
    free(cut);
    return id;
}

uint32_t builder_function(struct builder *builder, const char *name, const char *linkage_name)
{
    struct profile_function function = {add_name(builder, name), add_name(builder, linkage_name),
                                        0};
    return INTERN(builder->functions, map_pair(function.name, function.linkage_name),
                  builder->profile->functions, function);
}

uint32_t builder_begin_location(struct builder *builder, uint32_t module, uint64_t address)
{
    struct profile *profile = builder->profile;
    return (uint32_t)VEC_PUSH(
        profile->locations,
        (struct profile_location){module, address, .first_frame = (uint32_t)profile->frames.count});
}

void builder_add_frame(struct builder *builder, struct profile_frame frame)
{
    struct profile *profile = builder->profile;
    struct profile_location *location = &profile->locations.items[profile->locations.count - 1];
    if (frame.line && location->module != PROFILE_NONE)
        profile->modules.items[location->module].symbols = PROFILE_SYMBOLS_LINES;
    if (VEC_PUSH(profile->frames, frame) >= IMPORT_MAX_STACKS)
        builder->refusal = "it is over the limit of 16,777,216 places in the code";
    location->frame_count++;
}

uint32_t builder_inlined_location(struct builder *builder, uint32_t module,
                                  const struct profile_frame *frames, size_t count)
{
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t source = map_number(&builder->pairs, map_pair(frames[i].file, frames[i].line));
        uint32_t inner = map_number(&builder->chains, i ? key : map_pair(0, module));
        key = map_pair(map_number(&builder->pairs, map_pair(inner, frames[i].function)), source);
    }
    uint64_t number = map_get(&builder->locations, key);
    if (!number) {
        map_put(&builder->locations, key, number = builder_begin_location(builder, module, 0) + 1);
        for (size_t i = 0; i < count; i++)
            builder_add_frame(builder, frames[i]);
    }
    return (uint32_t)number - 1;
}

uint32_t builder_location(struct builder *builder, uint32_t module, struct profile_frame frame)
{
    return builder_inlined_location(builder, module, &frame, 1);
}

uint32_t builder_label(struct builder *builder, const char *name)
{
    struct profile_frame frame = {.function = builder_function(builder, name, "")};
    return builder_location(builder, PROFILE_NONE, frame);
}

uint32_t builder_code(struct builder *builder, uint32_t module, uint64_t address,
                      const struct symbol_frame *frames, size_t count)
{
    struct profile *profile = builder->profile;
    if (!count) {
        const char *path = module == PROFILE_NONE
                               ? ""
                               : profile_text(profile, profile->modules.items[module].path);
        char name[300];
        snprintf(name, sizeof name, "%.255s%s0x%" PRIx64, basename(path), *path ? "+" : "",
                 address);
        if (*path == '[' && strcmp(path, "[vdso]") != 0) /* a label, at a made-up address */
            snprintf(name, sizeof name, "%.255s", path);
        return builder_code(builder, module, address, &(struct symbol_frame){name, "", "", 0}, 1);
    }
    uint32_t location = builder_begin_location(builder, module, address);
    for (const struct symbol_frame *frame = frames; frame < frames + count; frame++) {
        uint32_t function = builder_function(builder, frame->name, frame->linkage_name);
        builder_add_frame(builder, (struct profile_frame){
                                       function, builder_text(builder, frame->file), frame->line});
    }
    return location;
}

uint32_t builder_stack(struct builder *builder, uint32_t parent, uint32_t location)
{
    struct profile *profile = builder->profile;
    uint32_t depth = builder->depths.items[parent] + profile->locations.items[location].frame_count;
    if (depth > IMPORT_MAX_DEPTH)
        builder->refusal = "a stack is over the limit of 65,536 frames";
    else if (profile->stacks.count >= IMPORT_MAX_STACKS)
        builder->refusal = "it is over the limit of 16,777,216 different stacks";
    if (builder->refusal)
        return parent;
    uint32_t stack = INTERN(builder->stacks, map_pair(parent, location), profile->stacks,
                            (struct profile_stack){parent, location});
    if (stack == builder->depths.count)
        VEC_PUSH(builder->depths, depth);
    return stack;
}

uint32_t builder_whole_stack(struct builder *builder, const uint32_t *locations, size_t depth,
                             bool is_cut)
{
    uint32_t stack = 0;
    if (is_cut || !depth)
        stack = builder_stack(builder, 0,
                              builder_label(builder, depth ? PROFILE_TRUNCATED : "[unknown]"));
    while (depth && !builder->refusal)
        stack = builder_stack(builder, stack, locations[--depth]);
    return stack;
}

uint32_t builder_process(struct builder *builder, uint32_t pid, const char *name)
{
    struct profile_process process = {
        .pid = pid, .parent = PROFILE_NONE, .count = 1, .name = builder_text(builder, name)};
    return INTERN(builder->processes, map_pair(pid, process.name), builder->profile->processes,
                  process);
}

uint32_t builder_thread(struct builder *builder, uint32_t process, uint32_t tid, const char *name)
{
    struct profile_thread thread = {process, tid, 1, builder_text(builder, name)};
    uint32_t identity = map_number(&builder->pairs, map_pair(thread.name, tid));
    return INTERN(builder->threads, map_pair(process, identity), builder->profile->threads, thread);
}

uint32_t builder_sole_thread(struct builder *builder)
{
    return builder_thread(builder, builder_process(builder, 0, ""), 0, "");
}

uint32_t builder_row(struct builder *builder, uint32_t thread, uint32_t stack)
{
    return INTERN(builder->rows, map_pair(thread, stack), builder->profile->rows,
                  (struct profile_row){thread, .stack = stack});
}

uint32_t builder_metric(struct builder *builder, const char *name, enum profile_unit unit)
{
    const struct metric_info *own = metric_named(name);
    bool clashes = own->family != FAMILY_FOREIGN && own->unit != unit;
    char *safe_name = xasprintf("%s%s", name, clashes ? "_value" : "");
    string_id id = builder_text(builder, safe_name);
    free(safe_name);
    for (uint32_t i = 0; i < builder->metrics.count; i++)
        if (builder->metrics.items[i].name == id)
            return i;
    if (builder->metrics.count == IMPORT_MAX_METRICS) {
        builder->refusal = "it is over the limit of 128 metrics";
        return 0;
    }
    return (uint32_t)VEC_PUSH(
        builder->metrics,
        (struct builder_metric){.name = id, .unit = unit, .factor = 1, .divisor = 1});
}

uint32_t builder_metric_in(struct builder *builder, const char *name, const char *unit_name)
{
    static const struct {
        const char *name;
        enum profile_unit unit;
        int64_t factor, divisor;
    } units[] = {
        {"count", PROFILE_UNIT_COUNT, 1, 1}, /* and any that is not listed */
        {"bytes", PROFILE_UNIT_BYTES, 1, 1},
        {"kilobytes", PROFILE_UNIT_BYTES, 1 << 10, 1},
        {"megabytes", PROFILE_UNIT_BYTES, 1 << 20, 1},
        {"nanoseconds", PROFILE_UNIT_MICROSECONDS, 1, 1000},
        {"microseconds", PROFILE_UNIT_MICROSECONDS, 1, 1},
        {"milliseconds", PROFILE_UNIT_MICROSECONDS, 1000, 1},
        {"seconds", PROFILE_UNIT_MICROSECONDS, 1000000, 1},
        {"byte_milliseconds", PROFILE_UNIT_BYTE_MILLISECONDS, 1, 1},
        {"byte-milliseconds", PROFILE_UNIT_BYTE_MILLISECONDS, 1, 1},
    };
    size_t i = COUNT_OF(units) - 1;
    while (i && strcmp(units[i].name, unit_name) != 0)
        i--;
    size_t known = builder->metrics.count;
    uint32_t index = builder_metric(builder, name, units[i].unit);
    if (index == known) {
        builder->metrics.items[index].factor = units[i].factor;
        builder->metrics.items[index].divisor = units[i].divisor;
    }
    return index;
}

static void check_size(struct builder *builder)
{
    if (builder->profile->rows.count * builder->metrics.count > IMPORT_MAX_VALUES)
        builder->refusal = "its stacks times its metrics are over the limit of 134,217,728";
}

void builder_add(struct builder *builder, uint32_t row, uint32_t index, uint64_t value)
{
    struct builder_metric *metric = &builder->metrics.items[index];
    check_size(builder);
    if (__builtin_mul_overflow(value, metric->factor, &value) ||
        __builtin_add_overflow(metric->sum, value, &metric->sum))
        builder->refusal = "the values add up to more than the limit of 2^63 - 1";
    if (builder->refusal || !value)
        return;
    while (metric->values.count <= row)
        VEC_PUSH(metric->values, 0);
    metric->values.items[row] += (int64_t)value;
}

uint32_t builder_negative_metric(struct builder *builder, uint32_t metric, const char *tool)
{
    struct builder_metric positive = builder->metrics.items[metric];
    const char *name = profile_text(builder->profile, positive.name);
    char *negative_name = xasprintf("%s_negative", name);
    size_t known = builder->metrics.count;
    uint32_t index = builder_metric(builder, negative_name, positive.unit);
    if (index == known) {
        builder->metrics.items[index].factor = positive.factor;
        builder->metrics.items[index].divisor = positive.divisor;
        notes_add(&builder->profile->notes, NOTE_IMPORT,
                  "'%s' has only the values above zero; '%s' has those below. %s shows the first "
                  "less the second.",
                  name, negative_name, tool);
    }
    free(negative_name);
    return index;
}

void builder_count_size(struct builder *builder, uint32_t row, uint64_t size, uint64_t count)
{
    uint64_t key = map_pair(row, size_bin(size));
    if (count)
        map_put(&builder->sizes, key, map_get(&builder->sizes, key) + count);
}

static int compare_cells(const void *left, const void *right)
{
    const struct profile_histogram_cell *a = left, *b = right;
    return ORDER(map_pair(a->row, a->bin), map_pair(b->row, b->bin));
}

static void add_sizes(struct builder *builder)
{
    struct profile_histogram sizes = {0};
    size_histogram_label(&sizes, builder->profile);
    MAP_EACH (entry, builder->sizes)
        VEC_PUSH(sizes.cells, (struct profile_histogram_cell){entry->key >> 32,
                                                              (uint32_t)entry->key, entry->value});
    VEC_SORT(sizes.cells, compare_cells);
    VEC_PUSH(builder->profile->histograms, sizes);
}

/* What one row loses by rounding goes to the next, so that the total is rounded only once. */
static void add_column(struct profile *profile, const struct builder_metric *metric)
{
    const char *name = profile_text(profile, metric->name);
    int64_t *values = profile_add_column(profile, name, metric->unit);
    if (metric->changes.count)
        memcpy(profile_add_history(profile, name, metric->history), metric->changes.items,
               metric->changes.count * sizeof *values);
    uint64_t divisor = (uint64_t)metric->divisor, carried = divisor / 2;
    for (size_t row = 0; row < metric->values.count; row++) {
        carried += (uint64_t)metric->values.items[row];
        values[row] = (int64_t)(carried / divisor);
        carried %= divisor;
    }
}

static void describe_processes(struct builder *builder)
{
    struct profile *profile = builder->profile;
    if (!profile->processes.count)
        builder_sole_thread(builder);
    const char *program =
        profile->command.count ? profile_text(profile, profile->command.items[0]) : "";
    bool has_heap = profile_find_column(profile, METRIC_PEAK) ||
                    profile_find_column(profile, METRIC_LIVE) ||
                    profile_find_column(profile, METRIC_ALLOCS);
    VEC_EACH (process, profile->processes) {
        if (!process->name)
            process->name = builder_text(builder, *program ? basename(program) : "program");
        process->command = process->name;
        process->allocator = builder_text(builder, has_heap ? "unknown" : "");
        process->end_ns = profile->duration_ns;
        process->peak_ns = profile->peak_ns;
    }
    VEC_EACH (thread, profile->threads)
        if (!thread->name)
            thread->name = profile->processes.items[thread->process].name;
}

bool builder_finish(struct builder *builder, bool parsed, struct error *error)
{
    struct map *maps[] = {&builder->modules,   &builder->functions, &builder->pairs,
                          &builder->locations, &builder->stacks,    &builder->processes,
                          &builder->threads,   &builder->rows,      &builder->chains,
                          &builder->sizes};
    check_size(builder);
    bool ok = parsed && builder_check(builder, error);
    VEC_EACH (metric, builder->metrics) {
        if (ok)
            add_column(builder->profile, metric);
        VEC_FREE(metric->values);
        VEC_FREE(metric->changes);
    }
    if (ok && builder->sizes.count)
        add_sizes(builder);
    if (ok)
        describe_processes(builder);
    ok = ok && profile_validate(builder->profile, error);
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    VEC_FREE(builder->metrics);
    VEC_FREE(builder->depths);
    if (!ok)
        profile_free(builder->profile);
    return ok;
}
