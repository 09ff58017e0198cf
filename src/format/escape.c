#include "format/escape.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

char *escape_text(const char *text, const char *reserved)
{
    char *printable = text_printable(text, "");
    if (!strpbrk(printable, reserved))
        return printable;
    char *escaped = xmalloc(strlen(printable) * strlen("\\xNN") + 1), *end = escaped;
    for (const char *at = printable; *at; at++)
        end = strchr(reserved, *at) ? end + sprintf(end, "\\x%02x", *at) : mempcpy(end, at, 1);
    *end = 0;
    free(printable);
    return escaped;
}

void escape_write(const char *text, const char *reserved, FILE *stream)
{
    char *escaped = escape_text(text, reserved);
    fputs(escaped, stream);
    free(escaped);
}

void escape_write_command(const struct profile *profile, const char *reserved, FILE *stream)
{
    if (!profile->command.count || !profile->command.items[0])
        fputs("(unknown)", stream);
    for (size_t i = 0; i < profile->command.count; i++) {
        if (i)
            fputc(' ', stream);
        escape_write(profile_text(profile, profile->command.items[i]), reserved, stream);
    }
}
