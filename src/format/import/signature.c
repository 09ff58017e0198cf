#include "format/import/parsers.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/names/demangle.h"

#include <stdlib.h>
#include <string.h>

static bool has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text), size = strlen(suffix);
    return length >= size && strcmp(text + length - size, suffix) == 0;
}

static void cut_qualifiers(char *text)
{
    static const char *const suffixes[] = {" &", " &&", " volatile", " const"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (has_suffix(text, suffixes[i]))
            text[strlen(text) - strlen(suffixes[i])] = '\0';
}

/* Whether there was a parameter list. "(below main)" is none. */
static bool cut_parameters(char *text)
{
    char *clone = strstr(text, " [clone ");
    if (clone)
        *clone = '\0';
    cut_qualifiers(text);
    size_t length = strlen(text);
    if (!length || text[length - 1] != ')' || has_suffix(text, "operator()"))
        return false;
    for (size_t depth = 0; --length;) {
        depth += (size_t)((text[length] == ')') - (text[length] == '('));
        if (!depth && text[length - 1] == ' ' && (length < 2 || text[length - 2] != '>'))
            return false;
        if (!depth) {
            text[length] = '\0';
            return true;
        }
    }
    return false;
}

/* Only templates have a return type, which ends at the last space outside brackets. */
static const char *skip_return_type(const char *text)
{
    const char *name = text;
    long depth = 0;
    for (const char *at = text; *at && (depth || strncmp(at, "operator", strlen("operator")));
         at++) {
        depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
        if (*at == ' ' && !depth && !text_starts_with(at, " const::"))
            name = at + 1;
    }
    return *name ? name : text;
}

char *name_in_signature(const char *signature)
{
    if (!strpbrk(signature, "( "))
        return demangle(signature);
    char *text = xstrdup(signature);
    bool is_template = cut_parameters(text) && text[strlen(text) - 1] == '>';
    char *name = xstrdup(is_template ? skip_return_type(text) : text);
    free(text);
    return name;
}
