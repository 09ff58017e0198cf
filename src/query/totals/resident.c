#include "query/totals/processes.h"

enum { TINY_RATIO = 10 };

struct resident resident_of(const struct profile_breakdown *breakdown)
{
    struct resident resident = {.bytes = {(int64_t)breakdown->heap, (int64_t)breakdown->allocator,
                                          (int64_t)breakdown->mappings, (int64_t)breakdown->files,
                                          (int64_t)breakdown->stacks, (int64_t)breakdown->cairn,
                                          (int64_t)breakdown->shared, (int64_t)breakdown->inherited,
                                          (int64_t)breakdown->unseen, (int64_t)breakdown->rss}};
    for (enum resident_part part = 0; part < RESIDENT_UNEXPLAINED; part++)
        resident.bytes[RESIDENT_UNEXPLAINED] -= resident.bytes[part];
    for (enum resident_part part = 0; part < RESIDENT_PARTS; part++) {
        size_t place = part;
        for (; place && resident.bytes[resident.by_size[place - 1]] < resident.bytes[part]; place--)
            resident.by_size[place] = resident.by_size[place - 1];
        resident.by_size[place] = part;
    }
    return resident;
}

static bool has_name_of(const struct process_row *row, const struct process_row *const *chosen,
                        size_t count)
{
    while (count--)
        if (chosen[count]->process->name == row->process->name)
            return true;
    return false;
}

size_t resident_choose(const struct process_list *list,
                       const struct process_row *chosen[RESIDENT_MAX_SHOWN])
{
    size_t count = 0;
    for (; count < RESIDENT_MAX_SHOWN; count++) {
        uint64_t most = count ? chosen[0]->process->breakdown.rss / TINY_RATIO : 0;
        chosen[count] = NULL;
        VEC_EACH (row, list->rows) {
            if (row->has_breakdown && row->process->breakdown.rss > most &&
                !has_name_of(row, chosen, count)) {
                most = row->process->breakdown.rss;
                chosen[count] = row;
            }
        }
        if (!chosen[count])
            break;
    }
    return count;
}
