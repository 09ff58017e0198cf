/* Gives profiles of sample_profile.h holders. */
#pragma once

#include "sample_profile.h"

static inline void sample_scan(struct profile *profile, uint32_t process,
                               enum profile_moment moment, const char *mark, uint64_t time_ns)
{
    VEC_PUSH(profile->scans,
             (struct profile_scan){process, moment, sample_text(profile, mark), time_ns});
}

/* Adds a holder to the latest scan. */
static inline uint32_t sample_holder(struct profile *profile, uint32_t parent,
                                     enum holder_kind kind, const char *name, const char *type)
{
    return (uint32_t)VEC_PUSH(profile->holders,
                              (struct profile_holder){.scan = (uint32_t)profile->scans.count - 1,
                                                      .parent = parent,
                                                      .kind = kind,
                                                      .name = sample_text(profile, name),
                                                      .type = sample_text(profile, type)});
}

/* Gives the latest holder blocks of 100 bytes, from the stack of a row. */
static inline void sample_holding(struct profile *profile, size_t row, const char *type,
                                  uint64_t bytes)
{
    VEC_PUSH(profile->holdings,
             (struct profile_holding){(uint32_t)profile->holders.count - 1,
                                      profile->rows.items[row].stack, sample_text(profile, type),
                                      bytes, bytes / 100});
}

/* A scan that has one global. */
static inline void sample_plain_scan(struct profile *profile, uint32_t process,
                                     enum profile_moment moment, const char *mark, uint64_t time_ns,
                                     uint64_t bytes)
{
    sample_scan(profile, process, moment, mark, time_ns);
    sample_holder(profile, PROFILE_NONE, HOLDER_GLOBAL, "cache", "Cache");
    sample_holding(profile, 0, "Entry", bytes);
}

/* Few names in many holders, so that paths repeat. Each process is scanned at each moment. */
static inline void sample_random_holders(struct profile *profile, uint64_t seed)
{
    static const char *const names[] = {"", "a", "b", "c"};
#define ANY_NAME names[random_below(&seed, COUNT_OF(names))]
    for (uint32_t i = 0; i < 3 * profile->processes.count; i++) {
        sample_scan(profile, i / 3, i % 3, i % 3 == MOMENT_MARK ? "warm" : "", 1000 - i);
        size_t first = profile->holders.count;
        for (size_t count = 0; count < 30; count++) {
            uint32_t parent =
                count < 3 ? PROFILE_NONE : (uint32_t)(first + random_below(&seed, count));
            enum holder_kind kind = random_below(&seed, HOLDER_REST + 2);
            const char *name = ANY_NAME;
            sample_holder(profile, parent, kind, name, ANY_NAME);
            for (uint64_t left = random_below(&seed, 3); left; left--) {
                size_t row = random_below(&seed, profile->rows.count);
                uint64_t bytes = random_below(&seed, 1 << 20);
                sample_holding(profile, row, ANY_NAME, bytes);
            }
        }
    }
#undef ANY_NAME
}
