/* Reads the values of --max and --max-growth. Every failure here is a usage error. */
#pragma once

#include "query/check.h"

/* "64MiB", "2M", "500ms" or "10GiB*s", as the unit demands; or with `of_growth` also "5%". */
bool budget_parse(struct budget *budget, const char *limit, enum profile_unit unit, bool of_growth,
                  struct error *error);
