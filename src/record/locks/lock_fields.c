#include "record/locks/lock_fields.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"
#include "symbol/variables/data_file.h"

#include <inttypes.h>

enum {
    MAX_DWARF_BYTES = 4 << 20,
    MAX_NUMBERED_ELEMENTS = 16, /* the locks of a longer array share a name */
};

struct lock_fields {
    const struct code_file *file;
    struct type_store types;
    struct data_file *data; /* or NULL */
};

static bool has_little_dwarf(const struct code_file *file)
{
    struct elf_image *image = elf_image_open(file->path, ELF_MAP, &(struct error){0});
    if (!image)
        return false;
    size_t size = elf_image_section(image, SECTION_INFO).size;
    elf_image_close(image);
    return size && size <= MAX_DWARF_BYTES;
}

static const struct member *find_member(const struct type *record, uint64_t offset)
{
    VEC_EACH (member, record->members)
        if (offset - member->offset < member->type->size)
            return member;
    return NULL;
}

/* It ends at the lock's own type, which is a union in C and has hidden members elsewhere. */
static char *describe_path(const struct type *type, uint64_t offset)
{
    char *path = xstrdup("");
    for (int depth = 0; depth < MAX_TYPE_DEPTH; depth++) {
        const struct member *member = type->kind == TYPE_RECORD ? find_member(type, offset) : NULL;
        char *longer;
        if (type->kind == TYPE_ARRAY && type->element->size) {
            uint64_t size = type->element->size;
            longer = type->size / size <= MAX_NUMBERED_ELEMENTS
                         ? xasprintf("%s[%" PRIu64 "]", path, offset / size)
                         : xasprintf("%s[]", path);
            offset %= size;
            type = type->element;
        } else if (member) {
            bool is_named = member->role == MEMBER_FIELD && member->name && *member->name &&
                            !text_starts_with(member->name, "__");
            longer = is_named ? xasprintf("%s.%s", path, member->name) : xstrdup(path);
            offset -= member->offset;
            type = member->type;
        } else {
            break;
        }
        free(path);
        path = longer;
    }
    return path;
}

char *lock_fields_find(struct lock_fields **fields, const struct code_file *file, uint64_t address)
{
    if (!*fields || (*fields)->file != file) {
        lock_fields_free(*fields);
        *fields = xcalloc(1, sizeof **fields);
    }
    struct lock_fields *own = *fields;
    file_guard_enter();
    if (!own->file && *file->build_id && has_little_dwarf(file))
        own->data = data_file_open(&own->types, file->path, file->build_id, basename(file->path));
    own->file = file;
    struct variable variable;
    uint64_t offset;
    char *path =
        own->data && !data_file_changed(own->data) &&
                data_file_variable(own->data, &(struct machine_state){0}, address, &variable) &&
                variable.type && variable_find_offset(&variable, address, &offset)
            ? describe_path(variable.type, offset)
            : NULL;
    file_guard_leave();
    return path;
}

void lock_fields_free(struct lock_fields *fields)
{
    if (!fields)
        return;
    file_guard_enter();
    if (fields->data)
        data_file_close(fields->data);
    file_guard_leave();
    type_store_free(&fields->types);
    free(fields);
}
