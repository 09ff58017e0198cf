/* Sampling by bytes: marks fall at random along the bytes that a thread allocates, and a block that
 * a mark falls in is sampled. Each block counts one byte more, so an empty one has a chance too.
 *
 * There is no floating point here, which would touch the flags of the program's own. */
#pragma once

#include <stdint.h>

enum { POISSON_MAX_MEAN = 1 << 30 };

/* splitmix64. */
static inline uint64_t poisson_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return value ^ value >> 31;
}

/* The whole bytes before the next mark: -mean × ln(u), rounded down, for a uniform u. */
static inline uint64_t poisson_gap(uint64_t *state, uint64_t mean)
{
    const unsigned fraction_bits = 24;
    const uint64_t ln_2 = 0xb17217f8; /* × 2^32 */
    uint64_t uniform = poisson_random(state) | 1;
    unsigned zeros = (unsigned)__builtin_clzll(uniform);
    /* Squaring a mantissa between 1 and 2 gives the next bit of its logarithm. */
    uint64_t mantissa = uniform << zeros >> 32, logarithm = 0;
    for (unsigned i = 0; i < fraction_bits; i++) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t bit = mantissa >> 32;
        mantissa >>= bit;
        logarithm = logarithm << 1 | bit;
    }
    uint64_t minus_log2 = ((uint64_t)(zeros + 1) << fraction_bits) - logarithm;
    return (uint64_t)((__uint128_t)(minus_log2 * mean) * ln_2 >> (32 + fraction_bits));
}
