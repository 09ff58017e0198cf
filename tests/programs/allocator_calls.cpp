// Uses the standard functions, then those of whichever allocator is there, and prints its name if
// its own books show that it served malloc and new.
#include <cstdio>
#include <cstdlib>
#include <malloc.h>
#include <new>

#define CASE(name) extern "C" __attribute__((noinline, noipa)) void name()

using std::size_t;

// Weak, so that one program serves for an allocator that is linked, preloaded or absent.
#define WEAK extern "C" __attribute__((weak))
WEAK void *tc_malloc(size_t);
WEAK void *tc_calloc(size_t, size_t);
WEAK void *tc_realloc(void *, size_t);
WEAK void *tc_memalign(size_t, size_t);
WEAK void *tc_new(size_t);
WEAK void tc_free(void *);
WEAK void tc_free_sized(void *, size_t);
WEAK void tc_delete(void *);
WEAK int MallocExtension_GetOwnership(const void *);
WEAK void *mallocx(size_t, int);
WEAK void *rallocx(void *, size_t, int);
WEAK size_t xallocx(void *, size_t, size_t, int);
WEAK void dallocx(void *, int);
WEAK void sdallocx(void *, size_t, int);
WEAK int mallctl(const char *, void *, size_t *, void *, size_t);
WEAK void *mi_malloc(size_t);
WEAK void *mi_zalloc_aligned(size_t, size_t);
WEAK void *mi_reallocn(void *, size_t, size_t);
WEAK char *mi_strdup(const char *);
WEAK void *mi_heap_new();
WEAK void *mi_heap_calloc(void *, size_t, size_t);
WEAK void mi_free(void *);
WEAK void mi_free_size(void *, size_t);
WEAK bool mi_is_in_heap_region(const void *);

static void *volatile block, *volatile from_malloc, *volatile from_new, *heap;

CASE(standard_calls)
{
    constexpr std::align_val_t wide{256};
    operator delete(block = operator new(1), 1);
    operator delete[](block = operator new[](20), 20);
    operator delete(block = operator new(300, wide), 300, wide);
    block = std::calloc(4, 1000);
    std::free(block = std::realloc(block, 50000));
    from_malloc = std::malloc(600000);
    from_new = operator new(7000000);
}

// Each allocator's case asks for 1, 20, 300, 4,000 and 50,000 bytes, and keeps the last.
CASE(tcmalloc_calls)
{
    tc_free_sized(tc_malloc(1), 1);
    tc_delete(tc_new(20));
    tc_free(tc_realloc(tc_calloc(3, 100), 4000));
    block = tc_memalign(64, 50000);
}

CASE(jemalloc_calls)
{
    sdallocx(mallocx(1, 0), 1, 0);
    dallocx(rallocx(mallocx(20, 0), 300, 0), 0);
    std::free(mallocx(4000, 0));
    block = mallocx(50000, 0);
}

CASE(mimalloc_calls)
{
    mi_free(mi_strdup(""));
    mi_free_size(mi_reallocn(mi_malloc(20), 3, 100), 300);
    std::free(mi_zalloc_aligned(4000, 64));
    block = mi_heap_calloc(heap, 50, 1000);
}

// The first stays in its size class, and the second cannot.
CASE(resize_in_place)
{
    block = mallocx(100, 0);
    if (xallocx(block, 110, 0, 0) < 110 || xallocx(block, 5000, 0, 0) >= 5000)
        std::abort();
}

static size_t served_by_jemalloc()
{
    size_t bytes = 0, size = sizeof bytes;
    mallctl("thread.allocated", &bytes, &size, nullptr, 0);
    return bytes;
}

int main()
{
    constexpr int OWNED = 1;
    constexpr size_t KEPT_BYTES = 7600000;
    standard_calls();
    if (mallinfo2().hblkhd >= KEPT_BYTES)
        std::puts("glibc");
    if (tc_malloc) {
        tcmalloc_calls();
        if (MallocExtension_GetOwnership(from_malloc) == OWNED &&
            MallocExtension_GetOwnership(from_new) == OWNED)
            std::puts("tcmalloc");
    }
    if (mallocx) {
        jemalloc_calls();
        resize_in_place();
        if (served_by_jemalloc() >= KEPT_BYTES)
            std::puts("jemalloc");
    }
    if (mi_malloc) {
        heap = mi_heap_new();
        mimalloc_calls();
        if (mi_is_in_heap_region(from_malloc) && mi_is_in_heap_region(from_new))
            std::puts("mimalloc");
    }
}
