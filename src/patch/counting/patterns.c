#include "patch/counting/patterns.h"

#include "base/memory.h"
#include "patch/decoder.h"
#include "symbol/names/demangle.h"

bool count_patterns_check_support(struct error *error)
{
#if defined(__x86_64__)
    return decoder_load() || FAIL(error, "--count needs the Capstone library; install libcapstone");
#else
    return FAIL(error, "--count patches the program's code, which Cairn can do only on x86-64");
#endif
}

bool count_patterns_add(count_patterns *patterns, const char *text, struct error *error)
{
    if (!*text)
        return FAIL(error, "--count takes a regular expression; '.' counts every function");
    regex_t *regex = xmalloc(sizeof *regex);
    int code = regcomp(regex, text, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char cause[128];
        regerror(code, regex, cause, sizeof cause);
        free(regex);
        regex = NULL;
        if (!strstr(text, "operator"))
            return FAIL(error, "'%s' is not a regular expression: %s", text, cause);
    }
    VEC_PUSH(*patterns, (struct count_pattern){text, regex, false});
    return true;
}

void count_patterns_free(count_patterns *patterns)
{
    VEC_EACH (pattern, *patterns) {
        if (pattern->regex)
            regfree(pattern->regex);
        free(pattern->regex);
    }
    VEC_FREE(*patterns);
}

static bool matches(const struct count_pattern *pattern, const char *name, const char *symbol)
{
    return strcmp(pattern->text, name) == 0 || strcmp(pattern->text, symbol) == 0 ||
           (pattern->regex && regexec(pattern->regex, name, 0, NULL, 0) == 0);
}

bool count_patterns_match(const count_patterns *patterns, const char *name, const char *symbol)
{
    bool any = false;
    VEC_EACH (pattern, *patterns)
        if ((!any || !pattern->has_matched) && matches(pattern, name, symbol)) {
            pattern->has_matched = true;
            any = true;
        }
    return any;
}

bool count_patterns_match_import(const count_patterns *patterns, const char *symbol)
{
    char *name = demangle(symbol);
    bool any = false;
    VEC_EACH (pattern, *patterns)
        any = any || matches(pattern, name, symbol);
    free(name);
    return any;
}
