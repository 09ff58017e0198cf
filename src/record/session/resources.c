#include "record/session/resources.h"

#include "base/bulk_memory.h"
#include "base/memory.h"
#include "os/limits.h"
#include "os/thread.h"
#include "record/drain/drain.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

enum { WORKING_BYTES = 3 << 20 }; /* for the first rings and tables */

static bool is_memory_limited;

void resources_prepare(void)
{
    limits_raise();
    bulk_memory_map();
    uint64_t memory = limits_memory();
    threads_fit_stacks(memory);
    is_memory_limited = memory != UINT64_MAX;
    if (is_memory_limited)
        mallopt(M_ARENA_MAX, 1); /* each further one would take 64 MiB of address space */
}

static bool check_descriptors(struct error *error)
{
    uint64_t limit = limits_descriptors(), unused = 0;
    for (uint64_t number = 0; number < limit && unused < DRAIN_SPARE_DESCRIPTORS; number++)
        unused += fcntl((int)number, F_GETFD) < 0;
    return unused == DRAIN_SPARE_DESCRIPTORS ||
           FAIL(error,
                "the recorder cannot open enough files: `ulimit -n` is %" PRIu64
                "; raise it to %" PRIu64 " or more",
                limit, limit + DRAIN_SPARE_DESCRIPTORS - unused);
}

bool resources_reserve(size_t needed, size_t wanted, size_t *threads, struct error *error)
{
    if (is_memory_limited)
        headroom_watch(limits_memory_left);
    if (!check_descriptors(error))
        return false;
    if (!headroom_can_spare(WORKING_BYTES + wanted * threads_stack_bytes()))
        return FAIL(
            error,
            "the recorder cannot get enough memory to start; raise `ulimit -v` and `ulimit -d`");
    *threads = threads_reserve(wanted);
    if (*threads < wanted) /* the program may need the rest */
        *threads = threads_reserve(*threads < needed ? 0 : needed);
    return *threads >= needed || FAIL(error,
                                      "the recorder cannot start its %zu threads; raise `ulimit "
                                      "-u`, or the container's limit on processes",
                                      needed);
}
