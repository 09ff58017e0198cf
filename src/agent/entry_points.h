/* Every function through which a program can get or give up a block.
 *
 * Each line gives a symbol and, where they apply, the old block and the size asked for, in terms of
 * the arguments a to e and the result `block`. */
#pragma once

// clang-format off

/* Exported by the agent, and forwarded to the next module that defines them. */
#define STANDARD_ENTRY_POINTS(ALLOCATE, STORE, MOVE, FREE) \
    ALLOCATE(malloc, a) \
    ALLOCATE(calloc, a * b) \
    ALLOCATE(aligned_alloc, b) \
    ALLOCATE(memalign, b) \
    ALLOCATE(valloc, a) \
    ALLOCATE(pvalloc, a) \
    STORE(posix_memalign, c) \
    MOVE(realloc, a, b, false) \
    FREE(free)

/* glibc's own, which a RTLD_DEEPBIND plugin reaches whatever the program's allocator is. */
#define GLIBC_ENTRY_POINTS(ALLOCATE, STORE, MOVE, FREE) \
    ALLOCATE(__libc_malloc, a) \
    ALLOCATE(__libc_calloc, a * b) \
    ALLOCATE(__libc_memalign, b) \
    ALLOCATE(__libc_valloc, a) \
    ALLOCATE(__libc_pvalloc, a) \
    STORE(posix_memalign, c) \
    MOVE(__libc_realloc, a, b, false) \
    FREE(__libc_free)

/* Those that another allocator may define. MOVE's last column: a failure frees the old block. */
#define FURTHER_ENTRY_POINTS(ALLOCATE, STORE, MOVE, FREE) \
    GLIBC_ENTRY_POINTS(ALLOCATE, IGNORE, MOVE, FREE) \
    STORE(__posix_memalign, c) \
    FREE(cfree) FREE(__libc_cfree) FREE(vfree) FREE(free_sized) FREE(free_aligned_sized) \
    MOVE(reallocarray, a, product(b, c), false) \
    MOVE(reallocf, a, b, true) \
    ALLOCATE(strdup, TEXT_SIZE) ALLOCATE(strndup, TEXT_SIZE) \
    \
    /* operator new and delete */ \
    ALLOCATE(_Znwm, a) ALLOCATE(_Znam, a) \
    ALLOCATE(_ZnwmRKSt9nothrow_t, a) ALLOCATE(_ZnamRKSt9nothrow_t, a) \
    ALLOCATE(_ZnwmSt11align_val_t, a) ALLOCATE(_ZnamSt11align_val_t, a) \
    ALLOCATE(_ZnwmSt11align_val_tRKSt9nothrow_t, a) ALLOCATE(_ZnamSt11align_val_tRKSt9nothrow_t, a) \
    FREE(_ZdlPv) FREE(_ZdaPv) FREE(_ZdlPvm) FREE(_ZdaPvm) \
    FREE(_ZdlPvRKSt9nothrow_t) FREE(_ZdaPvRKSt9nothrow_t) \
    FREE(_ZdlPvSt11align_val_t) FREE(_ZdaPvSt11align_val_t) \
    FREE(_ZdlPvmSt11align_val_t) FREE(_ZdaPvmSt11align_val_t) \
    FREE(_ZdlPvSt11align_val_tRKSt9nothrow_t) FREE(_ZdaPvSt11align_val_tRKSt9nothrow_t) \
    \
    /* tcmalloc */ \
    ALLOCATE(tc_malloc, a) ALLOCATE(tc_malloc_skip_new_handler, a) ALLOCATE(tc_calloc, a * b) \
    ALLOCATE(tc_memalign, b) ALLOCATE(tc_valloc, a) ALLOCATE(tc_pvalloc, a) \
    ALLOCATE(tc_new, a) ALLOCATE(tc_newarray, a) \
    ALLOCATE(tc_new_nothrow, a) ALLOCATE(tc_newarray_nothrow, a) \
    ALLOCATE(tc_new_aligned, a) ALLOCATE(tc_newarray_aligned, a) \
    ALLOCATE(tc_new_aligned_nothrow, a) ALLOCATE(tc_newarray_aligned_nothrow, a) \
    STORE(tc_posix_memalign, c) \
    MOVE(tc_realloc, a, b, false) \
    FREE(tc_free) FREE(tc_free_sized) FREE(tc_cfree) \
    FREE(tc_delete) FREE(tc_deletearray) FREE(tc_delete_sized) FREE(tc_deletearray_sized) \
    FREE(tc_delete_nothrow) FREE(tc_deletearray_nothrow) \
    FREE(tc_delete_aligned) FREE(tc_deletearray_aligned) \
    FREE(tc_delete_sized_aligned) FREE(tc_deletearray_sized_aligned) \
    FREE(tc_delete_aligned_nothrow) FREE(tc_deletearray_aligned_nothrow) \
    \
    /* jemalloc */ \
    ALLOCATE(mallocx, a) MOVE(rallocx, a, b, false) FREE(dallocx) FREE(sdallocx) \
    \
    /* mimalloc */ \
    ALLOCATE(mi_malloc, a) ALLOCATE(mi_zalloc, a) ALLOCATE(mi_calloc, a * b) \
    ALLOCATE(mi_mallocn, a * b) ALLOCATE(mi_malloc_small, a) ALLOCATE(mi_zalloc_small, a) \
    ALLOCATE(mi_malloc_aligned, a) ALLOCATE(mi_malloc_aligned_at, a) \
    ALLOCATE(mi_zalloc_aligned, a) ALLOCATE(mi_zalloc_aligned_at, a) \
    ALLOCATE(mi_calloc_aligned, a * b) ALLOCATE(mi_calloc_aligned_at, a * b) \
    ALLOCATE(mi_memalign, b) ALLOCATE(mi_aligned_alloc, b) \
    ALLOCATE(mi_valloc, a) ALLOCATE(mi_pvalloc, a) \
    ALLOCATE(mi_strdup, TEXT_SIZE) ALLOCATE(mi_strndup, TEXT_SIZE) ALLOCATE(mi_mbsdup, TEXT_SIZE) \
    ALLOCATE(mi_new, a) ALLOCATE(mi_new_nothrow, a) ALLOCATE(mi_new_n, a * b) \
    ALLOCATE(mi_new_aligned, a) ALLOCATE(mi_new_aligned_nothrow, a) \
    STORE(mi_posix_memalign, c) \
    MOVE(mi_realloc, a, b, false) MOVE(mi_reallocf, a, b, true) MOVE(mi_rezalloc, a, b, false) \
    MOVE(mi_reallocn, a, product(b, c), false) MOVE(mi_reallocarray, a, product(b, c), false) \
    MOVE(mi_recalloc, a, product(b, c), false) MOVE(mi_expand, a, b ? b : 1, false) \
    MOVE(mi_realloc_aligned, a, b, false) MOVE(mi_realloc_aligned_at, a, b, false) \
    MOVE(mi_rezalloc_aligned, a, b, false) MOVE(mi_rezalloc_aligned_at, a, b, false) \
    MOVE(mi_recalloc_aligned, a, product(b, c), false) \
    MOVE(mi_recalloc_aligned_at, a, product(b, c), false) \
    MOVE(mi_aligned_recalloc, a, product(b, c), false) \
    MOVE(mi_aligned_offset_recalloc, a, product(b, c), false) \
    MOVE(mi_new_realloc, a, b, false) MOVE(mi_new_reallocn, a, product(b, c), false) \
    FREE(mi_free) FREE(mi_cfree) FREE(mi_free_size) FREE(mi_free_aligned) FREE(mi_free_size_aligned) \
    ALLOCATE(mi_heap_malloc, b) ALLOCATE(mi_heap_zalloc, b) ALLOCATE(mi_heap_malloc_small, b) \
    ALLOCATE(mi_heap_calloc, b * c) ALLOCATE(mi_heap_mallocn, b * c) \
    ALLOCATE(mi_heap_malloc_aligned, b) ALLOCATE(mi_heap_malloc_aligned_at, b) \
    ALLOCATE(mi_heap_zalloc_aligned, b) ALLOCATE(mi_heap_zalloc_aligned_at, b) \
    ALLOCATE(mi_heap_calloc_aligned, b * c) ALLOCATE(mi_heap_calloc_aligned_at, b * c) \
    ALLOCATE(mi_heap_strdup, TEXT_SIZE) ALLOCATE(mi_heap_strndup, TEXT_SIZE) \
    ALLOCATE(mi_heap_alloc_new, b) ALLOCATE(mi_heap_alloc_new_n, b * c) \
    MOVE(mi_heap_realloc, b, c, false) MOVE(mi_heap_reallocf, b, c, true) \
    MOVE(mi_heap_rezalloc, b, c, false) \
    MOVE(mi_heap_reallocn, b, product(c, d), false) MOVE(mi_heap_recalloc, b, product(c, d), false) \
    MOVE(mi_heap_realloc_aligned, b, c, false) MOVE(mi_heap_realloc_aligned_at, b, c, false) \
    MOVE(mi_heap_rezalloc_aligned, b, c, false) MOVE(mi_heap_rezalloc_aligned_at, b, c, false) \
    MOVE(mi_heap_recalloc_aligned, b, product(c, d), false) \
    MOVE(mi_heap_recalloc_aligned_at, b, product(c, d), false)

// clang-format on

#define IGNORE(...)
