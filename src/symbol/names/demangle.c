#include "symbol/names/demangle.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/vec.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LIBIBERTY_H /* skips libiberty.h, which declares an xmalloc of its own */
#include <libiberty/demangle.h>

/* libiberty's own limit of 1,024 bytes is too low for real templates. It takes a few hundred bytes
 * of stack for each byte of a name. */
enum { MAX_MANGLED_LENGTH = 8192 };

enum {
    /* A symbol refers back to its own parts, so each few bytes of it can double the name. */
    MAX_DEMANGLED_LENGTH = 256 << 10,
    MAX_D_ESTIMATE = 4 << 20,
    CUT_HEAD = 3000,
    CUT_TAIL = 1000,
};

#define CUT_MARK "...#%08x..."

static bool is_within_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The hash of `identity` keeps apart the names that are cut alike. */
static char *join_ends(const char *name, const char *tail, const char *identity)
{
    uint64_t hash = 0;
    for (; *identity; identity++)
        hash = hash_mix(hash ^ (uint8_t)*identity);
    int head = CUT_HEAD;
    while (head && is_within_character(name[head]))
        head--;
    while (is_within_character(*tail))
        tail++;
    return xasprintf("%.*s" CUT_MARK "%s", head, name, (unsigned)hash, tail);
}

char *name_cut(const char *name)
{
    size_t length = strlen(name);
    return length > MAX_NAME_LENGTH ? join_ends(name, name + length - CUT_TAIL, name)
                                    : xstrdup(name);
}

struct function_name *function_name_new(const char *readable, const char *linkage)
{
    char *texts[] = {name_cut(readable), name_cut(linkage)};
    size_t readable_size = strlen(texts[0]) + 1, linkage_size = strlen(texts[1]) + 1;
    struct function_name *name = xmalloc(sizeof *name + readable_size + linkage_size);
    memcpy(name->readable, texts[0], readable_size);
    name->linkage = memcpy(name->readable + readable_size, texts[1], linkage_size);
    free(texts[0]);
    free(texts[1]);
    return name;
}

bool is_mangled(const char *symbol)
{
    if (text_starts_with(symbol, "_D"))
        return isdigit((unsigned char)symbol[2]) || strcmp(symbol, "_Dmain") == 0;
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

struct printer {
    VEC(char) text;
    jmp_buf too_long;
};

static void print_part(const char *part, size_t length, void *context)
{
    struct printer *printer = context;
    VEC_RESERVE(printer->text, printer->text.count + length + 1);
    memcpy(printer->text.items + printer->text.count, part, length);
    printer->text.items[printer->text.count += length] = '\0';
    if (printer->text.count > MAX_DEMANGLED_LENGTH)
        longjmp(printer->too_long, 1); /* these forms of the demanglers work on the stack */
}

typedef int demangler(const char *, int, demangle_callbackref, void *);

static bool print_name(struct printer *printer, demangler *print, const char *symbol, int options)
{
    if (setjmp(printer->too_long))
        return true;
    return print(symbol, options, print_part, printer) && printer->text.count;
}

/* NULL if the symbol is not the demangler's. */
static char *demangle_with(demangler *print, const char *symbol, int options)
{
    struct printer printer = {0};
    char *name = NULL;
    if (print_name(&printer, print, symbol, options))
        name = printer.text.count > MAX_DEMANGLED_LENGTH ? join_ends(printer.text.items, "", symbol)
                                                         : name_cut(printer.text.items);
    VEC_FREE(printer.text);
    return name;
}

static char *demangle_cxx(const char *symbol)
{
    char *name = demangle_with(cplus_demangle_v3_callback, symbol, DMGL_NO_RECURSE_LIMIT);
    if (name) {
        erase_abi_tags(name);
        erase_inner_parameters(name, symbol[2] == 'T' || symbol[2] == 'G');
    }
    return name;
}

/* For D's demangler. libiberty's own would bring a second xmalloc along. */
void *xrealloc(void *block, size_t size);
void *xrealloc(void *block, size_t size)
{
    return xreallocarray(block, size, 1);
}

/* How far back a reference leads: the letters after its Q are a number in base 26, whose last digit
 * is in lower case. 0 if there is none within `limit`. */
static size_t d_reference_distance(const char *letters, size_t limit)
{
    size_t distance = 0;
    for (; isupper((unsigned char)*letters) && distance <= limit; letters++)
        distance = distance * 26 + (size_t)(*letters - 'A');
    distance = distance * 26 + (size_t)(*letters - 'a');
    return islower((unsigned char)*letters) && distance <= limit ? distance : 0;
}

/* D's demangler cannot be stopped, so this bounds its work beforehand. A reference repeats either
 * one identifier or a type, which is at most all that lies between the two. */
static bool is_d_name_bounded(const char *symbol)
{
    size_t length = strlen(symbol), at = 0;
    uint64_t *sizes = xcalloc(length + 1, sizeof *sizes); /* of what comes before each byte */
    for (; at < length && sizes[at] <= MAX_D_ESTIMATE; at++) {
        size_t distance = symbol[at] == 'Q' ? d_reference_distance(symbol + at + 1, at) : 0;
        const char *target = symbol + at - distance;
        uint64_t repeated = distance && isdigit((unsigned char)*target)
                                ? MIN(strtoul(target, NULL, 10), length)
                                : sizes[at] - sizes[at - distance];
        sizes[at + 1] = sizes[at] + 1 + repeated;
    }
    bool is_bounded = sizes[at] <= MAX_D_ESTIMATE;
    free(sizes);
    return is_bounded;
}

/* Template arguments are in parentheses too, but follow a '!'. */
static void erase_d_parameters(char *name)
{
    char *out = name;
    bool is_kept = true;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (!depth && *at == '(')
            is_kept = out > name && out[-1] == '!';
        is_kept |= !depth && *at == '.';
        depth += (*at == '(') - (*at == ')' && depth);
        if (is_kept)
            *out++ = *at;
    }
    *out = '\0';
}

static char *demangle_d(const char *symbol)
{
    char *whole = is_d_name_bounded(symbol) ? dlang_demangle(symbol, DMGL_NO_OPTS) : NULL;
    if (!whole)
        return NULL;
    erase_d_parameters(whole);
    char *name = name_cut(whole);
    free(whole);
    return name;
}

static char *demangle_stem(const char *stem)
{
    if (stem[1] == 'D')
        return demangle_d(stem);
    /* A legacy Rust name is also a valid C++ one. */
    bool may_be_rust = stem[1] == 'R' || strstr(stem, "17h");
    char *name = may_be_rust ? demangle_with(rust_demangle_callback, stem, DMGL_NO_OPTS) : NULL;
    return name ? name : demangle_cxx(stem);
}

char *demangle(const char *symbol)
{
    size_t length = symbol_stem_length(symbol);
    char *stem = check_allocation(strndup(symbol, length));
    char *name = is_mangled(stem) && length <= MAX_MANGLED_LENGTH ? demangle_stem(stem) : NULL;
    if (!name)
        name = name_cut(stem);
    free(stem);
    return name;
}
