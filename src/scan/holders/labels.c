/* Labels: the names that edges add to the paths of holders. */
#include "scan/holders/parts.h"

#include <inttypes.h>
#include <stdio.h>

uint64_t label_step_hash(const struct profile_holder *label)
{
    return hash_parts(hash_parts(label->kind, map_pair(label->name, label->scope)), label->type);
}

uint32_t label_add(struct holder_search *search, struct profile_holder label)
{
    uint64_t hash = hash_parts(label_step_hash(&label), label.parent);
    uint64_t known = map_get(&search->labels_by_hash, hash);
    if (known || search->labels.count == MAX_LABELS)
        return known ? (uint32_t)known : label.parent;
    known = VEC_PUSH(search->labels, label);
    map_put(&search->labels_by_hash, hash, known);
    return (uint32_t)known;
}

static string_id keep(struct holder_search *search, const char *text)
{
    return text ? string_table_add(&search->strings, text) : 0;
}

uint32_t label_of_member(struct holder_search *search, uint32_t parent, const struct member *member)
{
    if (member->role == MEMBER_HIDDEN)
        return parent;
    uint64_t key = hash_parts((uintptr_t)member, parent);
    uint32_t label = (uint32_t)map_get(&search->labels_by_member, key);
    if (label)
        return label;
    label =
        label_add(search, (struct profile_holder){
                              .parent = parent,
                              .kind = member->role == MEMBER_FIELD ? HOLDER_FIELD : HOLDER_OBJECTS,
                              .name = keep(search, member->name),
                              .type = keep(search, member->type_name)});
    if (label)
        map_put(&search->labels_by_member, key, label);
    return label;
}

uint32_t label_of_offset(struct holder_search *search, uint32_t parent, uint64_t offset)
{
    uint64_t key = offset << LABEL_BITS | parent;
    uint32_t label = (uint32_t)map_get(&search->labels_by_offset, key);
    if (label || search->labels.count >= MAX_LABELS / 2) /* real names need the rest */
        return label ? label : parent;
    char name[32] = "";
    if (offset != NO_OFFSET)
        snprintf(name, sizeof name, "+0x%" PRIx64, offset);
    label = label_add(search, (struct profile_holder){.parent = parent,
                                                      .kind = HOLDER_OBJECTS,
                                                      .name = keep(search, name)});
    map_put(&search->labels_by_offset, key, label);
    return label;
}

static uint32_t add_root_label(struct holder_search *search, struct profile_holder holder)
{
    uint32_t label = label_add(search, holder);
    return label ? label : LABEL_OTHER_ROOTS;
}

uint32_t search_label_variable(struct holder_search *search, enum holder_kind kind,
                               const struct variable *variable)
{
    return add_root_label(search, (struct profile_holder){.kind = kind,
                                                          .name = keep(search, variable->name),
                                                          .scope = keep(search, variable->function),
                                                          .type = keep(search, variable->type_name),
                                                          .file = keep(search, variable->file),
                                                          .line = variable->line});
}

uint32_t search_label_area(struct holder_search *search, enum holder_kind kind, const char *name,
                           const char *function, const char *module)
{
    return add_root_label(search, (struct profile_holder){.kind = kind,
                                                          .name = keep(search, name),
                                                          .scope = keep(search, function),
                                                          .file = keep(search, module)});
}
