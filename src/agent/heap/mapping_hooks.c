/* The hooks on mmap and its kin. glibc's own calls, for malloc, stacks and libraries, bypass them.
 */
#include "agent/heap/mapping_hooks.h"

#include "agent/core/give_way.h"
#include "agent/core/modules.h"
#include "agent/core/report.h"
#include "agent/heap/libraries.h"
#include "agent/heap/rewritten_slots.h"
#include "agent/loader/next.h"

#include <stdarg.h>
#include <sys/auxv.h>

static size_t whole_pages(size_t size)
{
    size_t page = getauxval(AT_PAGESZ);
    return (size + page - 1) & -page;
}

ALWAYS_INLINE bool is_for_allocator(void)
{
    return libraries_hold_dedicated_code(RETURN_ADDRESS()) ||
           (self.in_allocator && libraries_hold_module(RETURN_ADDRESS()));
}

ALWAYS_INLINE void report_mapping(enum wire_kind kind, const void *address, size_t size)
{
    rewritten_slots_check();
    if (is_for_allocator())
        report_range(CALLER(), WIRE_MAP_FOR_ALLOCATOR, (uintptr_t)address, size);
    else
        report_call(CALLER(), kind, (uintptr_t)address, size);
}

/* A library that replaces or patches libc's mmap, as tcmalloc and UCX do, ends in a call of
 * syscall. The hook further out reports that one. */
static _Thread_local volatile bool is_in_real_call;

#define CALL_REAL(...)                            \
    __extension__({                               \
        is_in_real_call = true;                   \
        __auto_type returned = real(__VA_ARGS__); \
        is_in_real_call = false;                  \
        returned;                                 \
    })

/* Each of these four makes its call through `real`. */

ALWAYS_INLINE void *map(__typeof__(mmap) *real, void *hint, size_t size, int protection, int flags,
                        int file, off_t offset)
{
    thread_forget_stack_in(hint);
    void *address = CALL_REAL(hint, size, protection, flags, file, offset);
    GIVE_WAY_IF(address == MAP_FAILED, size,
                address = CALL_REAL(hint, size, protection, flags, file, offset));
    enum wire_kind anonymous = protection == PROT_NONE ? WIRE_MAP_RESERVED : WIRE_MAP_ANONYMOUS;
    if (address != MAP_FAILED)
        report_mapping(flags & MAP_ANONYMOUS ? anonymous : WIRE_MAP_FILE, address,
                       whole_pages(size));
    if (address != MAP_FAILED && (protection & PROT_EXEC) && !(flags & MAP_ANONYMOUS))
        modules_notice_code_file(CALLER(), file);
    return address;
}

ALWAYS_INLINE int unmap(__typeof__(munmap) *real, void *address, size_t size)
{
    /* It has to be reported first, so leave out what the kernel is going to refuse. */
    uintptr_t start = (uintptr_t)address;
    size_t pages = whole_pages(size);
    if (whole_pages(start) != start || (start | pages) >> 56)
        return CALL_REAL(address, size);
    report_range(CALLER(), WIRE_UNMAP, start, pages);
    thread_forget_stack_in(address);
    int result = CALL_REAL(address, size);
    if (result < 0) /* puts back what the last event took out */
        report_range(CALLER(), WIRE_REMAP_FAILED, start, pages);
    return result;
}

ALWAYS_INLINE void *remap(void *(*real)(void *, size_t, size_t, int, void *), void *old,
                          size_t old_size, size_t size, int flags, void *hint)
{
    size_t given_up = flags & MREMAP_DONTUNMAP ? 0 : whole_pages(old_size);
    report_range(CALLER(), WIRE_REMAP_BEGIN, (uintptr_t)old, given_up);
    void *address = CALL_REAL(old, old_size, size, flags, hint);
    GIVE_WAY_IF(address == MAP_FAILED && size > old_size, size - old_size,
                address = CALL_REAL(old, old_size, size, flags, hint));
    if (address == MAP_FAILED)
        report_range(CALLER(), WIRE_REMAP_FAILED, (uintptr_t)old, given_up);
    else
        report_call(CALLER(), WIRE_REMAP_END, (uintptr_t)address, whole_pages(size));
    return address;
}

ALWAYS_INLINE int protect(__typeof__(mprotect) *real, void *address, size_t size, int protection)
{
    thread_forget_stack_in(address);
    rewritten_slots_check();
    int result = CALL_REAL(address, size, protection);
    if (result == 0 && (protection & PROT_WRITE))
        rewritten_slots_watch((struct range){(uintptr_t)address, whole_pages(size)});
    if (result == 0 && !is_for_allocator())
        report_call(CALLER(), protection == PROT_NONE ? WIRE_FORBID : WIRE_PERMIT,
                    (uintptr_t)address, whole_pages(size));
    return result;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset)
{
    agent_ensure_started();
    return map(next.mmap, hint, size, protection, flags, file, offset);
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int file, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    agent_ensure_started();
    return unmap(next.munmap, address, size);
}

static void *next_mremap(void *old, size_t old_size, size_t size, int flags, void *hint)
{
    return next.mremap(old, old_size, size, flags, hint);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    agent_ensure_started();
    va_list arguments;
    va_start(arguments, flags);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start above
    void *hint = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    return remap(next_mremap, old, old_size, size, flags, hint);
}

EXPORT int mprotect(void *address, size_t size, int protection)
{
    agent_ensure_started();
    return protect(next.mprotect, address, size, protection);
}

static void *syscall_mmap(void *hint, size_t size, int protection, int flags, int file,
                          off_t offset)
{
    return (void *)libc.syscall(SYS_mmap, hint, size, (long)protection, (long)flags, (long)file,
                                offset);
}

static int syscall_munmap(void *address, size_t size)
{
    return (int)libc.syscall(SYS_munmap, address, size);
}

static void *syscall_mremap(void *old, size_t old_size, size_t size, int flags, void *hint)
{
    return (void *)libc.syscall(SYS_mremap, old, old_size, size, (long)flags, hint);
}

static int syscall_mprotect(void *address, size_t size, int protection)
{
    return (int)libc.syscall(SYS_mprotect, address, size, (long)protection);
}

long mapping_by_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (is_in_real_call)
        return libc.syscall(number, a, b, c, d, e, f);
    if (number == SYS_mmap)
        return (long)map(syscall_mmap, (void *)a, (size_t)b, (int)c, (int)d, (int)e, f);
    if (number == SYS_munmap)
        return unmap(syscall_munmap, (void *)a, (size_t)b);
    if (number == SYS_mremap)
        return (long)remap(syscall_mremap, (void *)a, (size_t)b, (size_t)c, (int)d, (void *)e);
    return protect(syscall_mprotect, (void *)a, (size_t)b, (int)c);
}

#define REAL ((void *)thunk_of(thunk_bits)->real)

static uintptr_t other_mmap_hook(THUNK_PARAMETERS)
{
    return (uintptr_t)map(REAL, (void *)a, b, (int)c, (int)d, (int)e, (off_t)f);
}

static uintptr_t other_munmap_hook(THUNK_PARAMETERS)
{
    (void)c, (void)d, (void)e, (void)f;
    return (uintptr_t)unmap(REAL, (void *)a, b);
}

static uintptr_t other_mremap_hook(THUNK_PARAMETERS)
{
    (void)f;
    return (uintptr_t)remap(REAL, (void *)a, b, c, (int)d, (void *)e);
}

static uintptr_t other_mprotect_hook(THUNK_PARAMETERS)
{
    (void)d, (void)e, (void)f;
    return (uintptr_t)protect(REAL, (void *)a, b, (int)c);
}

thunk_hook *const mapping_hooks[] = {other_mmap_hook, other_munmap_hook, other_mremap_hook,
                                     other_mprotect_hook};
static const struct entry_point rows[] = {
    {"mmap", 0}, {"mmap64", 0}, {"munmap", 1}, {"mremap", 2}, {"mprotect", 3}};
const struct entry_points mapping_entry_points = {rows, COUNT_OF(rows)};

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
    GIVE_WAY_IF(before == (void *)-1, (size_t)change, before = next.sbrk(change));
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
