/* Protobuf messages that follow each other are read as one. So each entry is appended as a Profile
 * of its own when it is first needed, and a limit on bytes is kept by taking back the last sample
 * with all that it brought. */
#include "format/pprof.h"

#include "base/memory.h"
#include "base/text.h"
#include "format/deep_stacks.h"
#include "format/layout.h"
#include "format/pprof_types.h"
#include "pprof.pb-c.h"
#include "query/select/history.h"
#include "query/select/span.h"
#include "query/totals/heap_metrics.h"

#include <libdeflate.h>
#include <stdio.h>
#include <string.h>

enum { MAX_OTHER_SAMPLE_BYTES = 64 };

struct encoder {
    ProtobufCBuffer buffer; /* first, so that it leads back here */
    VEC(uint8_t) bytes;
    const struct profile *profile;
    const struct pprof_types *types;
    struct layout layout;
    struct deep_stacks stacks;
    struct string_table strings;
    size_t string_count; /* written */
    struct map mappings, functions, locations;
    uint32_t *location_of_stack; /* with all its frames; 0 until it is needed */
    struct thread_labels *labels;
    VEC(uint64_t) location_ids;
};

enum { LABEL_COUNT = 4 };

struct thread_labels {
    bool is_known;
    size_t count;
    int64_t keys[LABEL_COUNT], texts[LABEL_COUNT], numbers[LABEL_COUNT];
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    struct encoder *encoder = (struct encoder *)buffer;
    if (!size)
        return;
    VEC_RESERVE(encoder->bytes, encoder->bytes.count + size);
    memcpy(encoder->bytes.items + encoder->bytes.count, data, size);
    encoder->bytes.count += size;
}

#define EMIT(encoder, field, entry)                                 \
    do {                                                            \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;                \
        part_.n_##field = 1;                                        \
        part_.field = (__typeof__(*part_.field)[]){entry};          \
        pprof__profile__pack_to_buffer(&part_, &(encoder)->buffer); \
    } while (0)

static int64_t add_string(struct encoder *encoder, const char *text)
{
    char *printable = text_printable(text, "");
    string_id id = string_table_add(&encoder->strings, printable);
    if (id == encoder->string_count) {
        ProtobufCBinaryData entry = {strlen(printable), (uint8_t *)printable};
        EMIT(encoder, string_table, entry);
        encoder->string_count++;
    }
    free(printable);
    return id;
}

/* Ids count from 1 in the order of their entries, as Parca demands. */
static bool is_new(struct map *ids, uint64_t key, uint64_t *id)
{
    size_t known = ids->count;
    *id = map_number(ids, key);
    return *id > known;
}

static uint64_t add_mapping(struct encoder *encoder, uint32_t index)
{
    Pprof__Mapping entry = PPROF__MAPPING__INIT;
    if (!is_new(&encoder->mappings, index, &entry.id))
        return entry.id;
    const struct layout_mapping *mapping = &encoder->layout.mappings.items[index];
    entry.memory_start = mapping->start;
    entry.memory_limit = mapping->limit;
    entry.file_offset = mapping->file_offset;
    entry.filename = add_string(encoder, mapping->path);
    entry.build_id = add_string(encoder, mapping->build_id);
    entry.has_functions = entry.has_filenames = true;
    entry.has_line_numbers = entry.has_inline_frames = true;
    EMIT(encoder, mapping, &entry);
    return entry.id;
}

/* Readers shorten a name that equals its system name, so they are left without one. */
static uint64_t add_function(struct encoder *encoder, uint64_t key, const char *name,
                             const char *linkage_name, const char *file)
{
    Pprof__Function entry = PPROF__FUNCTION__INIT;
    if (!is_new(&encoder->functions, key, &entry.id))
        return entry.id;
    entry.name = add_string(encoder, *name ? name : "[unknown]");
    if (strcmp(name, linkage_name) != 0 || !strpbrk(name, "(<"))
        entry.system_name = add_string(encoder, linkage_name);
    entry.filename = add_string(encoder, file);
    EMIT(encoder, function, &entry);
    return entry.id;
}

static Pprof__Line describe_frame(struct encoder *encoder, const struct profile_frame *frame)
{
    const struct profile *profile = encoder->profile;
    const struct profile_function *function = &profile->functions.items[frame->function];
    Pprof__Line line = PPROF__LINE__INIT;
    line.line = frame->line;
    line.function_id = add_function(
        encoder, map_pair(frame->function, frame->file), profile_text(profile, function->name),
        profile_text(profile, function->linkage_name), profile_text(profile, frame->file));
    return line;
}

/* From the call's frame outwards: those within it are wrappers. */
static uint64_t add_location(struct encoder *encoder, struct call call)
{
    const struct profile *profile = encoder->profile;
    Pprof__Location entry = PPROF__LOCATION__INIT;
    uint64_t key = map_pair(profile->stacks.items[call.stack].location, call.frame);
    if (!is_new(&encoder->locations, key, &entry.id))
        return entry.id;
    const struct profile_location *location = stack_location(profile, call.stack);
    entry.mapping_id = add_mapping(encoder, layout_mapping_of(&encoder->layout, call.stack));
    entry.address = layout_address_of(&encoder->layout, call.stack);
    entry.n_line = location->first_frame + location->frame_count - call.frame;
    entry.line = xcalloc(entry.n_line, sizeof(Pprof__Line *));
    Pprof__Line *lines = xcalloc(entry.n_line, sizeof *lines);
    for (size_t i = 0; i < entry.n_line; i++) {
        lines[i] = describe_frame(encoder, &profile->frames.items[call.frame + i]);
        entry.line[i] = &lines[i];
    }
    EMIT(encoder, location, &entry);
    free(lines);
    free(entry.line);
    return entry.id;
}

enum stand_in { STAND_IN_NO_STACK, STAND_IN_OTHER, STAND_IN_GAP };

static const char *const stand_in_names[] = {[STAND_IN_NO_STACK] = NAME_OF_NO_STACK,
                                             [STAND_IN_OTHER] = PPROF_OTHER,
                                             [STAND_IN_GAP] = DEEP_STACKS_GAP_NAME};

/* A location that is not the profile's. */
static uint64_t add_stand_in(struct encoder *encoder, enum stand_in kind)
{
    Pprof__Location entry = PPROF__LOCATION__INIT;
    uint64_t key = map_pair(PROFILE_NONE, kind);
    if (!is_new(&encoder->locations, key, &entry.id))
        return entry.id;
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = add_function(encoder, key, stand_in_names[kind], "", "");
    entry.n_line = 1;
    entry.line = (Pprof__Line *[]){&line};
    EMIT(encoder, location, &entry);
    return entry.id;
}

static void list_locations(struct encoder *encoder, struct call site)
{
    const struct profile *profile = encoder->profile;
    encoder->location_ids.count = 0;
    VEC_PUSH(encoder->location_ids,
             site.stack ? add_location(encoder, site) : add_stand_in(encoder, STAND_IN_NO_STACK));
    deep_stacks_list(&encoder->stacks, site.stack);
    for (size_t i = 1; i < encoder->stacks.listed.count; i++) {
        uint32_t stack = encoder->stacks.listed.items[i];
        uint32_t *id = &encoder->location_of_stack[stack];
        if (!*id)
            *id = (uint32_t)(stack ? add_location(encoder, innermost_call(profile, stack))
                                   : add_stand_in(encoder, STAND_IN_GAP));
        VEC_PUSH(encoder->location_ids, *id);
    }
}

/* Pyroscope makes a series for each set of text labels, and drops those that are numbers. */
static void add_labels(struct encoder *encoder, struct thread_labels *labels, const char *name_key,
                       string_id name, const char *id_key, uint32_t id)
{
    if (name) {
        labels->keys[labels->count] = add_string(encoder, name_key);
        labels->texts[labels->count++] = add_string(encoder, profile_text(encoder->profile, name));
    }
    if (id) {
        labels->keys[labels->count] = add_string(encoder, id_key);
        labels->numbers[labels->count++] = id;
    }
}

static const struct thread_labels *labels_of(struct encoder *encoder, uint32_t thread_index)
{
    struct thread_labels *labels = &encoder->labels[thread_index];
    if (labels->is_known)
        return labels;
    const struct profile_thread *thread = &encoder->profile->threads.items[thread_index];
    const struct profile_process *process = &encoder->profile->processes.items[thread->process];
    add_labels(encoder, labels, "process", process->name, "pid", process->pid);
    add_labels(encoder, labels, "thread", thread->name, "tid", thread->tid);
    labels->is_known = true;
    return labels;
}

/* Its stack is encoder->location_ids. */
static void emit_sample(struct encoder *encoder, const int64_t *values,
                        const struct thread_labels *labels)
{
    int64_t scaled[SAMPLE_MAX_VALUES];
    for (size_t i = 0; i < encoder->types->count; i++)
        scaled[i] = values[i] * encoder->types->types[i].scale;
    Pprof__Label label_entries[LABEL_COUNT], *label_pointers[LABEL_COUNT];
    for (size_t i = 0; i < labels->count; i++) {
        label_entries[i] = (Pprof__Label)PPROF__LABEL__INIT;
        label_entries[i].key = labels->keys[i];
        label_entries[i].str = labels->texts[i];
        label_entries[i].num = labels->numbers[i];
        label_pointers[i] = &label_entries[i];
    }
    Pprof__Sample entry = PPROF__SAMPLE__INIT;
    entry.n_location_id = encoder->location_ids.count;
    entry.location_id = encoder->location_ids.items;
    entry.n_value = encoder->types->count;
    entry.value = scaled;
    entry.n_label = labels->count;
    entry.label = label_pointers;
    EMIT(encoder, sample, &entry);
}

static Pprof__ValueType describe_type(struct encoder *encoder, const struct pprof_type *type)
{
    Pprof__ValueType entry = PPROF__VALUE_TYPE__INIT;
    entry.type = add_string(encoder, type->name);
    entry.unit = add_string(encoder, type->unit);
    return entry;
}

static void emit_header(struct encoder *encoder, const struct query *query)
{
    const struct pprof_types *types = encoder->types;
    add_string(encoder, "");
    for (size_t i = 0; i < types->count; i++) {
        Pprof__ValueType entry = describe_type(encoder, &types->types[i]);
        EMIT(encoder, sample_type, &entry);
    }
    Pprof__ValueType period_type = describe_type(encoder, &types->period_type);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    uint64_t from_ns = 0, to_ns = query->profile->duration_ns;
    if (query->span.kind != SPAN_RUN) {
        struct stretch stretch = span_stretch(query, query->metric.name);
        from_ns = point_time(query->profile, stretch.from);
        to_ns = point_time(query->profile, stretch.to);
    }
    if (query->profile->start_unix_ns)
        header.time_nanos =
            (int64_t)(query->profile->start_unix_ns + (types->has_duration ? from_ns : to_ns));
    header.duration_nanos = types->has_duration ? (int64_t)(to_ns - from_ns) : 0;
    header.period_type = &period_type;
    header.period = types->period;
    header.default_sample_type = add_string(encoder, types->types[types->shown].name);
    pprof__profile__pack_to_buffer(&header, &encoder->buffer);
}

/* As many as fit in `room` bytes. */
static void emit_notes(struct encoder *encoder, const struct query *query, size_t room)
{
    struct notes notes = notes_collect(query);
    if (pprof_is_heap_metric(query->metric.name))
        heap_metrics_add_notes(&notes, query);
    VEC_EACH (note, notes) {
        if (encoder->bytes.count + strlen(note->text) * strlen("\\xNN") > room)
            break;
        int64_t comment = add_string(encoder, note->text);
        EMIT(encoder, comment, comment);
    }
    notes_free(&notes);
}

/* Returns how many were written. No entry but a sample may follow if that is not all. */
static size_t emit_samples(struct encoder *encoder, const struct sample *samples, size_t count,
                           size_t max_bytes)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = encoder->bytes.count;
        if (i == 0)
            add_mapping(encoder, encoder->layout.program);
        list_locations(encoder, samples[i].site);
        emit_sample(encoder, samples[i].values, labels_of(encoder, samples[i].thread));
        if (encoder->bytes.count > max_bytes) {
            encoder->bytes.count = size;
            return i;
        }
    }
    return count;
}

/* Returns how many were cut. */
static size_t emit_within_limits(struct encoder *encoder, sample_list samples,
                                 struct pprof_limits limits)
{
    bool too_many = limits.samples && samples.count > limits.samples;
    if (!too_many && !limits.bytes)
        return samples.count - emit_samples(encoder, samples.items, samples.count, SIZE_MAX);

    samples_rank(samples, encoder->types->metrics, encoder->types->count);
    uint64_t other = add_stand_in(encoder, STAND_IN_OTHER);
    size_t kept =
        emit_samples(encoder, samples.items, too_many ? limits.samples - 1 : samples.count,
                     limits.bytes ? limits.bytes - MAX_OTHER_SAMPLE_BYTES : SIZE_MAX);
    if (kept == samples.count)
        return 0;
    int64_t sums[SAMPLE_MAX_VALUES] = {0};
    for (size_t cut = kept; cut < samples.count; cut++)
        for (size_t i = 0; i < SAMPLE_MAX_VALUES; i++)
            sums[i] += samples.items[cut].values[i];
    encoder->location_ids.count = 0;
    VEC_PUSH(encoder->location_ids, other);
    emit_sample(encoder, sums, &(struct thread_labels){0});
    return samples.count - kept;
}

static void compress(struct pprof_file *file, const uint8_t *data, size_t size)
{
    struct libdeflate_compressor *compressor = check_allocation(libdeflate_alloc_compressor(3));
    size_t capacity = libdeflate_gzip_compress_bound(compressor, size);
    file->data = xmalloc(capacity);
    file->size = libdeflate_gzip_compress(compressor, data, size, file->data, capacity);
    libdeflate_free_compressor(compressor);
}

struct pprof_file pprof_encode(const struct query *query, struct pprof_limits limits)
{
    const struct profile *profile = query->profile;
    struct pprof_types types = pprof_types_of(query);
    sample_list samples = samples_gather(query, types.metrics, types.count, true);
    struct encoder encoder = {
        .buffer = {append},
        .profile = profile,
        .types = &types,
        .layout = layout_build(profile, samples),
        .stacks = deep_stacks_of_samples(profile, samples),
        .location_of_stack = xcalloc(profile->stacks.count, sizeof(uint32_t)),
        .labels = xcalloc(profile->threads.count, sizeof(struct thread_labels)),
    };
    emit_header(&encoder, query);
    emit_notes(&encoder, query, limits.bytes ? limits.bytes / 2 : SIZE_MAX);
    struct pprof_file file = {.cut_samples = emit_within_limits(&encoder, samples, limits)};
    compress(&file, encoder.bytes.items, encoder.bytes.count);

    VEC_FREE(encoder.location_ids);
    free(encoder.labels);
    free(encoder.location_of_stack);
    map_free(&encoder.locations);
    map_free(&encoder.functions);
    map_free(&encoder.mappings);
    string_table_free(&encoder.strings);
    deep_stacks_free(&encoder.stacks);
    layout_free(&encoder.layout);
    VEC_FREE(encoder.bytes);
    VEC_FREE(samples);
    pprof_types_free(&types);
    return file;
}
