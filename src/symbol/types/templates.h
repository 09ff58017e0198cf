/* Looks into the instances of a library's templates. */
#pragma once

#include "symbol/types/type_reader.h"

/* Whether a qualified name is that of an instance of one of `templates`, which '|' separates, or
 * else equal to one. The inline namespaces of libstdc++ and libc++ do not count. */
bool is_instance_of(const char *name, const char *templates);

/* The entry of a template's type parameter, whose type is the argument. */
bool template_parameter(Dwarf_Die *instance, size_t index, Dwarf_Die *parameter);

/* NULL if there is none. */
struct type *template_argument(struct type_reader *reader, Dwarf_Die *instance, size_t index);

struct inner_member {
    int64_t offset; /* from the start of the outermost record; -1 if there is none */
    Dwarf_Die die;
    struct type_reader *reader;
};

/* Searches a record, and then its members, bases and variants, for one of `names`, which '|'
 * separates. Libraries move their members between such parts, but seldom rename them. */
struct inner_member inner_member_find(struct type_reader *reader, Dwarf_Die record,
                                      const char *names);
