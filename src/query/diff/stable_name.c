/* Names without what changes from one build to the next. */
#include "query/diff/matching.h"

#include "base/memory.h"

#include <string.h>

static const char unstable_parts[] =
    " \\[clone [^]]*\\]| \\(\\.llvm\\.[0-9]+\\)|"
    "(\\.(cold|constprop|isra|llvm|part|lto_priv|localalias|__uniq|specialized)(\\.[0-9]+)*)+$|"
    "@@?[A-Z][A-Za-z0-9_.]*$|::h[0-9a-f]{16}$|\\[[0-9a-f]{8,16}\\]|'[0-9]+$";

void stable_names_init(struct stable_names *names)
{
    *names = (struct stable_names){0};
    check_allocation(regcomp(&names->unstable, unstable_parts, REG_EXTENDED) == 0 ? names : NULL);
}

void stable_names_free(struct stable_names *names)
{
    string_table_free(&names->texts);
    regfree(&names->unstable);
}

string_id stable_name(struct stable_names *names, const char *function_name)
{
    /* Most names need no search, which is slow. */
    if (!strpbrk(function_name, ".[@'") && !strstr(function_name, "::h"))
        return string_table_add(&names->texts, function_name);
    char *name = xstrdup(function_name);
    for (regmatch_t part; regexec(&names->unstable, name, 1, &part, 0) == 0 && part.rm_so;)
        memmove(name + part.rm_so, name + part.rm_eo, strlen(name + part.rm_eo) + 1);
    string_id id = string_table_add(&names->texts, name);
    free(name);
    return id;
}
