#include "symbol/names/type_name.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/vec.h"

#include <ctype.h>

enum { MAX_NESTING = 32, MAX_INPUT = 64 << 10 };

struct rewriter {
    const char *at;
    bool is_rust;
    VEC(char) text; /* always terminated */
};

static const char *const hidden_scopes[] = {
    "std::",
    "__cxx11::",
    "__1::",
    "__ndk1::",
    "__detail::",
    "__gnu_cxx::",
    "(anonymous namespace)::",
};

static const char *const cxx_defaults[] = {
    "allocator<", "char_traits<",    "less<",     "hash<",
    "equal_to<",  "default_delete<", "_S_atomic", "(_Lock_policy)",
};
static const char *const rust_defaults[] = {"Global", "RandomState"};

static const struct {
    const char *name, *argument;
} own_defaults[] = {
    {"queue", "deque<"},      {"stack", "deque<"},      {"priority_queue", "vector<"},
    {"LazyLock", "fn() -> "}, {"LazyCell", "fn() -> "}, {"Lazy", "fn() -> "},
};

static const char *const named_by_value[] = {
    "_Sp_counted_ptr_inplace", "__shared_ptr_emplace", "RcInner", "ArcInner", "RcBox",
};

/* Longer ones first. */
static const struct {
    const char *written, *meant;
} spellings[] =
    {
        {"long long unsigned int", "unsigned long long"},
        {"long unsigned int", "unsigned long"},
        {"short unsigned int", "unsigned short"},
        {"long long int", "long long"},
        {"long int", "long"},
        {"short int", "short"},
},
  aliases[] = {
      {"basic_string<char>", "string"},
      {"basic_string<wchar_t>", "wstring"},
      {"basic_string_view<char>", "string_view"},
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

static void cut(struct rewriter *rewriter, size_t length)
{
    VEC_RESERVE(rewriter->text, length + 1);
    rewriter->text.items[rewriter->text.count = length] = '\0';
}

static void append(struct rewriter *rewriter, const char *bytes, size_t count)
{
    size_t length = rewriter->text.count;
    cut(rewriter, length + count);
    memcpy(rewriter->text.items + length, bytes, count);
}

static void erase(struct rewriter *rewriter, size_t start, size_t end)
{
    char *text = rewriter->text.items;
    memmove(text + start, text + end, rewriter->text.count - end);
    cut(rewriter, rewriter->text.count - (end - start));
}

/* Where the word that ends the text so far begins. */
static size_t last_word(const struct rewriter *rewriter)
{
    size_t start = rewriter->text.count;
    while (start && is_word_byte(rewriter->text.items[start - 1]))
        start--;
    return start;
}

static bool is_among(const char *text, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i][strlen(list[i]) - 1] == '<' || list[i][0] == '('
                ? text_starts_with(text, list[i])
                : strcmp(text, list[i]) == 0)
            return true;
    return false;
}

static bool is_default_argument(const struct rewriter *rewriter, const char *argument)
{
    return rewriter->is_rust ? is_among(argument, rust_defaults, COUNT_OF(rust_defaults))
                             : is_among(argument, cxx_defaults, COUNT_OF(cxx_defaults));
}

static bool skip_scope(struct rewriter *rewriter)
{
    const char *end = rewriter->at;
    if (rewriter->is_rust) {
        bool is_braced = *end == '{';
        for (end += is_braced; is_word_byte(*end) || (is_braced && *end == '#');)
            end++;
        end += is_braced && *end == '}';
        if (end == rewriter->at || !text_starts_with(end, "::"))
            return false;
        rewriter->at = end + 2;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(hidden_scopes); i++) {
        if (text_starts_with(end, hidden_scopes[i])) {
            rewriter->at += strlen(hidden_scopes[i]);
            return true;
        }
    }
    return false;
}

static bool respell(struct rewriter *rewriter)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t length = strlen(spellings[i].written);
        if (text_starts_with(rewriter->at, spellings[i].written) &&
            !is_word_byte(rewriter->at[length])) {
            append(rewriter, spellings[i].meant, strlen(spellings[i].meant));
            rewriter->at += length;
            return true;
        }
    }
    return false;
}

static void rewrite(struct rewriter *rewriter, int depth);

/* From just after the '<' that follows a template's name. */
static void rewrite_arguments(struct rewriter *rewriter, int depth)
{
    size_t start = last_word(rewriter);
    const char *name = rewriter->text.items + start;
    bool is_wrapper = is_among(name, named_by_value, COUNT_OF(named_by_value));
    const char *own_default = NULL;
    for (size_t i = 0; i < COUNT_OF(own_defaults); i++)
        if (strcmp(name, own_defaults[i].name) == 0)
            own_default = own_defaults[i].argument;
    append(rewriter, "<", 1);
    size_t first = rewriter->text.count;
    rewrite(rewriter, depth + 1);
    size_t first_end = rewriter->text.count, kept = first_end;
    while (*rewriter->at == ',') {
        rewriter->at += 1 + strspn(rewriter->at + 1, " ");
        append(rewriter, ", ", 2);
        size_t argument = rewriter->text.count;
        rewrite(rewriter, depth + 1);
        const char *text = rewriter->text.items + argument;
        if (!is_default_argument(rewriter, text) &&
            !(own_default && text_starts_with(text, own_default)))
            kept = rewriter->text.count;
    }
    rewriter->at += *rewriter->at == '>';
    cut(rewriter, is_wrapper ? first_end : kept);
    if (is_wrapper) {
        erase(rewriter, start, first);
        return;
    }
    append(rewriter, ">", 1);
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcmp(rewriter->text.items + start, aliases[i].written) == 0) {
            cut(rewriter, start);
            append(rewriter, aliases[i].meant, strlen(aliases[i].meant));
        }
    }
}

/* Up to the end of the name, or below the top, of one argument. */
static void rewrite(struct rewriter *rewriter, int depth)
{
    for (int brackets = 0; *rewriter->at;) {
        const char *at = rewriter->at;
        if (depth && (*at == '>' || (*at == ',' && brackets <= 0)))
            return;
        if (skip_scope(rewriter) || respell(rewriter))
            continue;
        size_t length = text_starts_with(at, "->") ? 2 : 1;
        while (is_word_byte(*at) && is_word_byte(at[length]))
            length++;
        brackets += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        rewriter->at += length;
        if (*at == '<' && depth < MAX_NESTING)
            rewrite_arguments(rewriter, depth);
        else if (*at != ' ' || !strchr(rewriter->is_rust ? ">" : ">*&[", at[1]))
            append(rewriter, at, length);
    }
}

char *type_name_shorten(const char *name, bool is_rust)
{
    char *input = check_allocation(strndup(name, MAX_INPUT));
    struct rewriter rewriter = {.at = input, .is_rust = is_rust};
    cut(&rewriter, 0);
    rewrite(&rewriter, 0);
    free(input);
    if (rewriter.text.count > MAX_TYPE_NAME) {
        size_t length = MAX_TYPE_NAME - strlen("...");
        while (length && (rewriter.text.items[length] & 0xc0) == 0x80)
            length--;
        cut(&rewriter, length);
        append(&rewriter, "...", strlen("..."));
    }
    return rewriter.text.items;
}
