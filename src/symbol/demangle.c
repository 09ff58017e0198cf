#include "symbol/demangle.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define LIBIBERTY_H /* skips libiberty.h, which declares an xmalloc of its own */
#include <libiberty/demangle.h>

/* libiberty's own limit of 1,024 bytes is too low for real templates. It takes a few hundred bytes
 * of stack for each byte of a name. */
enum { MAX_MANGLED_LENGTH = 8192 };

struct function_name *function_name_new(const char *readable, const char *linkage)
{
    size_t readable_size = strlen(readable) + 1, linkage_size = strlen(linkage) + 1;
    struct function_name *name = xmalloc(sizeof *name + readable_size + linkage_size);
    memcpy(name->readable, readable, readable_size);
    name->linkage = memcpy(name->readable + readable_size, linkage, linkage_size);
    name->readable[readable_size - 1] = name->readable[readable_size + linkage_size - 1] = '\0';
    return name;
}

bool is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* Other dots belong to the name, as in Go and in Rust's legacy mangling. */
static bool is_clone_suffix(const char *after_dot)
{
    static const char *const kinds[] = {"cold",   "constprop",  "isra",       "llvm",
                                        "part",   "lto_priv",   "localalias", "_omp_fn",
                                        "__uniq", "specialized"};
    size_t length = strcspn(after_dot, ".@");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strlen(kinds[i]) == length && memcmp(after_dot, kinds[i], length) == 0)
            return true;
    return length && strspn(after_dot, "0123456789") == length;
}

size_t symbol_stem_length(const char *symbol)
{
    if (!*symbol)
        return 0;
    const char *end = symbol;
    do
        end += 1 + strcspn(end + 1, ".@");
    while (*end == '.' && (end[-1] == '.' || !is_clone_suffix(end + 1)));
    return (size_t)(end - symbol);
}

static void erase(char *start, const char *end)
{
    memmove(start, end, strlen(end) + 1);
}

static void erase_abi_tags(char *name)
{
    for (char *end; (name = strstr(name, "[abi:")) && (end = strchr(name, ']'));)
        erase(name, end + 1);
}

static char *opening_parenthesis(const char *name, char *closing)
{
    int depth = 0;
    for (char *at = closing; at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return at;
    }
    return NULL;
}

static char *skip_qualifiers(char *text)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (text_starts_with(text, qualifiers[i]))
            text += strlen(qualifiers[i]);
    return text;
}

/* libiberty keeps the parameters of a thunk's target, and of a function that encloses a lambda or
 * a local class. */
static void erase_inner_parameters(char *name, bool is_thunk)
{
    for (char *closing = name; (closing = strchr(closing, ')'));) {
        char *end = skip_qualifiers(closing + 1);
        bool ends_function = text_starts_with(end, "::") || (is_thunk && !*end);
        char *opening = ends_function ? opening_parenthesis(name, closing) : NULL;
        /* Neither "(anonymous namespace)::" nor "decltype (x)::" follows a name directly. */
        if (opening && !isspace((unsigned char)opening[-1]) &&
            !text_starts_with(opening, "(anonymous namespace)")) {
            erase(opening, end);
            closing = opening;
        } else {
            closing++;
        }
    }
}

static char *demangle_cxx(const char *symbol)
{
    char *name = cplus_demangle_v3(symbol, DMGL_NO_RECURSE_LIMIT);
    if (name) {
        erase_abi_tags(name);
        erase_inner_parameters(name, symbol[2] == 'T' || symbol[2] == 'G');
    }
    return name;
}

char *demangle(const char *symbol)
{
    size_t length = symbol_stem_length(symbol);
    char *stem = check_allocation(strndup(symbol, length));
    if (!is_mangled(stem) || length > MAX_MANGLED_LENGTH)
        return stem;

    /* A legacy Rust name is also a valid C++ one. */
    bool may_be_rust = stem[1] == 'R' || strstr(stem, "17h");
    char *name = may_be_rust ? rust_demangle(stem, DMGL_NO_OPTS) : NULL;
    if (!name)
        name = demangle_cxx(stem);
    if (!name)
        return stem;
    free(stem);
    return name;
}
