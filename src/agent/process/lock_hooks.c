#include "agent/process/lock_hooks.h"

#include "agent/common/own_memory.h"
#include "agent/common/side_stack.h"
#include "agent/core/connection.h"
#include "agent/core/thread.h"
#include "agent/heap/sampled_heap.h"
#include "agent/loader/loaded.h"
#include "agent/loader/next.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/resource.h>

struct span {
    uintptr_t start, end;
};

/* The lowest of the agent's mappings that ends after `from`. */
struct search {
    uintptr_t from;
    struct span found;
};

static void consider(struct search *search, uintptr_t start, size_t size)
{
    uintptr_t page = getauxval(AT_PAGESZ);
    struct span span = {start & -page, (start + size + page - 1) & -page};
    if (start && span.end > search->from && span.start < search->found.start)
        search->found = span;
}

/* Both ends are UINTPTR_MAX if there is none. */
static struct span next_own_mapping(uintptr_t from)
{
    struct search search = {from, {UINTPTR_MAX, UINTPTR_MAX}};
    struct range library = loaded_extent(agent_module);
    consider(&search, library.start, library.size);
    consider(&search, (uintptr_t)process.image, sizeof *process.image);
    consider(&search, (uintptr_t)sampled_heap.blocks, sizeof *sampled_heap.blocks);
    consider(&search, (uintptr_t)connection.control, WIRE_CONTROL_BYTES);
    uint64_t region;
    for (uint32_t i = 0; (region = own_memory_region(i)); i++)
        consider(&search, wire_region_start(region), wire_region_size(region));
    for (size_t i = 0; connection.views && i < WIRE_MAX_GROUPS; i++)
        consider(&search, (uintptr_t)connection.views->groups[i], WIRE_GROUP_BYTES);
    for (size_t i = 0; i < MAX_BUFFERS; i++)
        consider(&search, (uintptr_t)buffers.mapped[i], WIRE_BUFFER_BYTES);
    return search.found;
}

/* A pass over the program's mappings. */
struct pass {
    bool locks;
    int lock_flags;
    size_t bytes;
};

/* Neighbouring mappings merge, so a part of one may be the agent's. */
static void visit(struct pass *pass, struct span mapping)
{
    while (mapping.start < mapping.end) {
        struct span own = next_own_mapping(mapping.start);
        size_t size = own.start > mapping.start ? MIN(own.start, mapping.end) - mapping.start : 0;
        pass->bytes += size;
        if (size && pass->locks) /* as with mlockall, pages that cannot be filled are no failure */
            SYSTEM_CALL(SYS_mlock2, mapping.start, size, pass->lock_flags);
        mapping.start = own.end;
    }
}

/* Each line begins with "START-END ", in hexadecimal. False if they cannot be read. */
static bool visit_mappings(struct pass *pass)
{
    long file = SYSTEM_CALL(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), size;
    if (file < 0)
        return false;
    char text[4096] = {0};
    uintptr_t ends[2] = {0};
    size_t field = 0;
    while ((size = SYSTEM_CALL(SYS_read, file, text, sizeof text)) > 0) {
        for (const char *at = text; at < text + size; at++) {
            if (*at == '\n') {
                if (ends[0] <= INTPTR_MAX) /* not the kernel's page for system calls */
                    visit(pass, (struct span){ends[0], ends[1]});
                ends[0] = ends[1] = field = 0;
            } else if (*at == '-' || *at == ' ') {
                field++;
            } else if (field < 2) {
                ends[field] =
                    ends[field] * 16 + (uintptr_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
            }
        }
    }
    SYSTEM_CALL(SYS_close, file);
    return size == 0;
}

/* The kernel refuses MCL_CURRENT if the whole address space is above the limit, agent and all. */
static bool lock_one_by_one(int flags)
{
    struct rlimit limit = {0};
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    struct pass counting = {0}, locking = {true, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0, 0};
    return SYSTEM_CALL(SYS_mlock2, 0, 0, 0) == 0 && visit_mappings(&counting) &&
           counting.bytes <= limit.rlim_cur && visit_mappings(&locking) &&
           (!(flags & MCL_FUTURE) || SYSTEM_CALL(SYS_mlockall, flags & ~MCL_CURRENT) == 0);
}

struct locking {
    int flags;
    bool has_succeeded;
};

static void lock_aside(void *argument)
{
    struct locking *locking = argument;
    own_memory_gets_locked = true;
    views_drop_spares(connection.views);
    long result = SYSTEM_CALL(SYS_mlockall, locking->flags);
    locking->has_succeeded = result == 0 || (result == -ENOMEM && lock_one_by_one(locking->flags));
    for (struct span own = {0};
         result == 0 && (own = next_own_mapping(own.end)).end != UINTPTR_MAX;)
        own_memory_unlock(own.start, own.end - own.start);
}

int mlockall_hook(int flags)
{
    struct locking locking = {.flags = flags};
    if (!process.is_sandboxed)
        side_stack_run(lock_aside, &locking);
    return locking.has_succeeded ? 0 : libc.mlockall(flags); /* which sets errno */
}
