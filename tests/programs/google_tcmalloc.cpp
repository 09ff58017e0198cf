// Google's TCMalloc has forms of operator new that return a size, or take a hint of how hot the
// block is. With -DALLOCATOR this is an allocator with its symbols and aliases. With -DCALLER it
// uses each form once, and keeps the block.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <new>
#include <sys/mman.h>

using std::align_val_t;
using std::nothrow_t;
enum class __hot_cold_t : uint8_t {};

struct sized_block {
    void *start;
    size_t size;
};

// clang-format off
#define HINTED_FORMS(FORM, op) \
    FORM(op, (size_t size, __hot_cold_t), (100, hint)) \
    FORM(op, (size_t size, const nothrow_t &, __hot_cold_t) noexcept, (100, std::nothrow, hint)) \
    FORM(op, (size_t size, align_val_t, __hot_cold_t), (100, align, hint)) \
    FORM(op, (size_t size, align_val_t, const nothrow_t &, __hot_cold_t) noexcept, (100, align, std::nothrow, hint))

#define SIZED_FORMS(FORM, start, end) \
    FORM(start##end, (size_t size), (100)) \
    FORM(start##_aligned##end, (size_t size, align_val_t), (100, align)) \
    FORM(start##_hot_cold##end, (size_t size, __hot_cold_t), (100, hint)) \
    FORM(start##_aligned_hot_cold##end, (size_t size, align_val_t, __hot_cold_t), (100, align, hint))

#define EACH_HINTED(FORM) HINTED_FORMS(FORM, operator new) HINTED_FORMS(FORM, operator new[])
#define EACH_SIZED(FORM) \
    SIZED_FORMS(FORM, __size_returning_new, ) \
    SIZED_FORMS(FORM, tcmalloc_size_returning_operator_new, ) \
    SIZED_FORMS(FORM, tcmalloc_size_returning_operator_new, _nothrow)
// clang-format on

#define DECLARE_HINTED(name, parameters, arguments) void *name parameters;
#define DECLARE_SIZED(name, parameters, arguments) extern "C" sized_block name parameters;
EACH_HINTED(DECLARE_HINTED)
EACH_SIZED(DECLARE_SIZED)

#define NOIPA __attribute__((noipa))

#ifdef ALLOCATOR
enum { GRAIN = 64, HEAP_BYTES = 16 << 20 };

namespace tcmalloc
{
// Sizes are rounded up, and a block is never used again.
NOIPA static sized_block take(size_t size)
{
    static char *next;
    if (!next)
        next = static_cast<char *>(
            mmap(nullptr, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    size = (size + GRAIN - 1) / GRAIN * GRAIN;
    char *start = next + GRAIN;
    next = start + size;
    return {start, size};
}

NOIPA static void give(void *block)
{
    if (block)
        static_cast<volatile char *>(block)[-1] = 1;
}
} // namespace tcmalloc

#define ALIAS(name) __attribute__((alias(#name)))

extern "C" {
NOIPA void *TCMallocInternalMalloc(size_t size) noexcept
{
    return tcmalloc::take(size).start;
}

NOIPA void *TCMallocInternalNew(size_t size)
{
    return tcmalloc::take(size).start;
}

NOIPA void *TCMallocInternalCalloc(size_t count, size_t size) noexcept
{
    return tcmalloc::take(count * size).start;
}

NOIPA void TCMallocInternalFree(void *block) noexcept
{
    tcmalloc::give(block);
}

NOIPA void TCMallocInternalDelete(void *block) noexcept
{
    tcmalloc::give(block);
}

void *malloc(size_t) noexcept ALIAS(TCMallocInternalMalloc);
void *calloc(size_t, size_t) noexcept ALIAS(TCMallocInternalCalloc);
void free(void *) noexcept ALIAS(TCMallocInternalFree);
}
void *operator new(size_t) ALIAS(TCMallocInternalNew);
void operator delete(void *) noexcept ALIAS(TCMallocInternalDelete);

#define DEFINE_HINTED(name, parameters, arguments) \
    NOIPA void *name parameters                    \
    {                                              \
        return tcmalloc::take(size).start;         \
    }
#define DEFINE_SIZED(name, parameters, arguments) \
    NOIPA sized_block name parameters             \
    {                                             \
        return tcmalloc::take(size);              \
    }
EACH_HINTED(DEFINE_HINTED)
EACH_SIZED(DEFINE_SIZED)
#endif

#ifdef CALLER
static const __hot_cold_t hint{1};
static const align_val_t align{32};
static void *volatile kept;

NOIPA void use_hinted()
{
#define USE_HINTED(name, parameters, arguments) kept = name arguments;
    EACH_HINTED(USE_HINTED)
}

// Each block is held by the last word of the next, which lies beyond the size asked for.
static void *volatile chain;

static size_t hold(sized_block block)
{
    void *older = chain;
    memcpy(static_cast<char *>(block.start) + block.size - sizeof older, &older, sizeof older);
    chain = block.start;
    return block.size;
}

NOIPA size_t use_sized()
{
    size_t total = 0;
#define USE_SIZED(name, parameters, arguments) total += hold(name arguments);
    EACH_SIZED(USE_SIZED)
    operator delete(__size_returning_new(100).start);
    return total;
}

int main()
{
    size_t total = use_sized();
    use_hinted();
    printf("%zu\n", total);
}
#endif
