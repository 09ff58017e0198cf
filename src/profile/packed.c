#include "profile/packed.h"

#include "base/memory.h"

#include <string.h>

static const ProtobufCFieldDescriptor *field_of(const ProtobufCMessage *message, const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
}

struct packed packed_new(size_t most, bool is_zigzag)
{
    uint8_t *start = xreallocarray(NULL, most + 1, PACKED_NUMBER_BYTES);
    return (struct packed){start, start + PACKED_NUMBER_BYTES,
                           start + (most + 1) * PACKED_NUMBER_BYTES, is_zigzag};
}

struct packed packed_begin(const ProtobufCMessage *message, const char *name, size_t most)
{
    return packed_new(most, field_of(message, name)->type == PROTOBUF_C_TYPE_SINT64);
}

static void resize(struct packed *packed, size_t size)
{
    size_t used = (size_t)(packed->at - packed->start);
    packed->start = xreallocarray(packed->start, 1, size);
    packed->at = packed->start + used;
    packed->end = packed->start + size;
}

void packed_grow(struct packed *packed)
{
    resize(packed, 2 * (size_t)(packed->end - packed->start));
}

void packed_attach(struct packed packed, ProtobufCMessage *message, const char *name)
{
    uint8_t *numbers = packed.start + PACKED_NUMBER_BYTES;
    size_t size = (size_t)(packed.at - numbers);
    if (!size)
        return;
    struct packed length = {.at = packed.start};
    packed_add(&length, size);
    size_t length_size = (size_t)(length.at - packed.start);
    message->unknown_fields[message->n_unknown_fields++] = (ProtobufCMessageUnknownField){
        field_of(message, name)->id, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, length_size + size,
        memmove(numbers - length_size, packed.start, length_size)};
}

void *packed_end(struct packed packed, ProtobufCMessage *message, const char *name)
{
    resize(&packed, (size_t)(packed.at - packed.start));
    packed_attach(packed, message, name);
    return packed.start;
}
