/* Descends from a type to the member that one of an object's words belongs to. */
#include "scan/holders/parts.h"

#include "base/memory.h"

enum {
    MAX_STEPS = 4 * MAX_TYPE_DEPTH, /* unions in unions would otherwise take exponential time */
    MAX_REMEMBERED_OFFSET = 1 << 16,
};

/* Those that the type alone decides. */
struct slots {
    VEC(struct slot) known;
    struct map by_place; /* a type's id and an offset → 1 + the index */
};

struct descent {
    struct holder_search *search;
    struct object object;
    uint64_t offset; /* of the word in the object */
    int steps;
    bool has_read; /* the result depends on this object's contents */
};

struct slots *slots_new(void)
{
    return xcalloc(1, sizeof(struct slots));
}

void slots_free(struct slots *slots)
{
    if (!slots)
        return;
    VEC_FREE(slots->known);
    map_free(&slots->by_place);
    free(slots);
}

static struct slot descend(struct descent *descent, struct type *type, uint64_t inner,
                           struct slot slot);

static struct slot ending(struct slot slot, enum slot_kind kind)
{
    return (struct slot){.kind = kind, .label = slot.label};
}

static bool covers(const struct member *member, uint64_t inner)
{
    return inner >= member->offset &&
           (inner - member->offset < member->type->size || member->type->is_open);
}

static struct slot enter(struct descent *descent, const struct member *member, uint64_t inner,
                         struct slot slot)
{
    if (!covers(member, inner))
        return ending(slot, SLOT_STALE);
    if (member->role != MEMBER_HIDDEN) {
        slot.ownership = OWNERSHIP_UNKNOWN;
        slot.label = label_of_member(descent->search, slot.label, member);
    }
    return descend(descent, member->type, inner - member->offset, slot);
}

static bool read_tag(struct descent *descent, const struct type *type, uint64_t inner,
                     uint64_t *tag)
{
    descent->has_read = true;
    return object_read(descent->search, descent->object,
                       descent->offset - inner + (uint64_t)type->tag.offset, type->tag.size, tag);
}

static struct slot enter_record(struct descent *descent, const struct type *type, uint64_t inner,
                                struct slot slot)
{
    size_t low = 0;
    for (size_t high = type->members.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (type->members.items[middle].offset <= inner)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || !covers(&type->members.items[low - 1], inner))
        return ending(slot, type->is_partial || inner >= type->size ? SLOT_WORD : SLOT_STALE);
    if (type->container && (uint64_t)type->container->pointer == inner)
        slot.header = type;
    return enter(descent, &type->members.items[low - 1], inner, slot);
}

/* Nothing tells which member is in use, but the word does point to a block. */
static struct slot enter_union(struct descent *descent, const struct type *type, uint64_t inner,
                               struct slot slot)
{
    struct slot best = ending(slot, SLOT_STALE);
    VEC_EACH (member, type->members) {
        struct slot found = enter(descent, member, inner, slot);
        if (found.kind == SLOT_POINTER && best.kind == SLOT_POINTER)
            return ending(slot, SLOT_POINTER);
        if (found.kind > best.kind)
            best = found.kind == SLOT_POINTER ? found : ending(slot, found.kind);
    }
    return best;
}

static struct slot enter_variant(struct descent *descent, const struct type *type, uint64_t inner,
                                 struct slot slot)
{
    /* Rust keeps a tag in the values that a pointer cannot have. This word has none of those. */
    bool has_tag = type->tag.size && (uint64_t)type->tag.offset != inner;
    uint64_t tag = 0,
             mask = type->tag.size < 8 ? ((uint64_t)1 << 8 * type->tag.size) - 1 : UINT64_MAX;
    if (has_tag && !read_tag(descent, type, inner, &tag))
        return enter_union(descent, type, inner, slot);
    const struct member *chosen = NULL;
    VEC_EACH (member, type->members)
        if (member->is_default ? !chosen : has_tag && (member->tag & mask) == tag)
            chosen = member;
    return chosen ? enter(descent, chosen, inner, slot) : ending(slot, SLOT_STALE);
}

static struct slot enter_array(struct descent *descent, const struct type *type, uint64_t inner,
                               struct slot slot)
{
    uint64_t size = type->element->size, length;
    if (!size)
        return ending(slot, SLOT_WORD);
    if (type->tag.size && read_tag(descent, type, inner, &length) &&
        inner / size >= length + type->extra_elements)
        return ending(slot, SLOT_STALE);
    return descend(descent, type->element, inner % size, slot);
}

static struct slot descend(struct descent *descent, struct type *type, uint64_t inner,
                           struct slot slot)
{
    if (descent->steps++ > MAX_STEPS)
        return ending(slot, SLOT_WORD);
    if (type->ownership)
        slot.ownership = type->ownership;
    switch (type->kind) {
    case TYPE_POINTER:
        slot.kind = SLOT_POINTER;
        slot.pointer = type;
        return inner ? ending(slot, SLOT_STALE) : slot;
    case TYPE_ARRAY:
        return enter_array(descent, type, inner, slot);
    case TYPE_RECORD:
        return enter_record(descent, type, inner, slot);
    case TYPE_UNION:
        return enter_union(descent, type, inner, slot);
    case TYPE_VARIANTS:
        return enter_variant(descent, type, inner, slot);
    default:
        return ending(slot, type->kind == TYPE_OPAQUE ? SLOT_WORD : SLOT_STALE);
    }
}

struct slot slot_find(struct holder_search *search, struct type *type, struct object object,
                      uint64_t offset, uint32_t label)
{
    uint64_t inner = offset;
    if (type->kind == TYPE_ARRAY && type->element->size && !type->tag.size) {
        type = type->element;
        inner %= type->size;
    }
    struct slots *slots = search->slots;
    bool may_be_known = !label && inner < MAX_REMEMBERED_OFFSET;
    uint64_t key = map_pair(type->id, (uint32_t)inner);
    uint64_t known = may_be_known ? map_get(&slots->by_place, key) : 0;
    if (known)
        return slots->known.items[known - 1];
    struct descent descent = {.search = search, .object = object, .offset = offset};
    struct slot slot = descend(&descent, type, inner, (struct slot){.label = label});
    if (may_be_known && !descent.has_read)
        map_put(&slots->by_place, key, VEC_PUSH(slots->known, slot) + 1);
    return slot;
}
