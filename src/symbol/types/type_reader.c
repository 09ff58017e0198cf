#include "symbol/types/type_reader.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/names/type_name.h"
#include "symbol/types/containers.h"
#include "symbol/types/templates.h"
#include "symbol/types/wrappers.h"

#include <dwarf.h>
#include <inttypes.h>
#include <sys/param.h>

enum { MAX_ALIASES = 64, MAX_ALIGNMENT = 4096 };

static bool is_qualifier(int tag)
{
    return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
           tag == DW_TAG_atomic_type;
}

static bool is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* A variable's type may stand in its declaration. */
static bool follow_type(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), die);
}

bool die_enter_type(Dwarf_Die *die)
{
    for (int i = 0; i < MAX_ALIASES && follow_type(die); i++) {
        die_follow(die, DW_AT_signature);
        if (dwarf_tag(die) != DW_TAG_typedef && !is_qualifier(dwarf_tag(die)))
            return true;
    }
    return false;
}

bool die_is_rust(Dwarf_Die *die)
{
    Dwarf_Die unit;
    return dwarf_diecu(die, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Rust;
}

bool die_is_member(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_inheritance ||
           (tag == DW_TAG_member && !dwarf_hasattr(die, DW_AT_declaration));
}

bool die_member_offset(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *code;
    size_t length;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute) ||
        dwarf_formudata(&attribute, offset) == 0)
        return true;
    if (dwarf_getlocation(&attribute, &code, &length) != 0 || length != 1 ||
        code->atom != DW_OP_plus_uconst)
        return false;
    *offset = code->number;
    return true;
}

/* The caller frees it. */
static char *qualified_name(struct type_reader *reader, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    return name ? dwarf_names_qualify(&reader->names, *die, name) : xstrdup("");
}

static bool find_definition(struct type_reader **reader, const char *name, Dwarf_Die *die)
{
    Dwarf_Die *found = catalog_find_type(&(*reader)->catalog, name);
    const struct type_store *store = (*reader)->store;
    for (size_t i = 0; !found && i < store->readers.count; i++)
        if ((found = catalog_find_type(&store->readers.items[i]->catalog, name)))
            *reader = store->readers.items[i];
    if (found)
        *die = *found;
    return found;
}

bool die_enter_definition(struct type_reader **reader, Dwarf_Die *die)
{
    if (!dwarf_hasattr(die, DW_AT_declaration))
        return true;
    char *name = qualified_name(*reader, die);
    bool is_found = find_definition(reader, name, die);
    free(name);
    return is_found;
}

/* 0 if it is not known. */
static uint64_t subrange_count(Dwarf_Die *subrange)
{
    return die_number(subrange, DW_AT_count,
                      die_number(subrange, DW_AT_upper_bound, UINT64_MAX) + 1);
}

static uint64_t element_count(Dwarf_Die *array)
{
    uint64_t count = 1;
    DIE_EACH_CHILD (child, array)
        if (dwarf_tag(&child) == DW_TAG_subrange_type)
            count *= subrange_count(&child);
    return count;
}

/* As value_type does in a template, and an alias template, to which gcc gives no arguments. */
static bool says_less_than_its_type(const char *typedef_name)
{
    return strstr(typedef_name, ">::") || text_starts_with(typedef_name, "std::pmr::");
}

/* The caller frees it. */
static char *spell(struct type_reader *reader, Dwarf_Die die, int depth)
{
    die_follow(&die, DW_AT_signature);
    int tag = dwarf_tag(&die);
    if (dwarf_diename(&die)) {
        char *name = qualified_name(reader, &die);
        Dwarf_Die value;
        if (text_starts_with(name, "std::sys::thread_local::") && depth < MAX_ALIASES &&
            template_parameter(&die, 0, &value) && follow_type(&value)) {
            free(name);
            return spell(reader, value, depth + 1);
        }
        if (tag != DW_TAG_typedef || !says_less_than_its_type(name)) {
            char *shortened = type_name_shorten(name, die_is_rust(&die));
            free(name);
            return shortened;
        }
        free(name);
    }
    if (is_record(tag) || tag == DW_TAG_enumeration_type)
        return xstrdup(tag == DW_TAG_union_type ? "union" : is_record(tag) ? "struct" : "enum");
    if (tag == DW_TAG_subroutine_type)
        return xstrdup("function");
    Dwarf_Die target = die;
    char *inner = depth < MAX_ALIASES && follow_type(&target) ? spell(reader, target, depth + 1)
                                                              : xstrdup("void");
    char *name;
    if (tag == DW_TAG_array_type && element_count(&die))
        name = xasprintf(die_is_rust(&die) ? "[%s; %" PRIu64 "]" : "%s[%" PRIu64 "]", inner,
                         element_count(&die));
    else
        name = xasprintf("%s%s", inner,
                         tag == DW_TAG_array_type              ? "[]"
                         : tag == DW_TAG_pointer_type          ? "*"
                         : tag == DW_TAG_reference_type        ? "&"
                         : tag == DW_TAG_rvalue_reference_type ? "&&"
                                                               : "");
    free(inner);
    return name;
}

static const char *name_type(struct type_reader *reader, Dwarf_Die die)
{
    char *spelled = spell(reader, die, 0);
    const char *name = type_store_name(reader->store, spelled);
    free(spelled);
    return name;
}

const char *type_name_of(struct type_reader *reader, Dwarf_Die die)
{
    return follow_type(&die) ? name_type(reader, die) : "";
}

struct pending_entry {
    struct pending_type pending;
    struct type_reader *reader;
    Dwarf_Die die;
    struct type *(*read)(struct type_reader *, Dwarf_Die, const void *);
    const void *context;
};

static struct type *read_pending(struct pending_type *pending)
{
    struct pending_entry *entry = (struct pending_entry *)pending;
    return entry->read(entry->reader, entry->die, entry->context);
}

struct type *type_new_pointer(struct type_reader *reader, const char *name, Dwarf_Die die,
                              struct type *(*read)(struct type_reader *, Dwarf_Die, const void *),
                              const void *context)
{
    struct pending_entry *entry = xmalloc(sizeof *entry);
    *entry = (struct pending_entry){{read_pending}, reader, die, read, context};
    struct type *pointer = type_new(reader->store, TYPE_POINTER, name, POINTER_SIZE);
    pointer->pending = &entry->pending;
    return pointer;
}

static struct type *read_target(struct type_reader *reader, Dwarf_Die pointer, const void *unused)
{
    (void)unused;
    return type_read_of(reader, pointer);
}

static struct type *read_pointer(struct type_reader *reader, Dwarf_Die *die, const char *name)
{
    Dwarf_Die target = *die;
    if (die_enter_type(&target) && dwarf_tag(&target) == DW_TAG_subroutine_type)
        return type_new(reader->store, TYPE_SCALAR, name, POINTER_SIZE);
    struct type *pointer = type_new_pointer(reader, name, *die, read_target, NULL);
    if (dwarf_diename(die))
        pointer->ownership = wrapper_ownership(dwarf_diename(die));
    return pointer;
}

static struct type *unknown_type(struct type_reader *reader, const char *name)
{
    struct type *type = type_new(reader->store, TYPE_OPAQUE, name, 0);
    type->is_open = true;
    return type;
}

static struct type *read_scalar(struct type_reader *reader, Dwarf_Die *die, const char *name)
{
    uint64_t size = die_number(die, DW_AT_byte_size, POINTER_SIZE);
    uint64_t encoding = die_number(die, DW_AT_encoding, 0);
    bool may_hide = (size == 1 || size >= POINTER_SIZE) && encoding != DW_ATE_float;
    struct type *type = type_new(reader->store, may_hide ? TYPE_OPAQUE : TYPE_SCALAR, name, size);
    type->alignment = MAX(1, MIN(size & -size, 16));
    return type;
}

static bool is_tuple_field(const char *name)
{
    return text_starts_with(name, "__") && name[2] >= '0' && name[2] <= '9';
}

static struct member make_member(struct type_reader *reader, Dwarf_Die *die, struct type *type,
                                 uint64_t offset, bool is_hidden)
{
    const char *name = is_hidden ? NULL : dwarf_diename(die);
    if (!name || (type->size < POINTER_SIZE && !type->is_open))
        return (struct member){.offset = offset, .type = type};
    name += is_tuple_field(name) && die_is_rust(die) ? 2 : 0;
    return (struct member){offset, type, MEMBER_FIELD, type_store_name(reader->store, name),
                           .type_name = type_name_of(reader, *die)};
}

/* Before C99, an array of any length was declared with one element. */
static void open_last_member(struct type_store *store, struct type *record, struct member last)
{
    const struct type *type = last.type;
    if (!type || type->kind != TYPE_ARRAY || !type->size || type->size != type->element->size)
        return;
    if (type->size >= POINTER_SIZE)
        record->members.count--;
    last.type = type_array_of(store, type->element);
    type_add_member(record, last);
    record->is_open = true;
}

/* A Rust enum. Each variant is a structure that covers all of it. */
static void read_variants(struct type_reader *reader, struct type *record, Dwarf_Die *part,
                          bool is_hidden)
{
    record->kind = TYPE_VARIANTS;
    Dwarf_Die tag = *part;
    uint64_t offset;
    const struct type *type = die_follow(&tag, DW_AT_discr) ? type_read_of(reader, tag) : NULL;
    if (type && die_member_offset(&tag, &offset))
        record->tag = (struct number_field){(int64_t)offset, (uint8_t)MIN(type->size, 8)};
    DIE_EACH_CHILD (variant, part) {
        Dwarf_Die die;
        if (dwarf_tag(&variant) != DW_TAG_variant || dwarf_child(&variant, &die) != 0 ||
            !die_member_offset(&die, &offset))
            continue;
        struct type *contents = type_read_of(reader, die);
        if (!contents)
            continue;
        struct member member = make_member(reader, &die, contents, offset, is_hidden);
        if (contents->members.count == 1 && contents->members.items->role == MEMBER_HIDDEN)
            member.type_name = contents->members.items->type->name;
        member.tag = die_number(&variant, DW_AT_discr_value, 0);
        member.is_default = !dwarf_hasattr(&variant, DW_AT_discr_value);
        type_add_member(record, member);
    }
}

static void read_members(struct type_reader *reader, struct type *record, Dwarf_Die *die,
                         bool is_hidden)
{
    struct member last = {0};
    size_t count = 0;
    DIE_EACH_CHILD (child, die) {
        if (dwarf_tag(&child) == DW_TAG_variant_part)
            read_variants(reader, record, &child, is_hidden);
        if (!die_is_member(&child) || dwarf_hasattr(&child, DW_AT_bit_size))
            continue;
        uint64_t offset;
        struct type *type = type_read_of(reader, child);
        if (!type || !die_member_offset(&child, &offset)) {
            record->is_partial = record->is_polymorphic = true;
            continue;
        }
        const char *name = dwarf_diename(&child);
        bool is_base = dwarf_tag(&child) == DW_TAG_inheritance;
        record->is_polymorphic |= is_base && (type->is_polymorphic || !type->size);
        record->is_partial |= type->is_partial;
        if (name && text_starts_with(name, "_vptr")) {
            record->is_polymorphic = true;
            record->alignment = MAX(record->alignment, POINTER_SIZE);
        } else {
            type_add_member(record, last = make_member(reader, &child, type, offset, is_hidden));
            count++;
        }
    }
    if (record->kind == TYPE_RECORD && count > 1 && !is_hidden && !die_is_rust(die))
        open_last_member(reader->store, record, last);
    /* The only field of a tuple needs no name. */
    if (count == 1 && record->members.count == 1 && last.name && strcmp(last.name, "0") == 0)
        record->members.items[0] = (struct member){.offset = last.offset, .type = last.type};
}

static struct type *read_record(struct type_reader *reader, Dwarf_Die *die, const char *name)
{
    char *qualified = qualified_name(reader, die);
    struct type *record = container_read(reader, die, qualified, name);
    Dwarf_Die definition;
    struct type_reader *other = reader;
    if (!record && dwarf_hasattr(die, DW_AT_declaration)) {
        record = find_definition(&other, qualified, &definition) ? type_read(other, definition)
                                                                 : unknown_type(reader, name);
    } else if (!record) {
        record =
            type_new(reader->store, dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_RECORD,
                     name, die_number(die, DW_AT_byte_size, 0));
        /* A damaged type may contain itself. */
        map_put(&reader->types, (uintptr_t)die->addr, (uintptr_t)unknown_type(reader, name));
        if (!wrapper_read(reader, record, die, qualified))
            read_members(reader, record, die, wrapper_hides_members(qualified, die_is_rust(die)));
        wrapper_complete(record, die, qualified);
        record->alignment =
            MAX(record->alignment, MIN(die_number(die, DW_AT_alignment, 1), MAX_ALIGNMENT));
    }
    free(qualified);
    return record;
}

static struct type *read_entry(struct type_reader *reader, Dwarf_Die *die)
{
    const char *name = name_type(reader, *die);
    int tag = dwarf_tag(die);
    if (is_record(tag))
        return read_record(reader, die, name);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type)
        return read_pointer(reader, die, name);
    if (tag != DW_TAG_array_type)
        return read_scalar(reader, die, name);
    struct type *element = type_read_of(reader, *die);
    return element && element->size
               ? type_new_array(reader->store, name, element, element_count(die))
               : unknown_type(reader, name);
}

struct type *type_read(struct type_reader *reader, Dwarf_Die die)
{
    struct type *type = map_get_pointer(&reader->types, (uintptr_t)die.addr);
    if (type)
        return type;
    type = reader->store->depth++ < MAX_TYPE_DEPTH ? read_entry(reader, &die)
                                                   : unknown_type(reader, "");
    reader->store->depth--;
    map_put(&reader->types, (uintptr_t)die.addr, (uintptr_t)type);
    return type;
}

struct type *type_read_of(struct type_reader *reader, Dwarf_Die die)
{
    Dwarf_Die plain = die;
    if (!die_enter_type(&plain))
        return NULL;
    struct type *type = type_read(reader, plain);
    if (!is_record(dwarf_tag(&plain)) || dwarf_diename(&plain))
        return type;
    /* A structure without a tag goes by the typedef that is next to it. */
    for (int i = 0; i < MAX_ALIASES && follow_type(&die) && die.addr != plain.addr; i++)
        if (dwarf_tag(&die) == DW_TAG_typedef)
            type->name = name_type(reader, die);
    return type;
}

struct type *type_read_named(struct type_reader *reader, const char *name)
{
    Dwarf_Die die;
    return find_definition(&reader, name, &die) ? type_read(reader, die) : NULL;
}
