#include "record/locks/lock_fields.h"

#include "base/memory.h"
#include "symbol/elf/elf_image.h"
#include "symbol/elf/file_guard.h"
#include "symbol/variables/data_file.h"
#include "symbol/variables/field_path.h"

enum { MAX_DWARF_BYTES = 4 << 20 };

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

char *lock_fields_find(struct lock_fields **fields, const struct code_file *file, uint64_t address)
{
    bool is_new = !*fields || (*fields)->file != file;
    if (is_new) {
        lock_fields_free(*fields);
        *fields = xcalloc(1, sizeof **fields);
    }
    struct lock_fields *own = *fields;
    file_guard_enter();
    if (is_new && *file->build_id && has_little_dwarf(file))
        own->data = data_file_open(&own->types, file->path, file->build_id, basename(file->path));
    own->file = file;
    struct variable variable;
    uint64_t offset;
    char *path =
        own->data && !data_file_changed(own->data) &&
                data_file_variable(own->data, &(struct machine_state){0}, address, &variable) &&
                variable.type && variable_find_offset(&variable, address, &offset)
            ? field_path_of_lock(variable.type, offset)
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
