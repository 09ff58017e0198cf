/* A pprof file, after gunzipping: one message of pprof.proto. */
#include "base/cursor.h"
#include "base/memory.h"
#include "format/import/common/resolver.h"
#include "format/import/parsers.h"
#include "pprof.pb-c.h"
#include "symbol/names/demangle.h"

#include <stdio.h>
#include <sys/param.h>

/* Two bytes of a file can unpack to a hundred. */
#define MAX_UNPACKED_BYTES ((size_t)1 << 30)

struct arena {
    VEC(void *) blocks;
    size_t used, room, total; /* `used` and `room` are of the last block */
    bool is_full;
};

struct sample_type {
    const char *name, *unit;
    uint32_t metric, negative_metric; /* the second is PROFILE_NONE until it is needed */
};

struct pprof {
    struct builder *builder;
    const Pprof__Profile *message;
    VEC(string_id) texts;
    bool has_bad_text;
    VEC(struct sample_type) types;
    VEC(struct profile_frame) frames; /* by function, without a line */
    struct map mappings;              /* from id to message */
    struct map functions, locations;  /* from id to index + 1 */
    struct resolver resolver;
};

/* Whether the fields are a Profile's as far as they go, and one holds a message of numbers. */
bool is_pprof(struct bytes head)
{
    enum { NUMBER = 0, BLOB = 2, FIRST_FIELD_AS_NUMBER = 1 << 3, LAST_FIELD = 15 };
    struct cursor cursor = {head.data, head.data + head.size, false};
    while (cursor.at < cursor.end) {
        uint64_t key = cursor_uleb128(&cursor), value = cursor_uleb128(&cursor), field = key >> 3;
        bool is_blob = field <= 6 || field == 11 || (field >= 13 && key % 8 == BLOB);
        if (!field || (field <= LAST_FIELD && key % 8 != (is_blob ? BLOB : NUMBER)) ||
            (key % 8 != BLOB && key % 8 != NUMBER))
            return false;
        if (is_blob)
            cursor_skip(&cursor, value);
    }
    return head.size && memchr(head.data, FIRST_FIELD_AS_NUMBER, head.size);
}

static void *arena_allocate(void *context, size_t size)
{
    enum { BLOCK = 1 << 20, ALIGNMENT = 8 };
    struct arena *arena = context;
    if ((arena->is_full |= size > MAX_UNPACKED_BYTES - arena->total))
        return NULL;
    size = roundup(size, ALIGNMENT);
    if (size > arena->room - arena->used || !arena->blocks.count) {
        arena->room = MAX(size, BLOCK);
        arena->used = 0;
        VEC_PUSH(arena->blocks, xmalloc(arena->room));
    }
    arena->total += size;
    arena->used += size;
    return (char *)arena->blocks.items[arena->blocks.count - 1] + arena->used - size;
}

static void arena_keep(__attribute__((unused)) void *context, __attribute__((unused)) void *block)
{
}

static const char *text(struct pprof *pprof, int64_t index)
{
    if ((uint64_t)index < pprof->texts.count)
        return profile_text(pprof->builder->profile, pprof->texts.items[index]);
    pprof->has_bad_text = true;
    return "";
}

static void read_texts(struct pprof *pprof)
{
    for (size_t i = 0; i < pprof->message->n_string_table; i++) {
        const ProtobufCBinaryData *entry = &pprof->message->string_table[i];
        char *copy = check_allocation(strndup(entry->len ? (char *)entry->data : "", entry->len));
        VEC_PUSH(pprof->texts, builder_text(pprof->builder, copy));
        free(copy);
    }
}

static const char *metric_name(const char *type)
{
    static const char *const names[][2] = {
        {"alloc_objects", METRIC_ALLOCS},
        {"alloc_space", METRIC_BYTES},
        {"inuse_objects", METRIC_LIVE_BLOCKS},
        {"inuse_space", METRIC_LIVE},
        {"objects", METRIC_LIVE_BLOCKS},
        {"space", METRIC_LIVE},
        {"", "value"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(type, names[i][0]) == 0)
            return names[i][1];
    return type;
}

/* The type that pprof would show becomes the first metric. Types may share a name. */
static bool read_types(struct pprof *pprof, struct error *error)
{
    struct builder *builder = pprof->builder;
    const Pprof__Profile *message = pprof->message;
    size_t count = message->n_sample_type, shown = count - 1;
    if (!count || count > IMPORT_MAX_METRICS)
        return FAIL(error, "it has %zu sample types, not 1 to %d", count, IMPORT_MAX_METRICS);
    for (size_t i = 0; i < count; i++) {
        const char *name = text(pprof, message->sample_type[i]->type);
        if (*name && name == text(pprof, message->default_sample_type))
            shown = i;
        VEC_PUSH(pprof->types,
                 (struct sample_type){metric_name(name), text(pprof, message->sample_type[i]->unit),
                                      0, PROFILE_NONE});
    }
    for (size_t i = 0; i < count && !builder->refusal; i++) {
        struct sample_type *type = &pprof->types.items[!i ? shown : i - (i <= shown)];
        while (!builder->refusal &&
               (type->metric = builder_metric_in(builder, type->name, type->unit)) != i) {
            char *name = xasprintf("%s_%zu", type->name, i + 1);
            type->name = profile_text(builder->profile, builder_text(builder, name));
            free(name);
        }
    }
    return true;
}

static void read_run(struct pprof *pprof)
{
    const Pprof__Profile *message = pprof->message;
    struct profile *profile = pprof->builder->profile;
    profile->start_unix_ns = (uint64_t)MAX(message->time_nanos, 0);
    profile->duration_ns = (uint64_t)MAX(message->duration_nanos, 0);
    const char *type = message->period_type ? text(pprof, message->period_type->type) : "";
    const char *unit = message->period_type ? text(pprof, message->period_type->unit) : "";
    if (message->period > 0 && strcmp(type, "cpu") == 0 && strcmp(unit, "nanoseconds") == 0)
        profile->cpu_hz = (uint32_t)((1000000000 + message->period / 2) / message->period);
    if (message->period > 1 && strcmp(type, "space") == 0)
        notes_add(&pprof->builder->profile->notes, NOTE_IMPORT_SAMPLED, SAMPLED_HEAP_NOTE,
                  (uint64_t)message->period);
    enum { MAX_COMMENTS = 20 };
    for (size_t i = 0; i < MIN(message->n_comment, MAX_COMMENTS); i++)
        notes_add_foreign(&pprof->builder->profile->notes,
                          "The file says: ", text(pprof, message->comment[i]));
}

static bool index_entry(struct map *entries, const char *kind, uint64_t id, uint64_t entry,
                        struct error *error)
{
    if (!id || map_get(entries, id))
        return FAIL(error, "a %s has the id %" PRIu64 ", which is 0 or taken", kind, id);
    map_put(entries, id, entry);
    return true;
}

static struct profile_frame describe_function(struct pprof *pprof, const Pprof__Function *function)
{
    const char *name = text(pprof, function->name), *linkage = text(pprof, function->system_name);
    name = *name ? name : *linkage ? linkage : "[unknown]";
    linkage = *linkage || *name == '[' ? linkage : name;
    char *readable = is_mangled(name) ? demangle(name) : NULL;
    uint32_t index = builder_function(pprof->builder, readable ? readable : name, linkage);
    free(readable);
    return (struct profile_frame){index,
                                  builder_text(pprof->builder, text(pprof, function->filename)), 0};
}

static bool read_mappings_and_functions(struct pprof *pprof, struct error *error)
{
    const Pprof__Profile *message = pprof->message;
    for (size_t i = 0; i < message->n_mapping; i++) {
        const Pprof__Mapping *entry = message->mapping[i];
        if (!index_entry(&pprof->mappings, "mapping", entry->id, (uintptr_t)entry, error))
            return false;
        resolver_map(&pprof->resolver,
                     (struct mapping){entry->memory_start, entry->memory_limit, entry->file_offset,
                                      text(pprof, entry->filename), text(pprof, entry->build_id),
                                      NULL});
    }
    for (size_t i = 0; i < message->n_function; i++) {
        VEC_PUSH(pprof->frames, describe_function(pprof, message->function[i]));
        if (!index_entry(&pprof->functions, "function", message->function[i]->id, i + 1, error) ||
            !builder_check(pprof->builder, error))
            return false;
    }
    return resolver_seal(&pprof->resolver, error);
}

static bool read_location(struct pprof *pprof, const Pprof__Location *entry, uint32_t *location,
                          struct error *error)
{
    if (!entry->n_line) {
        *location = resolver_locate(&pprof->resolver, entry->address);
        return true;
    }
    const Pprof__Mapping *mapping = map_get_pointer(&pprof->mappings, entry->mapping_id);
    uint32_t module = PROFILE_NONE;
    uint64_t address = entry->address;
    if (mapping) {
        module = builder_module(pprof->builder, text(pprof, mapping->filename),
                                text(pprof, mapping->build_id));
        address += address ? mapping->file_offset - mapping->memory_start : 0;
    }
    *location = builder_begin_location(pprof->builder, module, address);
    for (size_t i = 0; i < entry->n_line; i++) {
        const Pprof__Line *line = entry->line[i];
        uint64_t number = map_get(&pprof->functions, line->function_id);
        if (!number)
            return FAIL(error, "location %" PRIu64 " names function %" PRIu64 ", which is missing",
                        entry->id, line->function_id);
        struct profile_frame frame = pprof->frames.items[number - 1];
        frame.line = line->line > 0 && line->line <= UINT32_MAX ? (uint32_t)line->line : 0;
        builder_add_frame(pprof->builder, frame);
    }
    return true;
}

static bool read_locations(struct pprof *pprof, struct error *error)
{
    for (size_t i = 0; i < pprof->message->n_location; i++) {
        const Pprof__Location *entry = pprof->message->location[i];
        uint32_t location;
        if (!read_location(pprof, entry, &location, error) ||
            !index_entry(&pprof->locations, "location", entry->id, (uint64_t)location + 1, error) ||
            !builder_check(pprof->builder, error))
            return false;
    }
    return true;
}

static uint32_t label_number(struct pprof *pprof, const Pprof__Label *label)
{
    return (uint32_t)(label->str ? strtoul(text(pprof, label->str), NULL, 10)
                                 : (uint64_t)label->num);
}

static bool is_either(const char *key, const char *first, const char *second)
{
    return strcmp(key, first) == 0 || strcmp(key, second) == 0;
}

/* Labels of threads and processes give the thread. Other texts become outermost frames. */
static uint32_t read_labels(struct pprof *pprof, const Pprof__Sample *sample, uint32_t *stack)
{
    struct builder *builder = pprof->builder;
    uint32_t pid = 0, tid = 0;
    const char *process = "", *thread = "";
    for (size_t i = 0; i < sample->n_label; i++) {
        const Pprof__Label *label = sample->label[i];
        const char *key = text(pprof, label->key), *value = text(pprof, label->str);
        if (is_either(key, "pid", "process_id")) {
            pid = label_number(pprof, label);
        } else if (is_either(key, "tid", "thread_id")) {
            tid = label_number(pprof, label);
        } else if (is_either(key, "process", "comm")) {
            process = value;
        } else if (is_either(key, "thread", "thread_name")) {
            thread = value;
        } else if (*value) {
            char name[512];
            snprintf(name, sizeof name, "[%.200s=%.300s]", key, value);
            *stack = builder_stack(builder, *stack, builder_label(builder, name));
        }
    }
    return builder_thread(builder, builder_process(builder, pid, process), tid, thread);
}

static void add_value(struct builder *builder, uint32_t row, struct sample_type *type,
                      int64_t value)
{
    if (value >= 0) {
        builder_add(builder, row, type->metric, (uint64_t)value);
        return;
    }
    if (type->negative_metric == PROFILE_NONE)
        type->negative_metric = builder_negative_metric(builder, type->metric, "pprof");
    builder_add(builder, row, type->negative_metric, -(uint64_t)value);
}

static bool read_sample(struct pprof *pprof, const Pprof__Sample *sample, struct error *error)
{
    struct builder *builder = pprof->builder;
    if (sample->n_value != pprof->types.count)
        return FAIL(error, "it has %zu values for %zu sample types", sample->n_value,
                    pprof->types.count);
    uint32_t stack = 0, thread = read_labels(pprof, sample, &stack);
    for (size_t i = sample->n_location_id; i--;) {
        uint64_t number = map_get(&pprof->locations, sample->location_id[i]);
        if (!number)
            return FAIL(error, "it names location %" PRIu64 ", which is missing",
                        sample->location_id[i]);
        stack = builder_stack(builder, stack, (uint32_t)(number - 1));
    }
    if (!sample->n_location_id)
        stack = builder_stack(builder, stack, builder_label(builder, "[no stack]"));
    uint32_t row = builder_row(builder, thread, stack);
    for (size_t i = 0; i < sample->n_value; i++)
        add_value(builder, row, &pprof->types.items[i], sample->value[i]);
    return builder_check(builder, error);
}

static bool read_message(struct pprof *pprof, struct error *error)
{
    read_texts(pprof);
    if (!pprof->texts.count || pprof->texts.items[0])
        return FAIL(error, "its table of strings is missing or does not start with an empty one");
    read_run(pprof);
    if (!read_types(pprof, error) || !read_mappings_and_functions(pprof, error) ||
        !read_locations(pprof, error))
        return false;
    for (size_t i = 0; i < pprof->message->n_sample; i++) {
        if (!read_sample(pprof, pprof->message->sample[i], error)) {
            error_add_context(error, "sample %zu", i + 1);
            return false;
        }
    }
    return !pprof->has_bad_text || FAIL(error, "it refers to a string that is not in its table");
}

bool parse_pprof(struct builder *builder, struct bytes content,
                 const struct import_options *options, struct error *error)
{
    struct arena arena = {0};
    ProtobufCAllocator allocator = {arena_allocate, arena_keep, &arena};
    struct pprof pprof = {.builder = builder,
                          .message = pprof__profile__unpack(&allocator, content.size, content.data),
                          .resolver = {.builder = builder, .binary = options->binary}};
    bool ok = pprof.message   ? read_message(&pprof, error)
              : arena.is_full ? FAIL(error, "it unpacks to more than the limit of 1 GiB")
                              : FAIL(error, "the message is cut short or damaged; copy it again");
    resolver_end(&pprof.resolver);
    map_free(&pprof.mappings);
    map_free(&pprof.functions);
    map_free(&pprof.locations);
    VEC_FREE(pprof.texts);
    VEC_FREE(pprof.types);
    VEC_FREE(pprof.frames);
    VEC_EACH (block, arena.blocks)
        free(*block);
    VEC_FREE(arena.blocks);
    return ok;
}
