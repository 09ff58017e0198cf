#include "profile/parts.h"

#include "base/memory.h"

static size_t size_of(struct cursor cursor)
{
    return (size_t)(cursor.end - cursor.at);
}

static struct cursor take_content(struct cursor *message, uint64_t wire_type)
{
    const uint8_t *start = message->at;
    switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        cursor_uleb128(message);
        return (struct cursor){start, message->at, false};
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return cursor_take(message, cursor_uleb128(message));
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return cursor_take(message, 8);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return cursor_take(message, 4);
    default:
        cursor_fail(message);
        return *message;
    }
}

/* Packed numbers must end with a whole one, so that numbers_next needs no bound. */
static bool fits(const ProtobufCFieldDescriptor *field, uint64_t wire_type, struct cursor content)
{
    bool has_length = wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (field->type == PROTOBUF_C_TYPE_BYTES || field->type == PROTOBUF_C_TYPE_MESSAGE)
        return has_length;
    if (has_length && field->label == PROTOBUF_C_LABEL_REPEATED)
        return !size_of(content) || content.end[-1] < 0x80;
    return wire_type == PROTOBUF_C_WIRE_TYPE_VARINT;
}

bool parts_split(struct parts *parts, const ProtobufCMessageDescriptor *descriptor,
                 struct cursor message)
{
    *parts = (struct parts){descriptor, xcalloc(descriptor->n_fields, sizeof(occurrences)), {0}};
    while (size_of(message)) {
        uint64_t key = cursor_uleb128(&message);
        struct cursor content = take_content(&message, key & 7);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, (uint32_t)key >> 3);
        if (message.failed || key > UINT32_MAX || (field && !fits(field, key & 7, content)))
            return false;
        if (field)
            VEC_PUSH(parts->by_field[field - descriptor->fields], content);
    }
    return true;
}

void parts_free(struct parts *parts)
{
    for (size_t i = 0; i < parts->descriptor->n_fields; i++)
        VEC_FREE(parts->by_field[i]);
    free(parts->by_field);
    VEC_EACH (bytes, parts->joined)
        free(*bytes);
    VEC_FREE(parts->joined);
}

bool message_has_unknown(const ProtobufCMessageDescriptor *descriptor, struct cursor message,
                         bool (*is_reserved)(const ProtobufCMessageDescriptor *, uint32_t number))
{
    while (size_of(message)) {
        uint32_t key = (uint32_t)cursor_uleb128(&message);
        struct cursor content = take_content(&message, key & 7);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, key >> 3);
        if (!field && !is_reserved(descriptor, key >> 3))
            return true;
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE &&
            message_has_unknown(field->descriptor, content, is_reserved))
            return true;
    }
    return false;
}

static const ProtobufCFieldDescriptor *field_of(const struct parts *parts, const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(parts->descriptor, name);
}

const occurrences *parts_each(const struct parts *parts, const char *name)
{
    return &parts->by_field[field_of(parts, name) - parts->descriptor->fields];
}

/* A field that occurs several times means the same as their contents in a row. */
struct cursor parts_message(struct parts *parts, const char *name)
{
    const occurrences *list = parts_each(parts, name);
    if (list->count == 1)
        return list->items[0];
    size_t size = 0;
    VEC_EACH (part, *list)
        size += size_of(*part);
    uint8_t *start = xmalloc(size + 1), *end = start;
    VEC_PUSH(parts->joined, start);
    VEC_EACH (part, *list)
        end = mempcpy(end, part->at, size_of(*part));
    return (struct cursor){start, end, false};
}

uint64_t parts_number(const struct parts *parts, const char *name)
{
    const occurrences *list = parts_each(parts, name);
    if (!list->count)
        return 0;
    struct cursor last = list->items[list->count - 1];
    return cursor_uleb128(&last);
}

struct numbers parts_numbers(struct parts *parts, const char *name)
{
    const uint64_t ones = 0x0101010101010101;
    struct cursor bytes = parts_message(parts, name);
    struct numbers numbers = {bytes.at, size_of(bytes),
                              field_of(parts, name)->type == PROTOBUF_C_TYPE_SINT64};
    /* Each byte with its top bit set is not the last of its number. */
    while (size_of(bytes) >= sizeof ones)
        numbers.count -= (cursor_unsigned(&bytes, sizeof ones) >> 7 & ones) * ones >> 56;
    while (size_of(bytes))
        numbers.count -= cursor_byte(&bytes) >> 7;
    return numbers;
}
