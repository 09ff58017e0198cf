#include "symbol/kernel_symbols.h"

#include "base/memory.h"
#include "base/order.h"
#include "base/text.h"
#include "base/vec.h"
#include "symbol/names/demangle.h"

#include <stdio.h>
#include <string.h>

/* The list has no sizes, and code without symbols lies between that of modules. */
enum { MAX_FUNCTION_BYTES = 128 << 10, BUFFER_BYTES = 64 << 10 };

enum { USUAL_BYTES = 24 << 20 }; /* of memory, for the whole list */

struct kernel_symbol {
    uint64_t address;
    uint32_t name; /* its offset among the names; 0 for what is no function */
};

struct kernel_symbols {
    FILE *file; /* NULL once it is read */
    VEC(struct kernel_symbol) list;
    VEC(char) names;
    bool is_past_image; /* the kernel's own symbols come first and in order, those of modules not */
    char buffer[BUFFER_BYTES];
};

struct kernel_symbols *kernel_symbols_open(const char *path)
{
    struct kernel_symbols *symbols = xcalloc(1, sizeof *symbols);
    VEC_PUSH(symbols->names, '\0');
    if (headroom_can_spare(USUAL_BYTES) && (symbols->file = fopen(path, "re")))
        setvbuf(symbols->file, symbols->buffer, _IOFBF, sizeof symbols->buffer);
    return symbols;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    return a->address != b->address ? ORDER(a->address, b->address) : ORDER(a->name, b->name);
}

/* The linker's marks, such as _etext and __sched_text_start, share addresses with functions. */
static bool is_mark(const char *name)
{
    const char *text = name[0] == '_' ? strstr(name, "text") : NULL;
    return text && (strcmp(text, "text_start") == 0 || strcmp(text, "text_end") == 0 ||
                    (strcmp(text, "text") == 0 && !strstr(name, "context")));
}

/* Of several at one address, the first function counts, unless it is a 32-bit twin. */
static void add_symbol(struct kernel_symbols *symbols, struct kernel_symbol symbol)
{
    if (symbols->list.count &&
        symbols->list.items[symbols->list.count - 1].address == symbol.address) {
        struct kernel_symbol *last = &symbols->list.items[symbols->list.count - 1];
        const char *name = symbols->names.items + last->name;
        if (symbol.name && (!*name || text_starts_with(name, "__ia32_")))
            *last = symbol;
    } else {
        VEC_PUSH(symbols->list, symbol);
    }
}

/* Quicker than strtoull, and there are over 100,000. The digits are in lower case. */
static uint64_t read_address(char *text, char **rest)
{
    uint64_t address = 0;
    for (; *text > ' '; text++)
        address = address << 4 | (uint64_t)((*text & 0xf) + (*text > '9') * 9);
    *rest = text;
    return address;
}

/* "ADDRESS TYPE NAME", and "\t[MODULE]" for a module's. False at the end of what is of use. */
static bool read_symbol(struct kernel_symbols *symbols)
{
    char line[1024], *rest;
    if (!fgets_unlocked(line, sizeof line, symbols->file))
        return false;
    struct kernel_symbol symbol = {.address = read_address(line, &rest)};
    if (strnlen(rest, 4) < 4)
        return true;
    bool is_code = strchr("tTwW", rest[1]);
    if (!symbol.address)
        return !is_code;
    char *name = rest + 3, *end = name + strcspn(name, "\t\n");
    symbols->is_past_image |= *end == '\t';
    *end = '\0';
    if (is_code && !is_mark(name)) {
        size_t length = symbol_stem_length(name);
        symbol.name = (uint32_t)symbols->names.count;
        VEC_RESERVE(symbols->names, symbol.name + length + 1);
        *(char *)mempcpy(symbols->names.items + symbol.name, name, length) = '\0';
        symbols->names.count += length + 1;
    }
    add_symbol(symbols, symbol);
    return true;
}

static void read_past(struct kernel_symbols *symbols, uint64_t address)
{
    while (symbols->file && (symbols->is_past_image || !symbols->list.count ||
                             symbols->list.items[symbols->list.count - 1].address <= address)) {
        if (read_symbol(symbols))
            continue;
        fclose(symbols->file);
        symbols->file = NULL;
        if (symbols->is_past_image && symbols->list.count)
            qsort(symbols->list.items, symbols->list.count, sizeof *symbols->list.items,
                  compare_symbols);
    }
}

const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address)
{
    read_past(symbols, address);
    size_t low = 0;
    for (size_t high = symbols->list.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols->list.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct kernel_symbol *symbol = low ? &symbols->list.items[low - 1] : NULL;
    return symbol && symbol->name && address - symbol->address < MAX_FUNCTION_BYTES
               ? symbols->names.items + symbol->name
               : NULL;
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->file)
        fclose(symbols->file);
    VEC_FREE(symbols->list);
    VEC_FREE(symbols->names);
    free(symbols);
}
