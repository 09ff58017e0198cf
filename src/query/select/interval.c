#include "query/select/interval.h"

#include "base/text.h"

enum metric_taken column_taken(const char *name)
{
    return column_is_per_process(name)               ? TAKEN_AT_HIGHEST
           : text_starts_with(name, INTERVAL_PREFIX) ? TAKEN_AT_END
                                                     : column_metric(name)->taken;
}

const struct profile_column *leaked_column_for(const struct profile *profile, const char *name)
{
    return column_metric(name)->id == METRIC_ID_LIVE
               ? profile_find_sibling(profile, name, METRIC_LEAKED)
               : NULL;
}

int64_t column_total(const struct profile *profile, const struct profile_column *column)
{
    int64_t total = 0;
    for (size_t row = 0; column && row < profile->rows.count; row++)
        total += column->values[row];
    return total;
}
