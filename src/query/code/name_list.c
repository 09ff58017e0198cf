#include "query/code/name_list.h"

#include "base/invariant.h"

#include <fnmatch.h>
#include <string.h>

bool is_listed(const char *patterns, const char *name)
{
    char pattern[64];
    for (size_t length; *patterns; patterns += length + (patterns[length] == ' ')) {
        length = strcspn(patterns, " ");
        INVARIANT(length < sizeof pattern);
        if (*patterns != '*' && *patterns != *name)
            continue;
        *(char *)mempcpy(pattern, patterns, length) = '\0';
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}
