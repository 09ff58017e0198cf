#include "symbol/variables/field_path.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>

enum { MAX_NUMBERED_ELEMENTS = 16 }; /* the locks of a longer array share a name */

static const struct member *find_member(const struct type *record, uint64_t offset)
{
    VEC_EACH (member, record->members)
        if (offset - member->offset < member->type->size)
            return member;
    return NULL;
}

/* It ends at the lock's own type, which is a union in C and has hidden members elsewhere. */
char *field_path_of_lock(const struct type *type, uint64_t offset)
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
