/* "rss" is no stored column, as it has no stacks. It is made from a profile's processes and points
 * for the commands that ask for it, so profiles of every release have it. */
#pragma once

#include "profile/profile.h"

/* Adds the columns, with a row for each process under a label of its name. Adds nothing if RSS is
 * not known. `with_history` adds the whole tree's RSS over time, by its parts, under the first
 * process. */
void profile_add_rss(struct profile *profile, bool with_history);
