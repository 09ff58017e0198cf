/* Whether a line keeps growing is judged on the timeline of the whole recording, which an interval
 * lacks. So it keeps the verdict. */
#pragma once

#include "query/finding_rules.h"

/* Adds the columns of growth to a profile that has the snapshot's rows. */
void growth_keep(struct profile *draft, const struct profile *snapshot);

void find_kept_growth(struct survey *survey);
