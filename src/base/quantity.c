#include "base/quantity.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool count_parse(const char *text, size_t *count)
{
    char *end;
    errno = 0;
    *count = strtoul(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

bool size_parse(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    char *end;
    double number = strtod(text, &end);
    bool has_number = end != text;
    end += *end == ' ';
    const char *prefix = *end ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;
    if (prefix) {
        number *= (double)((uint64_t)1 << 10 * (prefix - prefixes + 1));
        end += end[1] == 'i' ? 2 : 1;
    }
    end += *end == 'B';
    if (!has_number || *end || !(number >= 0 && number < 0x1p63))
        return false;
    *bytes = (uint64_t)number;
    return true;
}

bool duration_parse(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"us", 1e3}, {"µs", 1e3}, {"ms", 1e6},  {"s", 1e9},
                 {"", 1e9},   {"m", 60e9}, {"h", 3600e9}};
    char *end;
    double number = strtod(text, &end);
    bool has_number = end != text;
    end += *end == ' ';
    for (size_t i = 0; i < COUNT_OF(units) && has_number; i++) {
        if (strcmp(end, units[i].name) == 0 && number >= 0 && number * units[i].ns < 0x1p62) {
            *ns = (uint64_t)(number * units[i].ns);
            return true;
        }
    }
    return false;
}

void size_format(double bytes, char text[SIZE_TEXT_BYTES])
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    int decimals = bytes >= 99.95 || (!unit && bytes == (int)bytes) ? 0 : bytes < 0.1 ? 3 : 1;
    snprintf(text, SIZE_TEXT_BYTES, "%.*f %s", decimals, bytes, units[unit]);
}
