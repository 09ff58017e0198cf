/* Numbers as people read them. */
#pragma once

#include "profile/profile.h"

/* Returned by value, so `figure_bytes(n).text` lasts to the end of its statement. */
struct figure {
    char text[40];
};

struct figure figure_count(uint64_t count); /* 2,133,657 */
struct figure figure_bytes(uint64_t bytes); /* 512 B, 10.5 MiB, 167 KiB */
struct figure figure_duration(uint64_t ns); /* 250 ns, 12.5 ms, 2.41 s */
struct figure figure_percent(int64_t part, int64_t total);
struct figure figure_error(double share); /* ±0.4%, ±12% */
struct figure figure_value(int64_t value, enum profile_unit unit);
