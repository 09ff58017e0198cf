#include "profile/file.h"

#include "base/memory.h"
#include "cairn.pb-c.h"
#include "profile/note.h"
#include "profile/packed_changes.h"
#include "profile/parts.h"

#include <string.h>
#include <sys/param.h>

/* The codings that cairn.proto defines. */
enum coding { PLAIN, DELTA, OPTIONAL, BACK };

/* Ties a member of a table's entries, of 4 or 8 bytes, to its column in the table's message. */
struct field {
    const char *name; /* in the message */
    size_t offset, size;
    enum coding coding;
};

struct table {
    const ProtobufCMessageDescriptor *descriptor;
    size_t entry_size;
    const struct field *fields; /* up to one without a name */
};

#define NAMED_FIELD(type, name, member, coding)                                      \
    {                                                                                \
        name, offsetof(struct type, member), sizeof((struct type){0}.member), coding \
    }
#define FIELD(type, member, coding) NAMED_FIELD(type, #member, member, coding)
#define INNER_FIELD(type, prefix, outer, member) \
    NAMED_FIELD(type, prefix #member, outer.member, PLAIN)
#define TABLE(name, type, ...)                                                                   \
    static const struct table name##_table = {&cairn__##name##__descriptor, sizeof(struct type), \
                                              (const struct field[]){__VA_ARGS__, {0}}}

// clang-format off
#define BREAKDOWN_FIELDS(type, prefix) \
      INNER_FIELD(type, prefix, breakdown, time_ns), \
      INNER_FIELD(type, prefix, breakdown, rss), \
      INNER_FIELD(type, prefix, breakdown, heap_asked), \
      INNER_FIELD(type, prefix, breakdown, heap), \
      INNER_FIELD(type, prefix, breakdown, allocator), \
      INNER_FIELD(type, prefix, breakdown, mappings), \
      INNER_FIELD(type, prefix, breakdown, files), \
      INNER_FIELD(type, prefix, breakdown, stacks), \
      INNER_FIELD(type, prefix, breakdown, cairn), \
      INNER_FIELD(type, prefix, breakdown, shared), \
      INNER_FIELD(type, prefix, breakdown, inherited), \
      INNER_FIELD(type, prefix, breakdown, unseen), \
      INNER_FIELD(type, prefix, breakdown, swap), \
      INNER_FIELD(type, prefix, breakdown, is_split), \
      INNER_FIELD(type, prefix, breakdown, pinned), \
      INNER_FIELD(type, prefix, breakdown, returnable), \
      INNER_FIELD(type, prefix, breakdown, huge_slack), \
      INNER_FIELD(type, prefix, breakdown, arena_tops)
TABLE(modules, profile_module,
      FIELD(profile_module, path, PLAIN),
      FIELD(profile_module, build_id, PLAIN),
      FIELD(profile_module, symbols, PLAIN),
      FIELD(profile_module, suppressions, PLAIN),
      FIELD(profile_module, distribution, PLAIN),
      FIELD(profile_module, package, PLAIN));
TABLE(functions, profile_function,
      FIELD(profile_function, name, DELTA),
      FIELD(profile_function, linkage_name, DELTA));
TABLE(frames, profile_frame,
      FIELD(profile_frame, function, DELTA),
      FIELD(profile_frame, file, PLAIN),
      FIELD(profile_frame, line, PLAIN));
TABLE(locations, profile_location,
      FIELD(profile_location, module, OPTIONAL),
      FIELD(profile_location, address, DELTA),
      FIELD(profile_location, first_frame, DELTA),
      FIELD(profile_location, frame_count, PLAIN),
      FIELD(profile_location, callee, PLAIN));
TABLE(stacks, profile_stack,
      FIELD(profile_stack, parent, BACK),
      FIELD(profile_stack, location, OPTIONAL));
TABLE(processes, profile_process,
      FIELD(profile_process, pid, DELTA),
      FIELD(profile_process, parent, BACK),
      FIELD(profile_process, count, PLAIN),
      FIELD(profile_process, name, PLAIN),
      FIELD(profile_process, command, PLAIN),
      FIELD(profile_process, title, PLAIN),
      FIELD(profile_process, allocator, PLAIN),
      FIELD(profile_process, start_ns, DELTA),
      FIELD(profile_process, end_ns, DELTA),
      FIELD(profile_process, peak_ns, DELTA),
      FIELD(profile_process, peak_stack, PLAIN),
      FIELD(profile_process, max_rss_bytes, PLAIN),
      FIELD(profile_process, ending, PLAIN),
      FIELD(profile_process, status, PLAIN),
      BREAKDOWN_FIELDS(profile_process, "account_"),
      FIELD(profile_process, rss_share_bytes, PLAIN),
      INNER_FIELD(profile_process, "attachment_", attachment, first_rss_bytes),
      INNER_FIELD(profile_process, "attachment_", attachment, last_rss_bytes),
      INNER_FIELD(profile_process, "attachment_", attachment, earlier_bytes),
      INNER_FIELD(profile_process, "attachment_", attachment, earlier_frees),
      FIELD(profile_process, unseen_bytes, PLAIN),
      FIELD(profile_process, unseen_allocator, PLAIN),
      FIELD(profile_process, has_linked_allocator, PLAIN),
      INNER_FIELD(profile_process, "cross_check_", cross_check, counted_bytes),
      INNER_FIELD(profile_process, "cross_check_", cross_check, counted_blocks),
      INNER_FIELD(profile_process, "cross_check_", cross_check, allocator_bytes));
TABLE(threads, profile_thread,
      FIELD(profile_thread, process, DELTA),
      FIELD(profile_thread, tid, DELTA),
      FIELD(profile_thread, count, PLAIN),
      FIELD(profile_thread, name, PLAIN));
TABLE(rows, profile_row,
      FIELD(profile_row, thread, DELTA),
      FIELD(profile_row, stack, DELTA),
      FIELD(profile_row, wait, PLAIN));
TABLE(waits, profile_wait,
      FIELD(profile_wait, kind, PLAIN),
      FIELD(profile_wait, lock, PLAIN),
      FIELD(profile_wait, waiter_stack, PLAIN),
      FIELD(profile_wait, deadlock, PLAIN),
      FIELD(profile_wait, tid, PLAIN),
      FIELD(profile_wait, holder_tid, PLAIN),
      FIELD(profile_wait, has_holder_ended, PLAIN),
      FIELD(profile_wait, lock_address, PLAIN));
TABLE(cells, profile_histogram_cell,
      FIELD(profile_histogram_cell, row, DELTA),
      FIELD(profile_histogram_cell, bin, PLAIN),
      FIELD(profile_histogram_cell, count, PLAIN));
TABLE(points, profile_point,
      FIELD(profile_point, time_ns, DELTA),
      FIELD(profile_point, flags, PLAIN),
      FIELD(profile_point, busiest_thread, OPTIONAL),
      FIELD(profile_point, live_bytes, DELTA),
      FIELD(profile_point, heap_bytes, DELTA),
      FIELD(profile_point, mapped_bytes, DELTA),
      FIELD(profile_point, rss_bytes, DELTA),
      FIELD(profile_point, rss_file_bytes, DELTA),
      FIELD(profile_point, rss_shared_bytes, DELTA),
      FIELD(profile_point, allocs, DELTA),
      FIELD(profile_point, allocated_bytes, DELTA),
      FIELD(profile_point, cpu_ns, DELTA));
TABLE(changes, profile_change,
      FIELD(profile_change, row, DELTA),
      FIELD(profile_change, point, DELTA));
TABLE(sightings, profile_sighting,
      FIELD(profile_sighting, point, DELTA),
      FIELD(profile_sighting, thread, DELTA),
      FIELD(profile_sighting, stack, PLAIN),
      FIELD(profile_sighting, activity, PLAIN));
TABLE(marks, profile_mark,
      FIELD(profile_mark, name, PLAIN),
      FIELD(profile_mark, point, DELTA));
TABLE(readings, profile_reading,
      FIELD(profile_reading, counter, PLAIN),
      FIELD(profile_reading, point, DELTA),
      FIELD(profile_reading, value, PLAIN));
TABLE(accounts, profile_account,
      FIELD(profile_account, process, DELTA),
      FIELD(profile_account, moment, PLAIN),
      FIELD(profile_account, level_ns, PLAIN),
      BREAKDOWN_FIELDS(profile_account, ""));
TABLE(scans, profile_scan,
      FIELD(profile_scan, process, PLAIN),
      FIELD(profile_scan, moment, PLAIN),
      FIELD(profile_scan, mark, PLAIN),
      FIELD(profile_scan, time_ns, PLAIN));
TABLE(holders, profile_holder,
      FIELD(profile_holder, scan, DELTA),
      FIELD(profile_holder, parent, BACK),
      FIELD(profile_holder, kind, PLAIN),
      FIELD(profile_holder, name, PLAIN),
      FIELD(profile_holder, scope, PLAIN),
      FIELD(profile_holder, type, PLAIN),
      FIELD(profile_holder, file, PLAIN),
      FIELD(profile_holder, line, PLAIN),
      FIELD(profile_holder, element_type, PLAIN),
      FIELD(profile_holder, count, PLAIN));
TABLE(holdings, profile_holding,
      FIELD(profile_holding, holder, DELTA),
      FIELD(profile_holding, stack, DELTA),
      FIELD(profile_holding, type, PLAIN),
      FIELD(profile_holding, bytes, PLAIN),
      FIELD(profile_holding, blocks, PLAIN));
// clang-format on

/* The blocks of a message that is being built, to be freed together. */
typedef VEC(void *) block_list;

static void *allocate(block_list *blocks, size_t count, size_t size)
{
    void *block = xreallocarray(NULL, count, size);
    VEC_PUSH(*blocks, block);
    return block;
}

static void *new_message(block_list *blocks, const ProtobufCMessageDescriptor *descriptor)
{
    ProtobufCMessage *message = allocate(blocks, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    message->unknown_fields =
        allocate(blocks, descriptor->n_fields, sizeof *message->unknown_fields);
    return message;
}

static uint64_t encode_value(enum coding coding, uint64_t value, uint64_t previous, size_t index)
{
    switch (coding) {
    case DELTA:
        return value - previous;
    case OPTIONAL:
        return value == PROFILE_NONE ? 0 : value + 1;
    case BACK:
        return value == PROFILE_NONE ? 0 : index - value;
    default:
        return value;
    }
}

static uint64_t decode_value(enum coding coding, uint64_t stored, uint64_t previous, size_t index)
{
    switch (coding) {
    case DELTA:
        return stored + previous;
    case OPTIONAL:
        return stored ? stored - 1 : PROFILE_NONE;
    case BACK:
        return stored ? index - stored : PROFILE_NONE;
    default:
        return stored;
    }
}

/* Inlined for each coding, so that the loop has no branch on it. */
static inline __attribute__((always_inline)) struct packed
encode_column(enum coding coding, struct packed column, size_t count, const char *member,
              size_t size, size_t stride)
{
    uint64_t previous = 0;
    for (size_t i = 0; i < count; i++, member += stride) {
        uint64_t value = size == 4 ? *(const uint32_t *)member : *(const uint64_t *)member;
        packed_add(&column, encode_value(coding, value, previous, i));
        previous = value;
    }
    return column;
}

static void *encode_table(block_list *blocks, const struct table *table, const void *entries,
                          size_t count)
{
    void *message = new_message(blocks, table->descriptor);
    for (const struct field *field = table->fields; field->name; field++) {
        struct packed column = packed_begin(message, field->name, count);
#define ENCODE_AS(coding)                                                                    \
    encode_column(coding, column, count, (const char *)entries + field->offset, field->size, \
                  table->entry_size)
        if (count)
            column = field->coding == DELTA      ? ENCODE_AS(DELTA)
                     : field->coding == OPTIONAL ? ENCODE_AS(OPTIONAL)
                     : field->coding == BACK     ? ENCODE_AS(BACK)
                                                 : ENCODE_AS(PLAIN);
        VEC_PUSH(*blocks, packed_end(column, message, field->name));
    }
    return message;
}

/* Texts that the profile's table lacks go into `more`, whose strings follow it in the file. */
static uint32_t encode_text(const struct profile *profile, struct string_table *more,
                            const char *text)
{
    string_id id = string_table_find(&profile->strings, text);
    return id || !*text ? id
                        : (uint32_t)profile->strings.texts.count - 1 + string_table_add(more, text);
}

static void encode_notes(block_list *blocks, const struct profile *profile,
                         struct string_table *more, Cairn__Profile *message)
{
    size_t count = profile->notes.count;
#define NOTE_COLUMN(name) \
    (message->n_##name = count, message->name = allocate(blocks, count, sizeof *message->name))
    NOTE_COLUMN(warnings), NOTE_COLUMN(warning_gaps), NOTE_COLUMN(warning_kinds);
    NOTE_COLUMN(warning_subjects), NOTE_COLUMN(warning_from_merge);
    for (size_t i = 0; i < count; i++) {
        const struct note *note = &profile->notes.items[i];
        message->warnings[i] = encode_text(profile, more, note->text);
        message->warning_gaps[i] = note->gaps;
        message->warning_kinds[i] = note->kind;
        message->warning_subjects[i] = encode_text(profile, more, note->subjects);
        message->warning_from_merge[i] = note->is_from_merge;
    }
}

static void encode_strings(block_list *blocks, const struct profile *profile,
                           const struct string_table *more, Cairn__Profile *message)
{
    size_t own = profile->strings.texts.count;
    message->n_strings = own + (more->texts.count ? more->texts.count - 1 : 0);
    message->strings = allocate(blocks, message->n_strings, sizeof *message->strings);
    for (size_t i = 0; i < message->n_strings; i++) {
        char *text = i < own ? profile->strings.texts.items[i] : more->texts.items[i - own + 1];
        message->strings[i] = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    }
    message->n_command = profile->command.count;
    message->command = profile->command.items;
}

/* Most metrics are 0 in most rows, and then only the others are stored, with the gaps before them.
 */
static void encode_amounts(block_list *blocks, const int64_t *values, size_t rows,
                           ProtobufCMessage *metric, const char *name, const char *gaps_name)
{
    size_t count = 0;
    for (size_t row = 0; row < rows; row++)
        count += values[row] != 0;
    bool is_dense = count >= rows / 2;
    struct packed kept = packed_begin(metric, name, is_dense ? rows : count);
    struct packed gaps = packed_begin(metric, gaps_name, is_dense ? 0 : count);
    for (size_t row = 0; is_dense && row < rows; row++)
        packed_add(&kept, (uint64_t)values[row]);
    for (size_t i = 0, row = 0; !is_dense && i < count; i++, row++) {
        size_t start = row;
        while (!values[row])
            row++;
        packed_add(&kept, (uint64_t)values[row]);
        packed_add(&gaps, row - start);
    }
    VEC_PUSH(*blocks, packed_end(gaps, metric, gaps_name));
    VEC_PUSH(*blocks, packed_end(kept, metric, name));
}

static void encode_history(block_list *blocks, const struct profile *profile,
                           const struct profile_column *column, Cairn__Metric *metric)
{
    if (!profile->packed_changes) {
        if ((metric->history = column->history))
            encode_amounts(blocks, column->changes, profile->changes.count, &metric->base,
                           "changes", "change_gaps");
        return;
    }
    const struct packed_history *packed =
        packed_history_find(profile->packed_changes, column->name);
    if (packed) {
        metric->history = packed->history;
        packed_attach(packed->gaps, &metric->base, "change_gaps");
        packed_attach(packed->amounts, &metric->base, "changes");
    }
}

static void *encode_packed_changes(block_list *blocks, const struct packed_changes *changes)
{
    void *message = new_message(blocks, changes_table.descriptor);
    packed_attach(changes->rows, message, "row");
    packed_attach(changes->points, message, "point");
    return message;
}

static void encode_costs(block_list *blocks, const struct profile *profile, Cairn__Profile *message)
{
    message->metrics = allocate(blocks, profile->columns.count, sizeof(void *));
    VEC_EACH (column, profile->columns) {
        Cairn__Metric *metric = new_message(blocks, &cairn__metric__descriptor);
        metric->name = column->name;
        metric->unit = column->unit;
        encode_amounts(blocks, column->values, profile->rows.count, &metric->base, "values",
                       "gaps");
        encode_history(blocks, profile, column, metric);
        message->metrics[message->n_metrics++] = metric;
    }
    message->histograms = allocate(blocks, profile->histograms.count, sizeof(void *));
    VEC_EACH (histogram, profile->histograms) {
        Cairn__Histogram *stored = new_message(blocks, &cairn__histogram__descriptor);
        stored->name = histogram->name;
        stored->n_limits = histogram->limits.count;
        stored->limits = histogram->limits.items;
        stored->cells =
            encode_table(blocks, &cells_table, histogram->cells.items, histogram->cells.count);
        message->histograms[message->n_histograms++] = stored;
    }
}

struct profile_message {
    ProtobufCBuffer sink; /* first, so that it leads to the rest */
    void (*take)(void *context, const uint8_t *bytes, size_t size);
    void *context;
    Cairn__Profile content;
    block_list blocks;
    struct string_table more;
};

struct profile_message *profile_message_new(const struct profile *profile, size_t *size)
{
    struct profile_message *whole = xmalloc(sizeof *whole);
    *whole = (struct profile_message){.content = CAIRN__PROFILE__INIT};
    Cairn__Profile *message = &whole->content;
    block_list *blocks = &whole->blocks;
#define ENCODE_NUMBER(name) message->name = profile->name;
#define ENCODE_TABLE(name)                                           \
    message->name =                                                  \
        &name##_table == &changes_table && profile->packed_changes   \
            ? encode_packed_changes(blocks, profile->packed_changes) \
            : encode_table(blocks, &name##_table, profile->name.items, profile->name.count);
    PROFILE_EACH_NUMBER(ENCODE_NUMBER)
    PROFILE_EACH_TABLE(ENCODE_TABLE)
    encode_notes(blocks, profile, &whole->more, message);
    encode_strings(blocks, profile, &whole->more, message);
    encode_costs(blocks, profile, message);
    *size = cairn__profile__get_packed_size(message);
    return whole;
}

static void pass_on(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    const struct profile_message *message = (const struct profile_message *)sink;
    if (size)
        message->take(message->context, bytes, size);
}

void profile_message_finish(struct profile_message *message,
                            void (*take)(void *context, const uint8_t *bytes, size_t size),
                            void *context)
{
    message->sink.append = pass_on;
    message->take = take;
    message->context = context;
    if (take)
        cairn__profile__pack_to_buffer(&message->content, &message->sink);
    VEC_EACH (block, message->blocks)
        free(*block);
    VEC_FREE(message->blocks);
    string_table_free(&message->more);
    free(message);
}

static void copy_piece(void *end, const uint8_t *bytes, size_t size)
{
    *(uint8_t **)end = mempcpy(*(uint8_t **)end, bytes, size);
}

uint8_t *profile_encode(const struct profile *profile, size_t *size)
{
    struct profile_message *message = profile_message_new(profile, size);
    uint8_t *bytes = xmalloc(*size), *end = bytes;
    profile_message_finish(message, copy_piece, (void *)&end);
    return bytes;
}

static bool malformed(struct error *error)
{
    return FAIL(error, "its content is not a Profile message");
}

/* Inlined for each coding, so that the loop has no branch on it. Returns all bits of all values. */
static inline __attribute__((always_inline)) uint64_t decode_column(enum coding coding,
                                                                    struct numbers stored,
                                                                    size_t count, char *member,
                                                                    size_t size, size_t stride)
{
    uint64_t value = 0, bits = 0;
    for (size_t i = 0; i < count; i++, member += stride) {
        value = decode_value(coding, stored.count ? numbers_next(&stored) : 0, value, i);
        bits |= value;
        if (size == 8)
            *(uint64_t *)member = value;
        else
            *(uint32_t *)member = (uint32_t)value;
    }
    return bits;
}

/* A table on its way from the message. */
struct entries {
    char *items;
    size_t count;
};

static bool decode_field(const struct table *table, const struct field *field,
                         struct numbers stored, struct entries entries, struct error *error)
{
    if (stored.count && stored.count != entries.count)
        return FAIL(error, "the columns of %s differ in length", table->descriptor->short_name);
#define DECODE_AS(coding)                                                                    \
    decode_column(coding, stored, entries.count, entries.items + field->offset, field->size, \
                  table->entry_size)
    uint64_t bits = field->coding == DELTA      ? DECODE_AS(DELTA)
                    : field->coding == OPTIONAL ? DECODE_AS(OPTIONAL)
                    : field->coding == BACK     ? DECODE_AS(BACK)
                                                : DECODE_AS(PLAIN);
    return field->size == 8 || bits <= UINT32_MAX ||
           FAIL(error, "%s.%s is out of range", table->descriptor->short_name, field->name);
}

/* The caller frees the entries, also on failure. */
static bool decode_table(const struct table *table, struct cursor message, struct entries *entries,
                         struct error *error)
{
    struct parts parts;
    bool ok = parts_split(&parts, table->descriptor, message) || malformed(error);
    for (const struct field *field = table->fields; ok && field->name; field++) {
        struct numbers stored = parts_numbers(&parts, field->name);
        if (field == table->fields)
            *entries = (struct entries){xcalloc(stored.count, table->entry_size), stored.count};
        ok = decode_field(table, field, stored, *entries, error);
    }
    parts_free(&parts);
    return ok;
}

/* Replaces the entries of `vec`, and is false on failure. */
#define DECODE_INTO(vec, table, message, error)                    \
    __extension__({                                                \
        struct entries entries_ = {0};                             \
        bool ok_ = decode_table(table, message, &entries_, error); \
        VEC_FREE(vec);                                             \
        (vec).items = (void *)entries_.items;                      \
        (vec).count = (vec).capacity = entries_.count;             \
        ok_;                                                       \
    })

static bool decode_strings(struct profile *profile, struct parts *message, struct error *error)
{
    const occurrences *strings = parts_each(message, "strings");
    for (size_t i = 0; i < strings->count; i++) {
        size_t length = (size_t)(strings->items[i].end - strings->items[i].at);
        char *text = check_allocation(strndup((const char *)strings->items[i].at, length));
        bool sound = strlen(text) == length && string_table_add(&profile->strings, text) == i;
        free(text);
        if (!sound)
            return FAIL(error, "string %zu is repeated or holds a zero byte", i);
    }
    struct numbers command = parts_numbers(message, "command");
    for (size_t i = 0; i < command.count; i++)
        VEC_PUSH(profile->command, (string_id)numbers_next(&command));
    return true;
}

static bool decode_notes(struct profile *profile, struct parts *message, struct error *error)
{
    struct numbers texts = parts_numbers(message, "warnings"),
                   gaps = parts_numbers(message, "warning_gaps"),
                   kinds = parts_numbers(message, "warning_kinds"),
                   subjects = parts_numbers(message, "warning_subjects"),
                   from_merge = parts_numbers(message, "warning_from_merge");
    if ((kinds.count && kinds.count != texts.count) || subjects.count != kinds.count ||
        from_merge.count != kinds.count)
        return FAIL(error, "the columns of the warnings differ in length");
    char **strings = profile->strings.texts.items;
    for (size_t i = 0; i < texts.count; i++) {
        string_id text = (string_id)numbers_next(&texts);
        string_id subject = kinds.count ? (string_id)numbers_next(&subjects) : 0;
        if (MAX(text, subject) >= profile->strings.texts.count)
            return FAIL(error, "warning %zu is not a string", i);
        if (kinds.count)
            VEC_PUSH(profile->notes, (struct note){.kind = (enum note_kind)numbers_next(&kinds),
                                                   .is_from_merge = numbers_next(&from_merge),
                                                   .subjects = xstrdup(strings[subject]),
                                                   .text = xstrdup(strings[text])});
        else
            notes_add_old(&profile->notes, strings[text]);
        profile->notes.items[i].gaps = i < gaps.count ? numbers_next(&gaps) & GAP_ALL : GAP_ALL;
    }
    return true;
}

/* NULL if they do not fit the rows. */
static int64_t *decode_amounts(struct parts *metric, const char *name, const char *gaps_name,
                               size_t rows)
{
    struct numbers stored = parts_numbers(metric, name), gaps = parts_numbers(metric, gaps_name);
    if (stored.count != (gaps.count || !stored.count ? gaps.count : rows))
        return NULL;
    int64_t *values = xcalloc(rows, sizeof *values);
    for (size_t i = 0, row = 0; i < stored.count; i++, row++) {
        row += gaps.count ? (uint32_t)numbers_next(&gaps) : 0;
        if (row >= rows) {
            free(values);
            return NULL;
        }
        values[row] = (int64_t)numbers_next(&stored);
    }
    return values;
}

bool profile_extent_has_history(enum profile_extent extent, const char *column)
{
    enum metric_id id = metric_named(column)->id;
    return extent == PROFILE_WHOLE || id == METRIC_ID_LIVE || id == METRIC_ID_BYTES;
}

static bool decode_metric(struct profile *profile, struct parts *metric, enum profile_extent extent,
                          struct error *error)
{
    size_t index = profile->columns.count;
    struct profile_column column = {
        .name = (string_id)parts_number(metric, "name"),
        .unit = (enum profile_unit)parts_number(metric, "unit"),
        .values = decode_amounts(metric, "values", "gaps", profile->rows.count),
        .history = (enum profile_history)parts_number(metric, "history")};
    const char *name =
        column.name < profile->strings.texts.count ? profile_text(profile, column.name) : "";
    if (!profile_extent_has_history(extent, name))
        column.history = HISTORY_NONE;
    if (column.history)
        column.changes = decode_amounts(metric, "changes", "change_gaps", profile->changes.count);
    VEC_PUSH(profile->columns, column);
    if (!column.values)
        return FAIL(error, "metric %zu does not have one value for each row", index);
    return !column.history || column.changes ||
           FAIL(error, "metric %zu does not have one amount for each change", index);
}

static bool decode_metrics(struct profile *profile, const struct parts *message,
                           enum profile_extent extent, struct error *error)
{
    bool ok = true;
    size_t amounts = 0;
    VEC_EACH (part, *parts_each(message, "metrics")) {
        struct parts metric;
        ok = parts_split(&metric, &cairn__metric__descriptor, *part) || malformed(error);
        amounts +=
            profile->rows.count + (parts_number(&metric, "history") ? profile->changes.count : 0);
        ok = ok &&
             (amounts <= PROFILE_MAX_CONTENT_BYTES ||
              FAIL(error, "it has too many metrics for its rows")) &&
             decode_metric(profile, &metric, extent, error);
        parts_free(&metric);
        if (!ok)
            break;
    }
    return ok;
}

static bool decode_histogram(struct profile *profile, struct cursor message, struct error *error)
{
    struct parts parts;
    bool ok = parts_split(&parts, &cairn__histogram__descriptor, message) || malformed(error);
    struct profile_histogram histogram = {.name = (string_id)parts_number(&parts, "name")};
    struct numbers limits = parts_numbers(&parts, "limits");
    for (size_t bin = 0; bin < limits.count; bin++)
        VEC_PUSH(histogram.limits, numbers_next(&limits));
    ok = ok && DECODE_INTO(histogram.cells, &cells_table, parts_message(&parts, "cells"), error);
    VEC_PUSH(profile->histograms, histogram);
    parts_free(&parts);
    return ok;
}

/* As in cairn.proto. Nothing reads these any more. */
static bool is_reserved(const ProtobufCMessageDescriptor *descriptor, uint32_t number)
{
    return descriptor == &cairn__processes__descriptor && (number == 31 || number == 32);
}

bool profile_decode(struct profile *profile, const uint8_t *bytes, size_t size,
                    enum profile_extent extent, struct error *error)
{
    struct parts message;
    bool ok = (parts_split(&message, &cairn__profile__descriptor,
                           (struct cursor){bytes, bytes + size, false}) ||
               malformed(error)) &&
              decode_strings(profile, &message, error) && decode_notes(profile, &message, error);
#define DECODE_NUMBER(name) \
    profile->name = (__typeof__(profile->name))parts_number(&message, #name);
#define DECODE_TABLE(name) \
    ok = ok && DECODE_INTO(profile->name, &name##_table, parts_message(&message, #name), error);
    PROFILE_EACH_NUMBER(DECODE_NUMBER)
    PROFILE_EACH_TABLE(DECODE_TABLE)
    ok = ok && decode_metrics(profile, &message, extent, error);
    const occurrences *histograms = parts_each(&message, "histograms");
    for (size_t i = 0; ok && extent == PROFILE_WHOLE && i < histograms->count; i++)
        ok = decode_histogram(profile, histograms->items[i], error);
    profile->has_unknown_fields =
        ok && message_has_unknown(&cairn__profile__descriptor,
                                  (struct cursor){bytes, bytes + size, false}, is_reserved);
    parts_free(&message);
    return ok;
}
