/* What people are shown in place of a name that would tell them little. Aliases are worked out
 * from the rest of a profile, and files do not store them.
 *
 * - A process that has namesakes gets words of its command line, as in "cc1 lvm.c". One that wrote
 *   a title over its arguments gets that.
 * - A program that was run through a link gets the link's name: Debian's redis-server is a link to
 *   redis-check-rdb.
 * - So does its code without symbols, as in "redis-server+0x1a2b". */
#pragma once

#include "profile/profile.h"

/* Fills in every `alias` of a valid profile. */
void profile_find_aliases(struct profile *profile);

/* The part of that for processes. */
void profile_label_processes(struct profile *profile);

/* Swaps each function's name with its alias, for output that people read. JSON and exports keep the
 * names, on which scripts rely. */
void profile_use_function_aliases(struct profile *profile);

/* Its alias, or else its name. */
static inline const char *process_label(const struct profile *profile,
                                        const struct profile_process *process)
{
    return profile_text(profile,
                        process->alias && process->count == 1 ? process->alias : process->name);
}
