#include "view/common/labels.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define ELLIPSIS "…"

/* Deeper arguments are collapsed in the first step, which bounds the steps. */
enum { MAX_KEPT_NESTING = 8 };

static bool is_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of the token at `at`: an operator whose angles are no brackets, or one byte. */
static size_t token_length(const char *name, const char *at)
{
    static const char *const operators[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                            "<=",  ">=",  "->",  "<",   ">"};
    size_t keyword = strlen("operator");
    if (strncmp(at, "operator", keyword) == 0 && (at == name || !is_word(at[-1])))
        for (size_t i = 0; i < COUNT_OF(operators); i++)
            if (text_starts_with(at + keyword, operators[i]))
                return keyword + strlen(operators[i]);
    return text_starts_with(at, "->") ? 2 : 1;
}

/* Rust's "<T as Trait>::f" and "m::<impl T>::f" name a scope and hold no arguments. */
static bool opens_scope(const char *name, const char *at)
{
    return at == name || text_starts_with(at, "<impl ");
}

/* Replaces the argument lists that lie within `kept` others by an ellipsis. */
static char *collapse(const char *name, size_t kept)
{
    char *result = xmalloc(strlen(name) * sizeof ELLIPSIS + 1), *end = result;
    size_t depth = 0;
    for (const char *at = name; *at;) {
        size_t length = token_length(name, at);
        if (*at == '>' && depth)
            depth--;
        if (depth <= kept)
            end = mempcpy(end, at, length);
        if (*at == '<' && (depth || !opens_scope(name, at)) && depth++ == kept && at[1] != '>')
            end = stpcpy(end, ELLIPSIS);
        at += length;
    }
    *end = 0;
    return result;
}

/* The first "::" outside all brackets, or NULL. */
static const char *find_scope_end(const char *name)
{
    size_t depth = 0;
    for (const char *at = name; *at; at += token_length(name, at)) {
        if (strchr("<({[", *at))
            depth++;
        else if (strchr(">)}]", *at) && depth)
            depth--;
        else if (!depth && text_starts_with(at, "::") &&
                 (at[2] != '<' || opens_scope(name, at + 2)))
            return at;
    }
    return NULL;
}

const char *function_last_part(const char *name)
{
    for (const char *end; (end = find_scope_end(name));)
        name = end + strlen("::");
    return name;
}

char *strip_template_arguments(const char *name)
{
    char *text = collapse(name, 0), *end = text;
    for (const char *at = text; *at;) {
        if (text_starts_with(at, "<" ELLIPSIS ">"))
            at += strlen("<" ELLIPSIS ">");
        else if (text_starts_with(at, "<>"))
            at += strlen("<>");
        else
            *end++ = *at++;
    }
    *end = 0;
    return text;
}

static const char *find_folder_end(const char *path)
{
    return strchr(path, '/');
}

/* Takes over printable text. */
static char *cut_end(char *text, size_t width)
{
    if (text_width(text) <= width)
        return text;
    char *cut = xasprintf("%.*s" ELLIPSIS, (int)text_prefix(text, width ? width - 1 : 0), text);
    free(text);
    return cut;
}

/* Takes over printable text, and drops parts from its start until it fits or one is left. */
static char *cut_start(char *text, size_t width, const char *(*find_part_end)(const char *))
{
    if (text_width(text) <= width)
        return text;
    const char *rest = text;
    for (const char *next = find_part_end(text); next; next = find_part_end(next + 1)) {
        rest = next;
        if (!rest[text_prefix(rest, width ? width - 1 : 0)])
            break;
    }
    char *cut = xasprintf("%s%s", rest == text ? "" : ELLIPSIS, rest);
    free(text);
    return cut_end(cut, width);
}

char *shorten_function(const char *name, size_t width)
{
    char *text = text_printable(name, "");
    for (size_t kept = MAX_KEPT_NESTING + 1; kept-- && text_width(text) > width;) {
        char *shorter = collapse(text, kept);
        free(text);
        text = shorter;
    }
    return cut_start(text, width, find_scope_end);
}

char *shorten_path(const char *path, size_t width)
{
    return cut_start(text_printable(path, ""), width, find_folder_end);
}

char *shorten_text(const char *text, size_t width)
{
    return cut_end(text_printable(text, ""), width);
}

bool is_main(const char *name)
{
    const char *colon = strchr(name, ':');
    return strcmp(name, "main") == 0 || (colon && strcmp(colon, "::main") == 0);
}
