/* A program's types, reduced to what tells who holds a block: where the pointers are, what they
 * point to, and whether they own it. One thread at a time may use a store and its types. */
#pragma once

#include "base/string_table.h"

#include <stdbool.h>

enum { POINTER_SIZE = 8 };

/* Types that nest more deeply than this are taken for damage. */
enum { MAX_TYPE_DEPTH = 200 };

enum type_kind {
    TYPE_SCALAR, /* never an address */
    TYPE_OPAQUE, /* may hide addresses: bytes, a word-sized integer, or a type that is not known */
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_RECORD,
    TYPE_UNION,
    TYPE_VARIANTS, /* a union with a tag that tells which member is in use */
};

enum ownership {
    OWNERSHIP_UNKNOWN, /* a raw pointer */
    OWNERSHIP_SOLE,
    OWNERSHIP_SHARED,
    OWNERSHIP_NONE, /* an iterator, a view, a weak pointer or a Rust reference */
};

enum member_role {
    MEMBER_HIDDEN, /* a base class, or a part of a library's type */
    MEMBER_FIELD,
    MEMBER_ELEMENT, /* the key or the value of a map */
};

struct member {
    uint64_t offset;
    struct type *type;
    enum member_role role;
    const char *name, *type_name; /* as declared; NULL if it is hidden */
    uint64_t tag;                 /* of a variant */
    bool is_default;              /* the variant for every other tag */
};

/* An unsigned number within an object. */
struct number_field {
    int64_t offset;
    uint8_t size; /* 0: there is none */
};

/* How a container's header tells its length, and which of its storage is in use. */
enum container_layout {
    LAYOUT_TEXT,
    LAYOUT_FLAGGED_TEXT, /* its pointer is one only if the lowest bit of the header is set */
    LAYOUT_NODES,        /* `length` is a count, if it has one */
    LAYOUT_END_POINTER,  /* `length` points past the last element */
    LAYOUT_COUNTED,
    LAYOUT_RING,        /* `extra` is the index of the first element */
    LAYOUT_SWISS_TABLE, /* `extra` is the mask of a bucket's number */
    LAYOUT_GNU_DEQUE,   /* `extra` is the first of two iterators */
    LAYOUT_LLVM_DEQUE,  /* `extra` is the index of the first element */
};

struct container {
    enum container_layout layout;
    const char *element_name;
    int64_t pointer, length, extra; /* offsets in the header; -1 where it has none */
};

struct type {
    enum type_kind kind;
    uint32_t id;      /* counts from 1 in its store */
    const char *name; /* short. Equal names have one address, whichever unit or file they are in */
    uint64_t size, alignment;
    bool has_pointers;
    bool is_open;        /* it may reach past `size`, as an array of unknown length does */
    bool is_partial;     /* it has members whose places are not known */
    bool is_polymorphic; /* it starts with a pointer to a vtable */
    bool is_storage;     /* a container's buffer or node, which has the container's name */
    bool is_wide;        /* a Rust pointer that its vtable follows */
    bool is_counted;     /* a Rust pointer to two reference counts and then the value */
    /* Of a pointer, or of the pointers in a record's hidden members. */
    enum ownership ownership;
    VEC(struct member) members; /* of a record by offset, without those too small for a pointer */
    /* Which variant is in use; or how many elements are, less `extra_elements`. */
    struct number_field tag;
    uint8_t extra_elements;
    struct container *container; /* for a container's header */

    struct type *element; /* of an array. For a pointer, see type_target */
    struct pending_type *pending;
    struct type *array;
};

/* A target that is read when it is first needed, since types point to each other without end. */
struct pending_type {
    struct type *(*read)(struct pending_type *pending);
};

struct type_store {
    struct string_table names;
    VEC(struct type *) types;
    VEC(struct type_reader *) readers; /* one file may define what another only declares */
    int depth;
};

void type_store_free(struct type_store *store);

/* The store's own copy. */
const char *type_store_name(struct type_store *store, const char *name);

struct type *type_new(struct type_store *store, enum type_kind kind, const char *name,
                      uint64_t size);

/* Keeps the members in order, and the record's summary of them true. */
void type_add_member(struct type *record, struct member member);

/* With a count of 0, it is open. */
struct type *type_new_array(struct type_store *store, const char *name, struct type *element,
                            uint64_t count);

/* Of any length. */
struct type *type_array_of(struct type_store *store, struct type *element);

/* What a pointer points to, or NULL for void. */
struct type *type_target(struct type *pointer);
