#pragma once

#include <arm_neon.h>
#include <stdint.h>

/* x0 to x30, sp and pc. */
#define PERF_REGISTER_MASK 0x1ffffffffu
#define PERF_REGISTER_ORDER                                                                       \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, \
        26, 27, 28, 29, 30, 31, 32

#define SYSCALL_REGISTER_ORDER 0, 1, 2, 3, 4, 5

#define VDSO_EXPORT_PREFIX "__kernel_"

typedef uint8x16_t key_vector;

static inline key_vector spread_key(uint8_t key)
{
    return vdupq_n_u8(key);
}

static inline uint32_t match_keys(const uint8_t *keys, key_vector wanted)
{
    /* Each match keeps its own bit of a byte, and three rounds add up eight neighbours. */
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    uint8x16_t sums = vpaddq_u8(vandq_u8(vceqq_u8(vld1q_u8(keys), wanted), bits),
                                vandq_u8(vceqq_u8(vld1q_u8(keys + 16), wanted), bits));
    sums = vpaddq_u8(sums, sums);
    return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(sums, sums)), 0);
}
