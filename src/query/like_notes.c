#include "query/like_notes.h"

#include <ctype.h>
#include <string.h>

#define FIGURE "0123456789.,"

bool notes_are_alike(const char *a, const char *b)
{
    for (bool starts_word = true; *a && *b;) {
        if (starts_word && isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, FIGURE);
            b += strspn(b, FIGURE);
            continue;
        }
        starts_word = *a == ' ';
        if (*a++ != *b++)
            return false;
    }
    return *a == *b;
}

const char *notes_find_like(const struct notes *notes, const char *text)
{
    VEC_EACH (own, notes->texts)
        if (notes_are_alike(*own, text))
            return *own;
    return NULL;
}
