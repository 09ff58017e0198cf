#include "cli/common/options.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <math.h>
#include <string.h>

struct scale {
    const char *suffix;
    double factor;
};

/* The scales end in one without a suffix. Nothing needs no unit. */
static bool parse_scaled(const char *text, const struct scale *scales, double *amount)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || !(number >= 0))
        return false;
    end += *end == ' ';
    while (scales->suffix && strcmp(end, scales->suffix) != 0)
        scales++;
    *amount = number * scales->factor;
    return (scales->suffix || (!*end && number == 0)) && *amount < 0x1p63;
}

static bool parse_size(const char *text, double *amount)
{
    uint64_t bytes;
    if (!size_parse(text, &bytes))
        return false;
    *amount = (double)bytes;
    return true;
}

static bool parse_spacetime(const char *text, double *amount)
{
    const char *times = strstr(text, "*s") ? strstr(text, "*s") : strstr(text, "·s");
    char *size = check_allocation(strndup(text, times ? (size_t)(times - text) : strlen(text)));
    bool ok = parse_size(size, amount) && (times ? !strchr(times, 's')[1] : *amount == 0);
    free(size);
    return ok && (*amount *= 1000) < 0x1p63;
}

static bool parse_amount(const char *text, enum profile_unit unit, double *amount)
{
    static const struct scale counts[] = {{"", 1},    {"k", 1e3}, {"K", 1e3},
                                          {"M", 1e6}, {"G", 1e9}, {0}};
    static const struct scale times[] = {{"us", 1},  {"µs", 1},    {"ms", 1e3}, {"s", 1e6},
                                         {"m", 6e7}, {"h", 3.6e9}, {0}};
    switch (unit) {
    case PROFILE_UNIT_BYTES:
        return parse_size(text, amount);
    case PROFILE_UNIT_BYTE_MILLISECONDS:
        return parse_spacetime(text, amount);
    default:
        return parse_scaled(text, unit == PROFILE_UNIT_COUNT ? counts : times, amount);
    }
}

bool budget_parse(struct budget *budget, const char *limit, enum profile_unit unit, bool of_growth,
                  struct error *error)
{
    static const struct scale shares[] = {{"%", 0.01}, {0}};
    static const char *const examples[] = {
        [PROFILE_UNIT_COUNT] = "a count such as 1000 or 2M",
        [PROFILE_UNIT_BYTES] = "a size such as 4096, 512K or 64MiB",
        [PROFILE_UNIT_BYTE_MILLISECONDS] = "a size for a time, such as '10GiB*s'",
        [PROFILE_UNIT_MICROSECONDS] = "a time such as 500ms or 2s",
    };
    double amount = 0;
    if (of_growth && parse_scaled(limit, shares, &budget->share)) {
        budget->kind = BUDGET_GROWTH_SHARE;
        return true;
    }
    if (!parse_amount(limit, unit, &amount))
        return FAIL(error, "the budget of '%s' is %s%s, not '%s'", budget->metric,
                    of_growth ? "a share such as 5% or " : "", examples[unit], limit);
    budget->kind = of_growth ? BUDGET_GROWTH : BUDGET_MAX;
    budget->amount = (int64_t)round(amount);
    return true;
}
