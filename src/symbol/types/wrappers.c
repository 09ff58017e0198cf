#include "symbol/types/wrappers.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/types/templates.h"

#include <sys/param.h>

bool wrapper_hides_members(const char *name, bool is_rust)
{
    static const char *const rust_libraries[] = {
        "&",           "*",           "std::",         "core::",     "alloc::",
        "hashbrown::", "once_cell::", "lazy_static::", "lock_api::",
    };
    if (!is_rust)
        return (text_starts_with(name, "std::") || text_starts_with(name, "__gnu_cxx::")) &&
               !is_instance_of(name, "std::pair");
    for (size_t i = 0; i < COUNT_OF(rust_libraries); i++)
        if (text_starts_with(name, rust_libraries[i]))
            return true;
    return false;
}

enum ownership wrapper_ownership(const char *name)
{
    if (is_instance_of(name, "std::unique_ptr|alloc::boxed::Box"))
        return OWNERSHIP_SOLE;
    if (is_instance_of(name, "std::shared_ptr|alloc::rc::Rc|alloc::sync::Arc"))
        return OWNERSHIP_SHARED;
    bool is_library = wrapper_hides_members(name, false) || wrapper_hides_members(name, true);
    const char *iterator = strcasestr(name, "iter");
    bool is_iterator = is_library && iterator && iterator < strchrnul(name, '<') &&
                       !is_instance_of(name, "alloc::vec::into_iter::IntoIter");
    return *name == '&' || is_iterator ||
                   is_instance_of(name, "std::weak_ptr|std::basic_string_view|std::span|"
                                        "std::reference_wrapper|std::lock_guard|std::unique_lock|"
                                        "alloc::rc::Weak|alloc::sync::Weak|core::cell::Ref|"
                                        "core::cell::RefMut")
               ? OWNERSHIP_NONE
               : OWNERSHIP_UNKNOWN;
}

/* Its only member is the template's argument, after `header` bytes. */
static bool hold_argument(struct type_reader *reader, struct type *record, Dwarf_Die *die,
                          uint64_t header)
{
    struct type *value = template_argument(reader, die, 0);
    if (!value)
        return false;
    type_add_member(record,
                    (struct member){.offset = roundup(header, value->alignment), .type = value});
    record->is_polymorphic = header;
    return true;
}

/* In both libraries the alternatives start at offset 0. */
static bool hold_alternatives(struct type_reader *reader, struct type *record, Dwarf_Die *die,
                              const char *tag_names, uint64_t first_tag)
{
    struct inner_member tag = inner_member_find(reader, *die, tag_names);
    const struct type *tag_type = tag.offset < 0 ? NULL : type_read_of(tag.reader, tag.die);
    if (!tag_type || !template_argument(reader, die, 0))
        return false;
    record->kind = TYPE_VARIANTS;
    record->tag = (struct number_field){tag.offset, (uint8_t)MIN(tag_type->size, 8)};
    struct type *value;
    for (size_t i = 0; (value = template_argument(reader, die, i)); i++)
        type_add_member(record, (struct member){.type = value, .tag = first_tag + i});
    return true;
}

bool wrapper_read(struct type_reader *reader, struct type *record, Dwarf_Die *die, const char *name)
{
    if (is_instance_of(name, "std::_Sp_counted_ptr_inplace"))
        return hold_argument(reader, record, die, 16); /* a vtable and two ints */
    if (is_instance_of(name, "std::__shared_ptr_emplace"))
        return hold_argument(reader, record, die, 24); /* a vtable and two longs */
    if (is_instance_of(name, "__gnu_cxx::__aligned_buffer|__gnu_cxx::__aligned_membuf"))
        return hold_argument(reader, record, die, 0);
    if (is_instance_of(name, "std::optional"))
        return hold_alternatives(reader, record, die, "_M_engaged|__engaged_", 1);
    if (is_instance_of(name, "std::variant"))
        return hold_alternatives(reader, record, die, "_M_index|__index|__index_", 0);
    return false;
}

static bool has_member(Dwarf_Die *record, const char *name)
{
    DIE_EACH_CHILD (child, record)
        if (dwarf_diename(&child) && strcmp(dwarf_diename(&child), name) == 0)
            return true;
    return false;
}

void wrapper_complete(struct type *record, Dwarf_Die *die, const char *name)
{
    record->ownership = wrapper_ownership(name);
    if (!die_is_rust(die))
        return;
    if (record->members.count == 2 && has_member(die, "pointer") && has_member(die, "vtable")) {
        struct type *pointer = record->members.items[0].type;
        pointer->is_wide = true;
        pointer->is_counted =
            strstr(name, "::RcInner<") || strstr(name, "::ArcInner<") || strstr(name, "::RcBox<");
    }
    /* Where the value is a string or a slice, DWARF shows its first element. */
    const char *arguments = strchrnul(name, '<');
    if (is_instance_of(name, "alloc::rc::RcInner|alloc::sync::ArcInner|alloc::rc::RcBox") &&
        (text_starts_with(arguments, "<[") || strcmp(arguments, "<str>") == 0)) {
        record->size = 2 * (uint64_t)POINTER_SIZE;
        record->is_open = true;
    }
}
