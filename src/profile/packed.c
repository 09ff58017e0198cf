#include "profile/packed.h"

#include "base/memory.h"

#include <string.h>

enum { MAX_VARINT_BYTES = 10 };

struct packed packed_begin(const ProtobufCMessage *message, const char *name, size_t most)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    uint8_t *start = xreallocarray(NULL, most + 1, MAX_VARINT_BYTES); /* the length comes first */
    return (struct packed){start, start + MAX_VARINT_BYTES, field->id,
                           field->type == PROTOBUF_C_TYPE_SINT64};
}

void *packed_end(struct packed packed, ProtobufCMessage *message)
{
    size_t size = (size_t)(packed.at - packed.start) - MAX_VARINT_BYTES;
    uint8_t *block = xreallocarray(packed.start, 1, MAX_VARINT_BYTES + size);
    if (!size)
        return block;
    struct packed length = {.at = block};
    packed_add(&length, size);
    size_t length_size = (size_t)(length.at - block);
    message->unknown_fields[message->n_unknown_fields++] = (ProtobufCMessageUnknownField){
        packed.tag, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, length_size + size,
        memmove(block + MAX_VARINT_BYTES - length_size, block, length_size)};
    return block;
}
