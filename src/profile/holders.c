#include "profile/holders.h"

#include "profile/profile.h"

void holder_forest_free(struct holder_forest *forest)
{
    string_table_free(&forest->strings);
    VEC_FREE(forest->holders);
    VEC_FREE(forest->holdings);
}

static string_id copy_text(string_id text, const struct string_table *from, struct string_table *to)
{
    return string_table_add(to, string_table_get(from, text));
}

struct profile_holder holder_copy(const struct profile_holder *holder,
                                  const struct string_table *from, struct string_table *to)
{
    struct profile_holder copy = *holder;
    copy.name = copy_text(holder->name, from, to);
    copy.scope = copy_text(holder->scope, from, to);
    copy.type = copy_text(holder->type, from, to);
    copy.file = copy_text(holder->file, from, to);
    copy.element_type = copy_text(holder->element_type, from, to);
    return copy;
}

void profile_add_scan(struct profile *profile, const struct holder_forest *forest, uint32_t process)
{
    struct profile_scan scan = forest->scan;
    scan.process = process;
    scan.mark = copy_text(scan.mark, &forest->strings, &profile->strings);
    uint32_t index = (uint32_t)VEC_PUSH(profile->scans, scan);
    uint32_t first = (uint32_t)profile->holders.count;
    VEC_EACH (holder, forest->holders) {
        struct profile_holder copy = holder_copy(holder, &forest->strings, &profile->strings);
        copy.scan = index;
        copy.parent = holder->parent == PROFILE_NONE ? PROFILE_NONE : first + holder->parent;
        VEC_PUSH(profile->holders, copy);
    }
    VEC_EACH (holding, forest->holdings) {
        struct profile_holding copy = *holding;
        copy.holder += first;
        copy.type = copy_text(holding->type, &forest->strings, &profile->strings);
        VEC_PUSH(profile->holdings, copy);
    }
}
