#include "query/interval/columns.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/metric_names.h"

#include <string.h>

enum column_kind column_kind_of(const char *name)
{
    const char *base = metric_base_name(name);
    if (metric_is_twin(name))
        return COLUMN_OWN_HIGHEST;
    if (strcmp(base, METRIC_PEAK) == 0 || metric_is_of_mappings(name))
        return COLUMN_HIGHEST;
    bool is_own = text_starts_with(name, INTERVAL_PREFIX);
    return is_own || strcmp(base, METRIC_LIVE) == 0 ? COLUMN_STATE : COLUMN_SUM;
}

const struct profile_column *leaked_column_for(const struct profile *profile, const char *name)
{
    const char *base = metric_base_name(name);
    if (strcmp(base, METRIC_LIVE) != 0)
        return NULL;
    char *wanted = xasprintf("%.*s" METRIC_LEAKED, (int)(base - name), name);
    const struct profile_column *leaked = profile_find_column(profile, wanted);
    free(wanted);
    return leaked;
}

int64_t column_total(const struct profile *profile, const struct profile_column *column)
{
    int64_t total = 0;
    for (size_t row = 0; column && row < profile->rows.count; row++)
        total += column->values[row];
    return total;
}
