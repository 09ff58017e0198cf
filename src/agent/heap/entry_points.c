#include "agent/heap/entry_points.h"

#include "agent/heap/library_hooks.h"

// clang-format off

#define GLIBC_ROWS \
    {"malloc", allocate_a}, {"valloc", allocate_a}, {"pvalloc", allocate_a}, \
    {"__libc_malloc", allocate_a}, {"__libc_valloc", allocate_a}, {"__libc_pvalloc", allocate_a}, \
    {"calloc", allocate_a_times_b}, {"__libc_calloc", allocate_a_times_b}, \
    {"aligned_alloc", allocate_b}, {"memalign", allocate_b}, {"__libc_memalign", allocate_b}, \
    {"posix_memalign", store_c_in_a}, \
    {"realloc", move_a_to_b}, {"__libc_realloc", move_a_to_b}, \
    {"free", free_a}, {"__libc_free", free_a}, {"cfree", free_a},

#define COMMON_ROWS \
    GLIBC_ROWS \
    {"__aligned_alloc", allocate_b}, \
    {"strdup", allocate_text}, {"strndup", allocate_text}, \
    {"__posix_memalign", store_c_in_a}, \
    {"reallocarray", move_a_to_b_times_c}, \
    {"reallocf", move_a_to_b_or_free}, \
    {"__libc_cfree", free_a}, {"vfree", free_a}, {"free_sized", free_a}, \
    {"free_aligned_sized", free_a}, \
    /* operator new and delete */ \
    {"_Znwm", allocate_a}, {"_Znam", allocate_a}, {"_ZnwmRKSt9nothrow_t", allocate_a}, \
    {"_ZnamRKSt9nothrow_t", allocate_a}, {"_ZnwmSt11align_val_t", allocate_a}, \
    {"_ZnamSt11align_val_t", allocate_a}, {"_ZnwmSt11align_val_tRKSt9nothrow_t", allocate_a}, \
    {"_ZnamSt11align_val_tRKSt9nothrow_t", allocate_a}, \
    {"_ZdlPv", free_a}, {"_ZdaPv", free_a}, {"_ZdlPvm", free_a}, {"_ZdaPvm", free_a}, \
    {"_ZdlPvRKSt9nothrow_t", free_a}, {"_ZdaPvRKSt9nothrow_t", free_a}, \
    {"_ZdlPvSt11align_val_t", free_a}, {"_ZdaPvSt11align_val_t", free_a}, \
    {"_ZdlPvmSt11align_val_t", free_a}, {"_ZdaPvmSt11align_val_t", free_a}, \
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", free_a}, \
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", free_a},

static const struct entry_point rows[] = {
    COMMON_ROWS

    /* tcmalloc */
    {"tc_malloc", allocate_a}, {"tc_malloc_skip_new_handler", allocate_a},
    {"tc_valloc", allocate_a}, {"tc_pvalloc", allocate_a}, {"tc_new", allocate_a},
    {"tc_newarray", allocate_a}, {"tc_new_nothrow", allocate_a},
    {"tc_newarray_nothrow", allocate_a}, {"tc_new_aligned", allocate_a},
    {"tc_newarray_aligned", allocate_a}, {"tc_new_aligned_nothrow", allocate_a},
    {"tc_newarray_aligned_nothrow", allocate_a},
    {"tc_calloc", allocate_a_times_b},
    {"tc_memalign", allocate_b},
    {"tc_posix_memalign", store_c_in_a},
    {"tc_realloc", move_a_to_b},
    {"tc_free", free_a}, {"tc_cfree", free_a}, {"tc_free_sized", free_a},
    {"tc_free_aligned_sized", free_a}, {"tc_delete", free_a}, {"tc_deletearray", free_a},
    {"tc_delete_sized", free_a}, {"tc_deletearray_sized", free_a}, {"tc_delete_nothrow", free_a},
    {"tc_deletearray_nothrow", free_a}, {"tc_delete_aligned", free_a},
    {"tc_deletearray_aligned", free_a}, {"tc_delete_sized_aligned", free_a},
    {"tc_deletearray_sized_aligned", free_a}, {"tc_delete_aligned_nothrow", free_a},
    {"tc_deletearray_aligned_nothrow", free_a},

    /* jemalloc, which may be built with a prefix */
    {"mallocx", allocate_a}, {"je_mallocx", allocate_a}, {"je_malloc", allocate_a},
    {"je_valloc", allocate_a}, {"je_pvalloc", allocate_a},
    {"je_calloc", allocate_a_times_b},
    {"je_aligned_alloc", allocate_b}, {"je_memalign", allocate_b},
    {"je_posix_memalign", store_c_in_a},
    {"rallocx", move_a_to_b}, {"je_rallocx", move_a_to_b}, {"je_realloc", move_a_to_b},
    {"xallocx", xallocx_hook}, {"je_xallocx", xallocx_hook},
    {"mallctl", mallctl_hook}, {"je_mallctl", mallctl_hook},
    {"dallocx", free_a}, {"sdallocx", free_a}, {"je_dallocx", free_a}, {"je_sdallocx", free_a},
    {"je_free", free_a}, {"je_free_sized", free_a}, {"je_free_aligned_sized", free_a},

    /* mimalloc. Its other functions, such as mi_wcsdup, call these. */
    {"mi_malloc", allocate_a}, {"mi_zalloc", allocate_a}, {"mi_malloc_small", allocate_a},
    {"mi_zalloc_small", allocate_a}, {"mi_malloc_aligned", allocate_a},
    {"mi_malloc_aligned_at", allocate_a}, {"mi_zalloc_aligned", allocate_a},
    {"mi_zalloc_aligned_at", allocate_a}, {"mi_valloc", allocate_a}, {"mi_pvalloc", allocate_a},
    {"mi_new", allocate_a}, {"mi_new_nothrow", allocate_a}, {"mi_new_aligned", allocate_a},
    {"mi_new_aligned_nothrow", allocate_a}, {"mi_umalloc", allocate_a},
    {"mi_umalloc_small", allocate_a}, {"mi_uzalloc_small", allocate_a},
    {"mi_umalloc_aligned", allocate_a}, {"mi_uzalloc_aligned", allocate_a},
    {"mi_calloc", allocate_a_times_b}, {"mi_mallocn", allocate_a_times_b},
    {"mi_calloc_aligned", allocate_a_times_b}, {"mi_calloc_aligned_at", allocate_a_times_b},
    {"mi_new_n", allocate_a_times_b}, {"mi_ucalloc", allocate_a_times_b},
    {"mi_memalign", allocate_b}, {"mi_aligned_alloc", allocate_b}, {"_aligned_malloc", allocate_b},
    {"mi_strdup", allocate_text}, {"mi_strndup", allocate_text}, {"mi_mbsdup", allocate_text},
    {"mi_realpath", mi_realpath_hook}, {"mi_heap_realpath", mi_heap_realpath_hook},
    {"mi_posix_memalign", store_c_in_a},
    {"mi_realloc", move_a_to_b}, {"mi_rezalloc", move_a_to_b}, {"mi_urealloc", move_a_to_b},
    {"mi_new_realloc", move_a_to_b}, {"mi_realloc_aligned", move_a_to_b},
    {"mi_realloc_aligned_at", move_a_to_b}, {"mi_rezalloc_aligned", move_a_to_b},
    {"mi_rezalloc_aligned_at", move_a_to_b},
    {"mi_reallocf", move_a_to_b_or_free},
    {"mi_expand", move_a_to_b_in_place}, {"mi__expand", move_a_to_b_in_place},
    {"mi_reallocn", move_a_to_b_times_c}, {"mi_reallocarray", move_a_to_b_times_c},
    {"mi_recalloc", move_a_to_b_times_c}, {"mi_new_reallocn", move_a_to_b_times_c},
    {"mi_recalloc_aligned", move_a_to_b_times_c}, {"mi_recalloc_aligned_at", move_a_to_b_times_c},
    {"mi_aligned_recalloc", move_a_to_b_times_c},
    {"mi_aligned_offset_recalloc", move_a_to_b_times_c},
    {"mi_free", free_a}, {"mi_cfree", free_a}, {"mi_ufree", free_a}, {"mi_free_small", free_a},
    {"mi_free_size", free_a}, {"mi_free_aligned", free_a}, {"mi_free_size_aligned", free_a},

    /* mimalloc's heaps */
    {"mi_heap_malloc", allocate_b}, {"mi_heap_zalloc", allocate_b},
    {"mi_heap_malloc_small", allocate_b}, {"mi_heap_zalloc_small", allocate_b},
    {"mi_heap_malloc_aligned", allocate_b}, {"mi_heap_malloc_aligned_at", allocate_b},
    {"mi_heap_zalloc_aligned", allocate_b}, {"mi_heap_zalloc_aligned_at", allocate_b},
    {"mi_heap_alloc_new", allocate_b}, {"mi_theap_malloc", allocate_b},
    {"mi_theap_zalloc", allocate_b}, {"mi_theap_malloc_small", allocate_b},
    {"mi_theap_zalloc_small", allocate_b}, {"mi_theap_malloc_aligned", allocate_b},
    {"mi_theap_zalloc_aligned", allocate_b},
    {"mi_heap_calloc", allocate_b_times_c}, {"mi_heap_mallocn", allocate_b_times_c},
    {"mi_heap_calloc_aligned", allocate_b_times_c},
    {"mi_heap_calloc_aligned_at", allocate_b_times_c}, {"mi_heap_alloc_new_n", allocate_b_times_c},
    {"mi_theap_calloc", allocate_b_times_c},
    {"mi_heap_strdup", allocate_text}, {"mi_heap_strndup", allocate_text},
    {"mi_heap_realloc", move_b_to_c}, {"mi_heap_rezalloc", move_b_to_c},
    {"mi_heap_realloc_aligned", move_b_to_c}, {"mi_heap_realloc_aligned_at", move_b_to_c},
    {"mi_heap_rezalloc_aligned", move_b_to_c}, {"mi_heap_rezalloc_aligned_at", move_b_to_c},
    {"mi_theap_realloc", move_b_to_c}, {"mi_theap_rezalloc", move_b_to_c},
    {"mi_heap_reallocf", move_b_to_c_or_free},
    {"mi_heap_reallocn", move_b_to_c_times_d}, {"mi_heap_recalloc", move_b_to_c_times_d},
    {"mi_heap_recalloc_aligned", move_b_to_c_times_d},
    {"mi_heap_recalloc_aligned_at", move_b_to_c_times_d},
    {"mi_heap_new", allocators_own_work}, {"mi_heap_new_ex", allocators_own_work},
    {"mi_heap_new_in_arena", allocators_own_work}, {"mi_heap_delete", allocators_own_work},
    {"mi_heap_theap", allocators_own_work}, {"mi_subproc_new", allocators_own_work},
    {"mi_thread_done", allocators_own_work},
    {"mi_heap_destroy", mi_heap_destroy_hook},
    {"mi_subproc_destroy", mi_subproc_destroy_hook},
};

// clang-format on

#define COUNT_ROWS(...) (sizeof((struct entry_point[]){__VA_ARGS__}) / sizeof(struct entry_point))

const struct entry_points glibc_entry_points = {rows, COUNT_ROWS(GLIBC_ROWS)};
const struct entry_points common_entry_points = {rows, COUNT_ROWS(COMMON_ROWS)};
const struct entry_points all_entry_points = {rows, COUNT_OF(rows)};
