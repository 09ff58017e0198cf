#include "base/text.h"

#include "base/memory.h"

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static bool changes_direction(wchar_t code)
{
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

struct character {
    size_t size;
    int width; /* -1: not printable */
};

static struct character first_character(const char *text)
{
    unsigned char byte = (unsigned char)*text;
    if (byte < 0x80)
        return (struct character){1, byte >= ' ' && byte != 0x7f ? 1 : -1};

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    locale_t previous = uselocale(utf8);
    wchar_t code;
    size_t available = strnlen(text, 4), size = mbrtowc(&code, text, available, &(mbstate_t){0});
    struct character character = {1, -1};
    if (size <= available)
        character = (struct character){size, changes_direction(code) ? -1 : wcwidth(code)};
    uselocale(previous);
    return character;
}

char *text_printable(const char *text, const char *kept)
{
    char *copy = xmalloc(strlen(text) * strlen("\\xNN") + 1), *end = copy;
    while (*text) {
        struct character character = first_character(text);
        if (character.width >= 0 || strchr(kept, *text)) {
            end = mempcpy(end, text, character.size);
            text += character.size;
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char)*text++);
        }
    }
    *end = 0;
    return xreallocarray(copy, (size_t)(end - copy) + 1, 1);
}

/* Steps over at most `limit` columns, and returns how many. */
static size_t advance(const char **text, size_t limit)
{
    size_t width = 0;
    while (**text) {
        struct character character = first_character(*text);
        size_t columns = character.width < 0 ? 1 : (size_t)character.width;
        if (width + columns > limit)
            break;
        width += columns;
        *text += character.size;
    }
    return width;
}

size_t text_width(const char *text)
{
    return advance(&text, (size_t)-1);
}

size_t text_prefix(const char *text, size_t width)
{
    const char *end = text;
    advance(&end, width);
    return (size_t)(end - text);
}

void text_add_line(char **text, const char *line)
{
    char *longer = *text ? xasprintf("%s\n%s", *text, line) : xstrdup(line);
    free(*text);
    *text = longer;
}
