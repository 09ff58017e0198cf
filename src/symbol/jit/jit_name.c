#include "symbol/jit/jit_name.h"

#include "base/memory.h"
#include "base/text.h"
#include "symbol/names/demangle.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *after_prefix(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Cuts ":123" off the end and gives the number, or 0. */
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':'), *end;
    if (!colon || !isdigit((unsigned char)colon[1]))
        return 0;
    unsigned long number = strtoul(colon + 1, &end, 10);
    if (*end || number > INT32_MAX)
        return 0;
    *colon = '\0';
    return (uint32_t)number;
}

/* Both the function ("get size") and its script may hold spaces. */
static const char *find_script(const char *text)
{
    for (const char *space = text; (space = strchr(space, ' ')); space++)
        if (space[1] == '/' || after_prefix(space, " file:"))
            return space;
    return strrchr(text, ' ');
}

/* "TIER FUNCTION SCRIPT:LINE:COLUMN", with nothing between the first two. */
static struct jit_name parse_javascript(const char *text)
{
    text += strspn(text, "*^~+'");
    const char *space = find_script(text), *script = space ? space + 1 : "";
    const char *local = after_prefix(script, "file://");
    struct jit_name name = {.file = xstrdup(local ? local : script)};
    uint32_t last = cut_number(name.file), before = cut_number(name.file);
    name.line = before ? before : last;
    int length = (int)(space ? (size_t)(space - text) : strlen(text));
    name.function = length      ? xasprintf("%.*s", length, text)
                    : name.line ? xasprintf("(anonymous %s:%u)", basename(name.file), name.line)
                                : xstrdup("(anonymous)");
    return name;
}

/* "long pkg.Class.method(int, int)" from HotSpot, or "Lpkg/Class;method(II)J" from its agents.
 * NULL for anything else. */
static char *parse_java(const char *text)
{
    const char *open = strchr(text, '('), *space = strchr(text, ' '), *end = strchr(text, ';');
    char *method;
    if (open && !space && text[0] == 'L' && end && end < open) {
        method = xasprintf("%.*s", (int)(open - text - 1), text + 1);
        for (char *at = method; (at = strpbrk(at, "/;"));)
            *at = '.';
    } else if (open && space && space < open && text[strlen(text) - 1] == ')' &&
               strpbrk(space + 1, " (") == open && memchr(space, '.', (size_t)(open - space))) {
        method = xasprintf("%.*s", (int)(open - space - 1), space + 1);
    } else {
        return NULL;
    }
    /* The class of a lambda ends in its address, which differs from run to run. */
    char *address = strstr(method, "/0x"), *rest = address ? strchr(address, '.') : NULL;
    if (rest)
        memmove(address, rest, strlen(rest) + 1);
    return method;
}

static struct jit_name parse(const char *text)
{
    static const char *const javascript[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:"};
    const char *rest;
    for (size_t i = 0; i < COUNT_OF(javascript); i++)
        if ((rest = after_prefix(text, javascript[i])) && *rest != ':')
            return parse_javascript(rest);

    char *function;
    /* V8 runs copies of its built-in code, which get the names that the originals have. */
    if ((rest = after_prefix(text, "Builtin:")))
        function = xasprintf("Builtins_%s", rest);
    else if ((rest = after_prefix(text, "BytecodeHandler:")))
        function = xasprintf("Builtins_%sHandler", rest);
    else if (is_mangled(text))
        function = demangle(text);
    else if (after_prefix(text, "RegExp:") || !(function = parse_java(text)))
        function = xstrdup(text);
    return (struct jit_name){function, xstrdup(""), 0};
}

struct jit_name jit_name_parse(const char *text)
{
    char *cut = name_cut(text);
    struct jit_name name = parse(cut);
    free(cut);
    return name;
}

void jit_name_free(struct jit_name *name)
{
    free(name->function);
    free(name->file);
}
