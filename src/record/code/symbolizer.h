/* The thread that gives locations their functions, files and lines while the program runs. */
#pragma once

#include "record/code/stacks.h"

struct symbolizer;

struct symbolizer *symbolizer_start(void);

/* Passes on the modules and locations that are new since the last call. From the draining thread.
 */
void symbolizer_feed(struct symbolizer *symbolizer, struct stacks *stacks);

/* Once all that ran has been fed. It closes its files when it has caught up, so a location that is
 * fed later may be slow to name. If the run was brief, what only samplers saw of glibc gets no
 * lines. */
void symbolizer_end_run(struct symbolizer *symbolizer);

/* Whether the first `count` locations have names, after waiting up to the given time. */
bool symbolizer_wait(struct symbolizer *symbolizer, size_t count, uint64_t nanoseconds);

/* Adds the modules and the first `count` locations to a profile that has none. Those that are not
 * named yet get their addresses as names. Generated code is named now, from its files as they
 * are. */
void symbolizer_fill(struct symbolizer *symbolizer, size_t count, struct profile *profile);

/* Does not wait for a look-up that is under way, as that may be a download. */
void symbolizer_stop(struct symbolizer *symbolizer);
