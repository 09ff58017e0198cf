#include "view/common/labels.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct figure figure_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {0};
    char *end = figure.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return figure;
}

static struct figure binary(double value, const char *suffix)
{
    char size[SIZE_TEXT_BYTES];
    size_format(value, size);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%s", size, suffix);
    return figure;
}

struct figure figure_bytes(uint64_t bytes)
{
    return binary((double)bytes, "");
}

static struct figure duration(double value)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value, units[unit]);
    return figure;
}

struct figure figure_duration(uint64_t ns)
{
    return duration((double)ns);
}

/* Rounding never turns a part into 0% or 100%. */
struct figure figure_percent(int64_t part, int64_t total)
{
    if (!part || part == total)
        return part ? (struct figure){"100%"} : (struct figure){"0%"};
    double percent = 100 * (double)part / (double)total;
    struct figure figure;
    if (percent < 0 || percent > 100) { /* as a part of a difference can be */
        snprintf(figure.text, sizeof figure.text, "%s%.1f%%", percent < 0 ? "−" : "",
                 percent < 0 ? -percent : percent);
        return total ? figure : (struct figure){"–"};
    }
    if (percent < 0.05)
        return (struct figure){"<0.1%"};
    snprintf(figure.text, sizeof figure.text, "%.1f%%", percent > 99.9 ? 99.9 : percent);
    return figure;
}

struct figure figure_value(int64_t value, enum profile_unit unit)
{
    if (value < 0 && value != INT64_MIN) {
        struct figure figure;
        snprintf(figure.text, sizeof figure.text, "−%.36s", figure_value(-value, unit).text);
        return figure;
    }
    switch (unit) {
    case PROFILE_UNIT_BYTES:
        return figure_bytes((uint64_t)value);
    case PROFILE_UNIT_BYTE_MILLISECONDS:
        return binary((double)value / 1000, "·s");
    case PROFILE_UNIT_MICROSECONDS:
        return duration((double)value * 1000);
    default:
        return figure_count((uint64_t)value);
    }
}

struct figure figure_error(double share)
{
    struct figure figure;
    double percent = share * 100, scale = percent < 0.9 ? 10 : 1;
    snprintf(figure.text, sizeof figure.text, "±%.*f%%", percent && scale > 1,
             ceil(fmin(percent, 1e6) * scale) / scale);
    return figure;
}
