#include "symbol/types/type.h"

#include "base/memory.h"

#include <sys/param.h>

void type_store_free(struct type_store *store)
{
    VEC_EACH (type, store->types) {
        VEC_FREE((*type)->members);
        free((*type)->container);
        free((*type)->pending);
        free(*type);
    }
    VEC_FREE(store->types);
    VEC_FREE(store->readers);
    string_table_free(&store->names);
}

const char *type_store_name(struct type_store *store, const char *name)
{
    return string_table_get(&store->names, string_table_add(&store->names, name));
}

struct type *type_new(struct type_store *store, enum type_kind kind, const char *name,
                      uint64_t size)
{
    struct type *type = xmalloc(sizeof *type);
    *type = (struct type){.kind = kind,
                          .id = (uint32_t)store->types.count + 1,
                          .name = type_store_name(store, name),
                          .size = size,
                          .alignment = kind == TYPE_POINTER ? POINTER_SIZE : 1,
                          .has_pointers = kind == TYPE_POINTER};
    VEC_PUSH(store->types, type);
    return type;
}

void type_add_member(struct type *record, struct member member)
{
    const struct type *type = member.type;
    record->alignment = MAX(record->alignment, type->alignment);
    record->has_pointers |= type->has_pointers;
    record->is_open |= type->is_open && member.offset + type->size + POINTER_SIZE > record->size;
    if (type->size < POINTER_SIZE && !type->is_open && record->kind != TYPE_VARIANTS)
        return;
    size_t at = VEC_PUSH(record->members, member);
    for (; at && record->members.items[at - 1].offset > member.offset; at--)
        record->members.items[at] = record->members.items[at - 1];
    record->members.items[at] = member;
}

struct type *type_new_array(struct type_store *store, const char *name, struct type *element,
                            uint64_t count)
{
    struct type *array = type_new(store, TYPE_ARRAY, name, count * element->size);
    array->element = element;
    array->alignment = element->alignment;
    array->has_pointers = element->has_pointers;
    array->is_open = !count;
    return array;
}

struct type *type_array_of(struct type_store *store, struct type *element)
{
    if (!element->array) {
        char *name = xasprintf("%s[]", element->name);
        element->array = type_new_array(store, name, element, 0);
        free(name);
    }
    return element->array;
}

struct type *type_target(struct type *pointer)
{
    struct pending_type *pending = pointer->pending;
    if (pending) {
        pointer->pending = NULL;
        pointer->element = pending->read(pending);
        free(pending);
    }
    return pointer->element;
}
