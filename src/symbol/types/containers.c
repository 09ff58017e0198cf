#include "symbol/types/containers.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/dwarf/dwarf_entry.h"
#include "symbol/types/templates.h"

#include <dwarf.h>
#include <sys/param.h>

/* One container whose storage is being made. */
struct instance {
    struct type_reader *reader;
    Dwarf_Die die;
    const struct form *form;
    const char *name;
};

struct form {
    const char *templates;
    enum container_layout layout;
    struct type *(*make_storage)(struct instance *instance); /* NULL if DWARF lacks something */
    const char *pointer, *length, *extra;                    /* members of the header */
    /* In a C++ node. These are a part of each library's binary interface. */
    uint8_t first_link, link_count, value_offset;
    const char *buckets;
};

static const char maps[] = "std::map|std::multimap|std::unordered_map|std::unordered_multimap|"
                           "std::collections::hash::map::HashMap|hashbrown::map::HashMap|"
                           "alloc::collections::btree::map::BTreeMap";

static struct type *as_storage(struct type *type)
{
    type->is_storage = true;
    return type;
}

static struct type *new_link(struct type_store *store, struct type *target)
{
    struct type *link = type_new(store, TYPE_POINTER, "", POINTER_SIZE);
    link->element = target;
    link->ownership = OWNERSHIP_SOLE;
    return link;
}

/* Keys and values get names of their own only if both hold memory. */
static void add_entry(struct type *record, struct member key, struct member value,
                      const struct type *key_type, const struct type *value_type)
{
    if (key_type->has_pointers && value_type->has_pointers) {
        key = (struct member){key.offset, key.type, MEMBER_ELEMENT, "[key]",
                              .type_name = key_type->name};
        value = (struct member){value.offset, value.type, MEMBER_ELEMENT, "[value]",
                                .type_name = value_type->name};
    }
    type_add_member(record, key);
    type_add_member(record, value);
}

static struct type *read_element(struct instance *instance)
{
    struct type *first = template_argument(instance->reader, &instance->die, 0);
    const char *name = dwarf_diename(&instance->die);
    if (!first || !name || !memmem(name, strcspn(name, "<"), "map", strlen("map")))
        return first;
    struct type *value = template_argument(instance->reader, &instance->die, 1);
    if (!value || !first->size)
        return NULL;
    uint64_t offset = roundup(first->size, value->alignment);
    struct type *pair = type_new(instance->reader->store, TYPE_RECORD, "", offset + value->size);
    add_entry(pair, (struct member){.type = first},
              (struct member){.offset = offset, .type = value}, first, value);
    return pair;
}

static struct type *make_plain(struct instance *instance)
{
    struct type_store *store = instance->reader->store;
    return as_storage(
        type_new_array(store, instance->name, type_new(store, TYPE_SCALAR, "", 1), 0));
}

static struct type *make_buffer(struct instance *instance)
{
    struct type *element = read_element(instance);
    return element && element->size
               ? as_storage(type_new_array(instance->reader->store, instance->name, element, 0))
               : NULL;
}

static struct type *make_chunk_map(struct instance *instance)
{
    struct type_store *store = instance->reader->store;
    struct type *chunk = make_buffer(instance);
    return chunk ? as_storage(type_new_array(store, instance->name, new_link(store, chunk), 0))
                 : NULL;
}

static struct type *make_node(struct instance *instance)
{
    struct type_store *store = instance->reader->store;
    const struct form *form = instance->form;
    struct type *element = read_element(instance);
    struct type *node = type_new(store, TYPE_RECORD, instance->name, form->value_offset);
    for (uint64_t i = 0; i < form->link_count; i++)
        type_add_member(node, (struct member){.offset = form->first_link + i * POINTER_SIZE,
                                              .type = new_link(store, node)});
    node->is_partial = !element;
    if (element && (element->alignment >= POINTER_SIZE || element->is_open)) {
        uint64_t offset = roundup(form->value_offset, element->alignment);
        node->size = offset + element->size;
        type_add_member(node, (struct member){.offset = offset, .type = element});
    }
    return as_storage(node);
}

/* The type of a member, somewhere in a record. */
static bool enter_member(struct instance *instance, Dwarf_Die *die, const char *name)
{
    struct inner_member member = inner_member_find(instance->reader, *die, name);
    *die = member.die;
    return member.offset >= 0 && die_enter_type(die);
}

/* The member with this name, of no type if there is none. */
static struct member read_member(struct instance *instance, Dwarf_Die record, const char *name)
{
    struct inner_member member = inner_member_find(instance->reader, record, name);
    return member.offset < 0 ? (struct member){0}
                             : (struct member){.offset = (uint64_t)member.offset,
                                               .type = type_read_of(member.reader, member.die)};
}

static struct type *make_swiss_table(struct instance *instance)
{
    Dwarf_Die table = instance->die, tuple;
    if (!enter_member(instance, &table, "table") || !template_parameter(&table, 0, &tuple) ||
        !die_enter_type(&tuple))
        return NULL;
    struct member key = read_member(instance, tuple, "__0");
    struct member value = read_member(instance, tuple, "__1");
    uint64_t size = die_number(&tuple, DW_AT_byte_size, 0);
    if (!key.type || !value.type || !size)
        return NULL;
    struct type *entry = type_new(instance->reader->store, TYPE_RECORD, "", size);
    add_entry(entry, key, value, key.type, value.type);
    return as_storage(type_new_array(instance->reader->store, instance->name, entry, 0));
}

/* From a NonNull<T> to T. */
static bool enter_pointee(Dwarf_Die *die)
{
    Dwarf_Die parameter;
    if (!template_parameter(die, 0, &parameter))
        return false;
    *die = parameter;
    return die_enter_type(die);
}

/* An array in a B-tree's node, of which the node's `length` tells how much is in use. */
static struct member counted_array(struct instance *instance, uint64_t offset, struct type *element,
                                   uint64_t size, struct member length)
{
    struct type *array = type_new_array(instance->reader->store, "", element, 1);
    array->size = size;
    array->tag = (struct number_field){(int64_t)(length.offset - offset),
                                       (uint8_t)MIN(length.type->size, 8)};
    return (struct member){.offset = offset, .type = array};
}

/* An inner node is a leaf that the pointers to its children follow. */
static struct type *make_btree_node(struct instance *instance)
{
    struct type_store *store = instance->reader->store;
    Dwarf_Die leaf = instance->die;
    if (!enter_member(instance, &leaf, "node") || !enter_pointee(&leaf))
        return NULL;
    struct member keys = read_member(instance, leaf, "keys");
    struct member values = read_member(instance, leaf, "vals");
    struct member length = read_member(instance, leaf, "len");
    struct type *key = template_argument(instance->reader, &instance->die, 0);
    struct type *value = template_argument(instance->reader, &instance->die, 1);
    if (!keys.type || !values.type || !length.type || !key || !value)
        return NULL;
    struct type *node =
        type_new(store, TYPE_RECORD, instance->name, die_number(&leaf, DW_AT_byte_size, 0));
    add_entry(node, counted_array(instance, keys.offset, key, keys.type->size, length),
              counted_array(instance, values.offset, value, values.type->size, length), key, value);
    struct member children = counted_array(instance, node->size, new_link(store, node), 0, length);
    children.type->is_open = true;
    children.type->extra_elements = 1;
    type_add_member(node, children);
    return as_storage(node);
}

static struct type *make_rust_list_node(struct instance *instance)
{
    struct type_store *store = instance->reader->store;
    Dwarf_Die die = instance->die;
    if (!enter_member(instance, &die, "head") || !enter_member(instance, &die, "__0") ||
        !enter_pointee(&die))
        return NULL;
    struct member next = read_member(instance, die, "next");
    struct member element = read_member(instance, die, "element");
    if (!next.type || !element.type)
        return NULL;
    struct type *node =
        type_new(store, TYPE_RECORD, instance->name, die_number(&die, DW_AT_byte_size, 0));
    next.type = new_link(store, node);
    type_add_member(node, next);
    type_add_member(node, element);
    return as_storage(node);
}

#define TREES "std::map|std::multimap|std::set|std::multiset"
#define HASH_TABLES \
    "std::unordered_map|std::unordered_multimap|std::unordered_set|std::unordered_multiset"

/* The first whose members are all there applies. */
static const struct form forms[] = {
    /* libstdc++ */
    {"std::basic_string", LAYOUT_TEXT, make_plain, .pointer = "_M_p"},
    {"std::vector", LAYOUT_TEXT, make_plain, "_M_p", .extra = "_M_offset"}, /* of bool */
    {"std::vector", LAYOUT_END_POINTER, make_buffer, "_M_start", .length = "_M_finish"},
    {"std::deque", LAYOUT_GNU_DEQUE, make_chunk_map, "_M_map", .extra = "_M_start"},
    {"std::list", LAYOUT_NODES, make_node, "_M_next", "_M_size|_M_data", .link_count = 1,
     .value_offset = 16},
    {"std::list", LAYOUT_NODES, make_node, "_M_next", .link_count = 1, .value_offset = 16},
    {"std::forward_list", LAYOUT_NODES, make_node, "_M_next|__next_", .link_count = 1,
     .value_offset = 8},
    {TREES, LAYOUT_NODES, make_node, "_M_parent", "_M_node_count", .first_link = 16,
     .link_count = 2, .value_offset = 32},
    {HASH_TABLES, LAYOUT_NODES, make_node, "_M_nxt", "_M_element_count", .link_count = 1,
     .value_offset = 8, .buckets = "_M_buckets"},

    /* libc++ */
    {"std::vector", LAYOUT_END_POINTER, make_buffer, "__begin_", .length = "__end_"},
    {"std::vector", LAYOUT_TEXT, make_plain, "__begin_", .extra = "__cap_alloc_|__cap_"},
    {"std::deque", LAYOUT_LLVM_DEQUE, make_chunk_map, "__first_", "__size_", .extra = "__start_"},
    {"std::list", LAYOUT_NODES, make_node, "__next_", "__size_alloc_|__size_", .first_link = 8,
     .link_count = 1, .value_offset = 16},
    {TREES, LAYOUT_NODES, make_node, "__left_", "__pair3_|__size_", .link_count = 2,
     .value_offset = 32},
    {HASH_TABLES, LAYOUT_NODES, make_node, "__next_", "__p2_|__size_", .link_count = 1,
     .value_offset = 16, .buckets = "__bucket_list_"},

    /* Rust */
    {"alloc::string::String", LAYOUT_TEXT, make_plain, .pointer = "ptr"},
    {"alloc::vec::Vec", LAYOUT_COUNTED, make_buffer, "ptr", .length = "len"},
    {"alloc::collections::vec_deque::VecDeque", LAYOUT_RING, make_buffer, "ptr", "len",
     .extra = "head"},
    {"alloc::collections::linked_list::LinkedList", LAYOUT_NODES, make_rust_list_node, "head",
     .length = "len"},
    {"alloc::collections::btree::map::BTreeMap", LAYOUT_NODES, make_btree_node, "node",
     .length = "length"},
    {"std::collections::hash::map::HashMap|std::collections::hash::set::HashSet|"
     "hashbrown::map::HashMap|hashbrown::set::HashSet",
     LAYOUT_SWISS_TABLE, make_swiss_table, "ctrl", "items", .extra = "bucket_mask"},
};

/* Strings are compiled into the libraries, so that a program's DWARF may only declare them. */
static const struct string_form {
    const char *prefix;
    uint64_t size;
    struct form form;
    int64_t pointer;
} string_forms[] = {
    {"std::__cxx11::basic_string<", 32, {.layout = LAYOUT_TEXT, .make_storage = make_plain}, 0},
    {"std::__1::basic_string<",
     24,
     {.layout = LAYOUT_FLAGGED_TEXT, .make_storage = make_plain},
     16},
};

static struct type *read_storage(struct type_reader *reader, Dwarf_Die die, const void *form)
{
    struct instance instance = {reader, die, form, type_read(reader, die)->name};
    return instance.form->make_storage(&instance);
}

static struct type *make_header(struct instance *instance, uint64_t size,
                                struct container container)
{
    struct type *header = type_new(instance->reader->store, TYPE_RECORD, instance->name, size);
    header->container = memcpy(xmalloc(sizeof container), &container, sizeof container);
    struct type *pointer =
        type_new_pointer(instance->reader, "", instance->die, read_storage, instance->form);
    pointer->ownership = OWNERSHIP_SOLE;
    type_add_member(header,
                    (struct member){.offset = (uint64_t)container.pointer, .type = pointer});
    return header;
}

static struct type *read_form(struct instance *instance, const char *qualified_name)
{
    struct type_reader *reader = instance->reader;
    const struct form *form = instance->form;
    struct container container = {
        form->layout,
        "entries",
        inner_member_find(reader, instance->die, form->pointer).offset,
        inner_member_find(reader, instance->die, form->length).offset,
        inner_member_find(reader, instance->die, form->extra).offset,
    };
    int64_t buckets = inner_member_find(reader, instance->die, form->buckets).offset;
    if (container.pointer < 0 || (form->length && container.length < 0) ||
        (form->extra && container.extra < 0))
        return NULL;
    Dwarf_Die parameter;
    if (!is_instance_of(qualified_name, maps) && template_parameter(&instance->die, 0, &parameter))
        container.element_name = type_name_of(reader, parameter);
    struct type *header =
        make_header(instance, die_number(&instance->die, DW_AT_byte_size, 0), container);
    if (buckets >= 0)
        type_add_member(header,
                        (struct member){.offset = (uint64_t)buckets,
                                        .type = new_link(reader->store, make_plain(instance))});
    return header;
}

struct type *container_read(struct type_reader *reader, Dwarf_Die *die, const char *qualified_name,
                            const char *name)
{
    bool is_declaration = dwarf_hasattr(die, DW_AT_declaration);
    struct instance instance = {reader, *die, NULL, name};
    for (const struct string_form *form = string_forms;
         form < string_forms + COUNT_OF(string_forms); form++) {
        instance.form = &form->form;
        if (text_starts_with(qualified_name, form->prefix) &&
            is_instance_of(qualified_name, "std::basic_string") &&
            die_number(die, DW_AT_byte_size, form->size) == form->size)
            return make_header(&instance, form->size,
                               (struct container){form->form.layout, "", form->pointer, -1, -1});
    }
    struct type *header = NULL;
    for (size_t i = 0; !header && !is_declaration && i < COUNT_OF(forms); i++) {
        instance.form = &forms[i];
        if (is_instance_of(qualified_name, forms[i].templates))
            header = read_form(&instance, qualified_name);
    }
    return header;
}
