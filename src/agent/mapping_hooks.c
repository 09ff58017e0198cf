/* The hooks on mmap and its kin. glibc's own calls, for malloc, stacks and libraries, bypass them.
 */
#include "agent/allocator.h"
#include "agent/modules.h"
#include "agent/next.h"
#include "agent/report.h"

#include <stdarg.h>
#include <sys/auxv.h>

static size_t whole_pages(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    return (size + page - 1) & -page;
}

ALWAYS_INLINE bool is_for_allocator(void)
{
    return range_holds(allocator.library, RETURN_ADDRESS()) ||
           (self.in_allocator && allocator_holds_code(RETURN_ADDRESS()));
}

ALWAYS_INLINE void report_mapping(enum wire_kind kind, const void *address, size_t size)
{
    if (is_for_allocator())
        report_range(CALLER(), WIRE_MAP_FOR_ALLOCATOR, (uintptr_t)address, size);
    else
        report_call(CALLER(), kind, (uintptr_t)address, size);
}

EXPORT void *mmap(void *wish, size_t size, int protection, int flags, int file, off_t offset)
{
    agent_ensure_started();
    thread_forget_stack_in(wish);
    void *address = next.mmap(wish, size, protection, flags, file, offset);
    enum wire_kind anonymous = protection == PROT_NONE ? WIRE_MAP_RESERVED : WIRE_MAP_ANONYMOUS;
    if (address != MAP_FAILED)
        report_mapping(flags & MAP_ANONYMOUS ? anonymous : WIRE_MAP_FILE, address,
                       whole_pages(size));
    if (address != MAP_FAILED && (protection & PROT_EXEC) && !(flags & MAP_ANONYMOUS))
        modules_notice_code_file(CALLER(), file);
    return address;
}

EXPORT void *mmap64(void *wish, size_t size, int protection, int flags, int file, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    agent_ensure_started();
    /* It has to be reported first, so leave out what the kernel is going to refuse. */
    uintptr_t start = (uintptr_t)address;
    size_t pages = whole_pages(size);
    if (whole_pages(start) != start || (start | pages) >> 56)
        return next.munmap(address, size);
    report_range(CALLER(), WIRE_UNMAP, start, pages);
    thread_forget_stack_in(address);
    int result = next.munmap(address, size);
    if (result < 0) /* puts back what the last event took out */
        report_range(CALLER(), WIRE_REMAP_FAILED, start, pages);
    return result;
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    agent_ensure_started();
    va_list arguments;
    va_start(arguments, flags);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start above
    void *wish = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);

    size_t given_up = flags & MREMAP_DONTUNMAP ? 0 : whole_pages(old_size);
    report_range(CALLER(), WIRE_REMAP_BEGIN, (uintptr_t)old, given_up);
    void *address = next.mremap(old, old_size, size, flags, wish);
    if (address == MAP_FAILED)
        report_range(CALLER(), WIRE_REMAP_FAILED, (uintptr_t)old, given_up);
    else
        report_call(CALLER(), WIRE_REMAP_END, (uintptr_t)address, whole_pages(size));
    return address;
}

EXPORT int mprotect(void *address, size_t size, int protection)
{
    agent_ensure_started();
    thread_forget_stack_in(address);
    int result = next.mprotect(address, size, protection);
    if (result == 0 && !is_for_allocator())
        report_call(CALLER(), protection == PROT_NONE ? WIRE_FORBID : WIRE_PERMIT,
                    (uintptr_t)address, whole_pages(size));
    return result;
}

/* The break has no lock of its own, so callers order their moves, and one event each will do. */
ALWAYS_INLINE void report_break(const char *before, intptr_t change)
{
    if (change > 0)
        report_mapping(WIRE_MAP_ANONYMOUS, before, (size_t)change);
    else if (change < 0)
        report_range(CALLER(), WIRE_UNMAP, (uintptr_t)(before + change), -(size_t)change);
}

EXPORT void *sbrk(intptr_t change)
{
    agent_ensure_started();
    void *before = next.sbrk(change);
    if (before != (void *)-1)
        report_break(before, change);
    return before;
}

EXPORT int brk(void *address)
{
    agent_ensure_started();
    const char *before = next.sbrk(0);
    int result = next.brk(address);
    report_break(before, (const char *)next.sbrk(0) - before);
    return result;
}
