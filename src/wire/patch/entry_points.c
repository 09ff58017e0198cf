#include "wire/patch/entry_points.h"

// clang-format off

#define GLIBC_ROWS \
    {"malloc", ALLOCATE_A}, {"valloc", ALLOCATE_A}, {"pvalloc", ALLOCATE_A}, \
    {"__libc_malloc", ALLOCATE_A}, {"__libc_valloc", ALLOCATE_A}, {"__libc_pvalloc", ALLOCATE_A}, \
    {"calloc", ALLOCATE_A_TIMES_B}, {"__libc_calloc", ALLOCATE_A_TIMES_B}, \
    {"aligned_alloc", ALLOCATE_B}, {"memalign", ALLOCATE_B}, {"__libc_memalign", ALLOCATE_B}, \
    {"posix_memalign", STORE_C_IN_A}, \
    {"realloc", MOVE_A_TO_B}, {"__libc_realloc", MOVE_A_TO_B}, \
    {"free", FREE_A}, {"__libc_free", FREE_A}, {"cfree", FREE_A},

#define COMMON_ROWS \
    GLIBC_ROWS \
    {"__aligned_alloc", ALLOCATE_B}, \
    {"strdup", ALLOCATE_TEXT}, {"strndup", ALLOCATE_TEXT}, \
    {"__posix_memalign", STORE_C_IN_A}, \
    {"reallocarray", MOVE_A_TO_B_TIMES_C}, \
    {"reallocf", MOVE_A_TO_B_OR_FREE}, \
    {"__libc_cfree", FREE_A}, {"vfree", FREE_A}, {"free_sized", FREE_A}, \
    {"free_aligned_sized", FREE_A}, \
    /* operator new and delete */ \
    {"_Znwm", ALLOCATE_A}, {"_Znam", ALLOCATE_A}, {"_ZnwmRKSt9nothrow_t", ALLOCATE_A}, \
    {"_ZnamRKSt9nothrow_t", ALLOCATE_A}, {"_ZnwmSt11align_val_t", ALLOCATE_A}, \
    {"_ZnamSt11align_val_t", ALLOCATE_A}, {"_ZnwmSt11align_val_tRKSt9nothrow_t", ALLOCATE_A}, \
    {"_ZnamSt11align_val_tRKSt9nothrow_t", ALLOCATE_A}, \
    {"_ZdlPv", FREE_A}, {"_ZdaPv", FREE_A}, {"_ZdlPvm", FREE_A}, {"_ZdaPvm", FREE_A}, \
    {"_ZdlPvRKSt9nothrow_t", FREE_A}, {"_ZdaPvRKSt9nothrow_t", FREE_A}, \
    {"_ZdlPvSt11align_val_t", FREE_A}, {"_ZdaPvSt11align_val_t", FREE_A}, \
    {"_ZdlPvmSt11align_val_t", FREE_A}, {"_ZdaPvmSt11align_val_t", FREE_A}, \
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", FREE_A}, \
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", FREE_A},

static const struct entry_point rows[] = {
    COMMON_ROWS

    /* tcmalloc */
    {"tc_malloc", ALLOCATE_A}, {"tc_malloc_skip_new_handler", ALLOCATE_A},
    {"tc_valloc", ALLOCATE_A}, {"tc_pvalloc", ALLOCATE_A}, {"tc_new", ALLOCATE_A},
    {"tc_newarray", ALLOCATE_A}, {"tc_new_nothrow", ALLOCATE_A},
    {"tc_newarray_nothrow", ALLOCATE_A}, {"tc_new_aligned", ALLOCATE_A},
    {"tc_newarray_aligned", ALLOCATE_A}, {"tc_new_aligned_nothrow", ALLOCATE_A},
    {"tc_newarray_aligned_nothrow", ALLOCATE_A},
    {"tc_calloc", ALLOCATE_A_TIMES_B},
    {"tc_memalign", ALLOCATE_B},
    {"tc_posix_memalign", STORE_C_IN_A},
    {"tc_realloc", MOVE_A_TO_B},
    {"tc_free", FREE_A}, {"tc_cfree", FREE_A}, {"tc_free_sized", FREE_A},
    {"tc_free_aligned_sized", FREE_A}, {"tc_delete", FREE_A}, {"tc_deletearray", FREE_A},
    {"tc_delete_sized", FREE_A}, {"tc_deletearray_sized", FREE_A}, {"tc_delete_nothrow", FREE_A},
    {"tc_deletearray_nothrow", FREE_A}, {"tc_delete_aligned", FREE_A},
    {"tc_deletearray_aligned", FREE_A}, {"tc_delete_sized_aligned", FREE_A},
    {"tc_deletearray_sized_aligned", FREE_A}, {"tc_delete_aligned_nothrow", FREE_A},
    {"tc_deletearray_aligned_nothrow", FREE_A},

    /* Google's later TCMalloc. The standard names are aliases of its own. */
    {"TCMallocInternalMalloc", ALLOCATE_A}, {"TCMallocInternalFree", FREE_A},
    {"TCMallocInternalFreeSized", FREE_A}, {"TCMallocInternalFreeAlignedSized", FREE_A},
    {"_Znwm12__hot_cold_t", ALLOCATE_A}, {"_Znam12__hot_cold_t", ALLOCATE_A},
    {"_ZnwmRKSt9nothrow_t12__hot_cold_t", ALLOCATE_A},
    {"_ZnamRKSt9nothrow_t12__hot_cold_t", ALLOCATE_A},
    {"_ZnwmSt11align_val_t12__hot_cold_t", ALLOCATE_A},
    {"_ZnamSt11align_val_t12__hot_cold_t", ALLOCATE_A},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t12__hot_cold_t", ALLOCATE_A},
    {"_ZnamSt11align_val_tRKSt9nothrow_t12__hot_cold_t", ALLOCATE_A},
    {"__size_returning_new", ALLOCATE_AT_LEAST_A},
    {"__size_returning_new_aligned", ALLOCATE_AT_LEAST_A},
    {"__size_returning_new_hot_cold", ALLOCATE_AT_LEAST_A},
    {"__size_returning_new_aligned_hot_cold", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new_aligned", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new_hot_cold", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new_aligned_hot_cold", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new_nothrow", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new_aligned_nothrow", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new_hot_cold_nothrow", ALLOCATE_AT_LEAST_A},
    {"tcmalloc_size_returning_operator_new_aligned_hot_cold_nothrow", ALLOCATE_AT_LEAST_A},

    /* jemalloc, which may be built with a prefix */
    {"mallocx", ALLOCATE_A}, {"je_mallocx", ALLOCATE_A}, {"je_malloc", ALLOCATE_A},
    {"je_valloc", ALLOCATE_A}, {"je_pvalloc", ALLOCATE_A},
    {"je_calloc", ALLOCATE_A_TIMES_B},
    {"je_aligned_alloc", ALLOCATE_B}, {"je_memalign", ALLOCATE_B},
    {"je_posix_memalign", STORE_C_IN_A},
    {"rallocx", MOVE_A_TO_B}, {"je_rallocx", MOVE_A_TO_B}, {"je_realloc", MOVE_A_TO_B},
    {"xallocx", XALLOCX}, {"je_xallocx", XALLOCX},
    {"mallctl", MALLCTL}, {"je_mallctl", MALLCTL},
    {"dallocx", FREE_A}, {"sdallocx", FREE_A}, {"je_dallocx", FREE_A}, {"je_sdallocx", FREE_A},
    {"je_free", FREE_A}, {"je_free_sized", FREE_A}, {"je_free_aligned_sized", FREE_A},
    /* Redis and Valkey add these. */
    {"malloc_with_usize", ALLOCATE_A}, {"calloc_with_usize", ALLOCATE_A_TIMES_B},
    {"realloc_with_usize", MOVE_A_TO_B}, {"free_with_usize", FREE_A},

    /* mimalloc. Its other functions, such as mi_wcsdup, call these. */
    {"mi_malloc", ALLOCATE_A}, {"mi_zalloc", ALLOCATE_A}, {"mi_malloc_small", ALLOCATE_A},
    {"mi_zalloc_small", ALLOCATE_A}, {"mi_malloc_aligned", ALLOCATE_A},
    {"mi_malloc_aligned_at", ALLOCATE_A}, {"mi_zalloc_aligned", ALLOCATE_A},
    {"mi_zalloc_aligned_at", ALLOCATE_A}, {"mi_valloc", ALLOCATE_A}, {"mi_pvalloc", ALLOCATE_A},
    {"mi_new", ALLOCATE_A}, {"mi_new_nothrow", ALLOCATE_A}, {"mi_new_aligned", ALLOCATE_A},
    {"mi_new_aligned_nothrow", ALLOCATE_A}, {"mi_umalloc", ALLOCATE_A},
    {"mi_umalloc_small", ALLOCATE_A}, {"mi_uzalloc_small", ALLOCATE_A},
    {"mi_umalloc_aligned", ALLOCATE_A}, {"mi_uzalloc_aligned", ALLOCATE_A},
    {"mi_calloc", ALLOCATE_A_TIMES_B}, {"mi_mallocn", ALLOCATE_A_TIMES_B},
    {"mi_calloc_aligned", ALLOCATE_A_TIMES_B}, {"mi_calloc_aligned_at", ALLOCATE_A_TIMES_B},
    {"mi_new_n", ALLOCATE_A_TIMES_B}, {"mi_ucalloc", ALLOCATE_A_TIMES_B},
    {"mi_memalign", ALLOCATE_B}, {"mi_aligned_alloc", ALLOCATE_B}, {"_aligned_malloc", ALLOCATE_B},
    {"mi_strdup", ALLOCATE_TEXT}, {"mi_strndup", ALLOCATE_TEXT}, {"mi_mbsdup", ALLOCATE_TEXT},
    {"mi_realpath", MI_REALPATH}, {"mi_heap_realpath", MI_HEAP_REALPATH},
    {"mi_posix_memalign", STORE_C_IN_A},
    {"mi_realloc", MOVE_A_TO_B}, {"mi_rezalloc", MOVE_A_TO_B}, {"mi_urealloc", MOVE_A_TO_B},
    {"mi_new_realloc", MOVE_A_TO_B}, {"mi_realloc_aligned", MOVE_A_TO_B},
    {"mi_realloc_aligned_at", MOVE_A_TO_B}, {"mi_rezalloc_aligned", MOVE_A_TO_B},
    {"mi_rezalloc_aligned_at", MOVE_A_TO_B},
    {"mi_reallocf", MOVE_A_TO_B_OR_FREE},
    {"mi_expand", MOVE_A_TO_B_IN_PLACE}, {"mi__expand", MOVE_A_TO_B_IN_PLACE},
    {"mi_reallocn", MOVE_A_TO_B_TIMES_C}, {"mi_reallocarray", MOVE_A_TO_B_TIMES_C},
    {"mi_recalloc", MOVE_A_TO_B_TIMES_C}, {"mi_new_reallocn", MOVE_A_TO_B_TIMES_C},
    {"mi_recalloc_aligned", MOVE_A_TO_B_TIMES_C}, {"mi_recalloc_aligned_at", MOVE_A_TO_B_TIMES_C},
    {"mi_aligned_recalloc", MOVE_A_TO_B_TIMES_C},
    {"mi_aligned_offset_recalloc", MOVE_A_TO_B_TIMES_C},
    {"mi_free", FREE_A}, {"mi_cfree", FREE_A}, {"mi_ufree", FREE_A}, {"mi_free_small", FREE_A},
    {"mi_free_size", FREE_A}, {"mi_free_aligned", FREE_A}, {"mi_free_size_aligned", FREE_A},

    /* mimalloc's heaps */
    {"mi_heap_malloc", ALLOCATE_B}, {"mi_heap_zalloc", ALLOCATE_B},
    {"mi_heap_malloc_small", ALLOCATE_B}, {"mi_heap_zalloc_small", ALLOCATE_B},
    {"mi_heap_malloc_aligned", ALLOCATE_B}, {"mi_heap_malloc_aligned_at", ALLOCATE_B},
    {"mi_heap_zalloc_aligned", ALLOCATE_B}, {"mi_heap_zalloc_aligned_at", ALLOCATE_B},
    {"mi_heap_alloc_new", ALLOCATE_B}, {"mi_theap_malloc", ALLOCATE_B},
    {"mi_theap_zalloc", ALLOCATE_B}, {"mi_theap_malloc_small", ALLOCATE_B},
    {"mi_theap_zalloc_small", ALLOCATE_B}, {"mi_theap_malloc_aligned", ALLOCATE_B},
    {"mi_theap_zalloc_aligned", ALLOCATE_B},
    {"mi_heap_calloc", ALLOCATE_B_TIMES_C}, {"mi_heap_mallocn", ALLOCATE_B_TIMES_C},
    {"mi_heap_calloc_aligned", ALLOCATE_B_TIMES_C},
    {"mi_heap_calloc_aligned_at", ALLOCATE_B_TIMES_C}, {"mi_heap_alloc_new_n", ALLOCATE_B_TIMES_C},
    {"mi_theap_calloc", ALLOCATE_B_TIMES_C},
    {"mi_heap_strdup", ALLOCATE_TEXT}, {"mi_heap_strndup", ALLOCATE_TEXT},
    {"mi_heap_realloc", MOVE_B_TO_C}, {"mi_heap_rezalloc", MOVE_B_TO_C},
    {"mi_heap_realloc_aligned", MOVE_B_TO_C}, {"mi_heap_realloc_aligned_at", MOVE_B_TO_C},
    {"mi_heap_rezalloc_aligned", MOVE_B_TO_C}, {"mi_heap_rezalloc_aligned_at", MOVE_B_TO_C},
    {"mi_theap_realloc", MOVE_B_TO_C}, {"mi_theap_rezalloc", MOVE_B_TO_C},
    {"mi_heap_reallocf", MOVE_B_TO_C_OR_FREE},
    {"mi_heap_reallocn", MOVE_B_TO_C_TIMES_D}, {"mi_heap_recalloc", MOVE_B_TO_C_TIMES_D},
    {"mi_heap_recalloc_aligned", MOVE_B_TO_C_TIMES_D},
    {"mi_heap_recalloc_aligned_at", MOVE_B_TO_C_TIMES_D},
    {"mi_heap_new", ALLOCATORS_OWN_WORK}, {"mi_heap_new_ex", ALLOCATORS_OWN_WORK},
    {"mi_heap_new_in_arena", ALLOCATORS_OWN_WORK}, {"mi_heap_delete", ALLOCATORS_OWN_WORK},
    {"mi_heap_theap", ALLOCATORS_OWN_WORK}, {"mi_subproc_new", ALLOCATORS_OWN_WORK},
    {"mi_thread_done", ALLOCATORS_OWN_WORK}, {"_mi_thread_done", ALLOCATORS_OWN_WORK},
    {"mi_heap_destroy", MI_HEAP_DESTROY},
    {"mi_subproc_destroy", MI_SUBPROC_DESTROY},
};

// clang-format on

#define COUNT_ROWS(...) (sizeof((struct entry_point[]){__VA_ARGS__}) / sizeof(struct entry_point))

const struct entry_points glibc_entry_points = {rows, COUNT_ROWS(GLIBC_ROWS)};
const struct entry_points common_entry_points = {rows, COUNT_ROWS(COMMON_ROWS)};
const struct entry_points all_entry_points = {rows, sizeof rows / sizeof *rows};
