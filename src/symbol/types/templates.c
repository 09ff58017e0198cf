#include "symbol/types/templates.h"

#include "base/text.h"
#include "symbol/dwarf/dwarf_entry.h"

#include <dwarf.h>

enum { MAX_SEARCHED = 256, MAX_PLAIN_NAME = 128 };

static bool is_listed(const char *name, size_t length, const char *list)
{
    for (size_t item; *list; list += item + (list[item] == '|')) {
        item = strcspn(list, "|");
        if (item == length && memcmp(list, name, length) == 0)
            return true;
    }
    return false;
}

/* Whether the '>' that closes the first '<' ends the name. A nested class's does not. */
static bool ends_with_its_arguments(const char *arguments)
{
    int depth = 0;
    for (const char *at = arguments; *at; at++) {
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (!depth)
            return !at[1];
    }
    return true;
}

bool is_instance_of(const char *name, const char *templates)
{
    char plain[MAX_PLAIN_NAME];
    size_t length = 0;
    while (*name && *name != '<' && length < sizeof plain) {
        if (text_starts_with(name, "__cxx11::") || text_starts_with(name, "__1::") ||
            text_starts_with(name, "__ndk1::"))
            name = strchr(name, ':') + 2;
        else
            plain[length++] = *name++;
    }
    return is_listed(plain, length, templates) && ends_with_its_arguments(name);
}

static bool find_parameter(Dwarf_Die *parent, size_t *index, Dwarf_Die *parameter, bool is_pack)
{
    DIE_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_template_type_parameter && !(*index)--) {
            *parameter = child;
            return true;
        }
        if (tag == DW_TAG_GNU_template_parameter_pack && !is_pack &&
            find_parameter(&child, index, parameter, true))
            return true;
    }
    return false;
}

bool template_parameter(Dwarf_Die *instance, size_t index, Dwarf_Die *parameter)
{
    return find_parameter(instance, &index, parameter, false);
}

struct type *template_argument(struct type_reader *reader, Dwarf_Die *instance, size_t index)
{
    Dwarf_Die parameter;
    return template_parameter(instance, index, &parameter) ? type_read_of(reader, parameter) : NULL;
}

static bool is_compound(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_variant_part || tag == DW_TAG_variant;
}

/* Breadth first, so that a member of the library's wins over one of an argument's. */
struct inner_member inner_member_find(struct type_reader *reader, Dwarf_Die record,
                                      const char *names)
{
    struct inner_member parts[MAX_SEARCHED] = {{0, record, reader}};
    for (size_t next = 0, count = 1; names && next < count; next++) {
        DIE_EACH_CHILD (child, &parts[next].die) {
            struct inner_member inner = {parts[next].offset, child, parts[next].reader};
            int tag = dwarf_tag(&child);
            uint64_t offset;
            if (die_is_member(&child) && die_member_offset(&child, &offset)) {
                const char *name = dwarf_diename(&child);
                inner.offset += (int64_t)(uint32_t)offset;
                if (name && is_listed(name, strlen(name), names))
                    return inner;
                if (!die_enter_type(&inner.die) || !is_compound(&inner.die) ||
                    !die_enter_definition(&inner.reader, &inner.die))
                    continue;
            } else if (tag != DW_TAG_variant_part && tag != DW_TAG_variant) {
                continue;
            }
            if (count < MAX_SEARCHED)
                parts[count++] = inner;
        }
    }
    return (struct inner_member){.offset = -1};
}
