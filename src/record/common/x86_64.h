#pragma once

#include <emmintrin.h>
#include <stdint.h>

/* ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15. */
#define PERF_REGISTER_MASK 0xff01ffu
#define PERF_REGISTER_ORDER 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15

/* rdi, rsi, rdx, r10, r8 and r9. While vfork waits, its return address is in the first. */
#define SYSCALL_REGISTER_ORDER 5, 4, 1, 10, 8, 9

#define VDSO_EXPORT_PREFIX "__vdso_"

typedef __m128i key_vector;

static inline key_vector spread_key(uint8_t key)
{
    return _mm_set1_epi8((char)key);
}

static inline uint32_t match_keys(const uint8_t *keys, key_vector wanted)
{
    const __m128i *vectors = (const __m128i *)keys;
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(vectors), wanted)) |
           (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(vectors + 1), wanted)) << 16;
}
