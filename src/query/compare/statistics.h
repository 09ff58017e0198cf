/* Estimates from repeated runs. They rest on ranks, so a run that the machine disturbed moves them
 * little. Values are in any order. Two samples have the same count, of at least 2. */
#pragma once

#include <stddef.h>

enum confidence { CONFIDENCE_95, CONFIDENCE_99 };

/* A confidence interval. */
struct bracket {
    double low, high;
};

/* The indexes of the values that are left without the lowest and the highest fifth. The caller
 * frees them. */
size_t *statistics_middle(const double *values, size_t count, size_t *kept);

/* The mean of those values. */
double statistics_typical(const double *values, size_t count);

/* The median distance from the median, scaled to be the standard deviation of normal values. */
double statistics_spread(const double *values, size_t count);

/* How much higher `new` lies than `old`. */
struct bracket statistics_shift(const double *old, const double *new, size_t count,
                                enum confidence confidence);

enum speed_verdict { VERDICT_SAME, VERDICT_FASTER, VERDICT_SLOWER };

struct speedup {
    double ratio;               /* the old typical time over the new */
    struct bracket interval;    /* at 95% */
    enum speed_verdict verdict; /* a difference needs 99%, and STATISTICS_LEAST_DIFFERENCE */
};

/* The size of the environment, or the order of linking, moves a time by about this share. */
#define STATISTICS_LEAST_DIFFERENCE 0.01

/* Times are above 0. */
struct speedup statistics_speedup(const double *old, const double *new, size_t count);
