#include "query/select/selection.h"

#include "base/memory.h"
#include "base/suggestion.h"

#include <regex.h>
#include <string.h>

static bool compile(regex_t *regex, const char *pattern, struct error *error)
{
    int code = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (!code)
        return true;
    char cause[128];
    regerror(code, regex, cause, sizeof cause);
    return FAIL(error, "'%s' is not a regular expression: %s", pattern, cause);
}

bool pattern_check(const char *pattern, struct error *error)
{
    regex_t regex;
    if (!compile(&regex, pattern, error))
        return false;
    regfree(&regex);
    return true;
}

static bool fail_with_suggestion(const struct profile *profile, const char *pattern,
                                 struct error *error)
{
    struct suggestion suggestion = {.typed = pattern};
    VEC_EACH (function, profile->functions) {
        const char *name = profile_text(profile, function->name), *colon = strrchr(name, ':');
        suggestion_consider(&suggestion, name);
        if (colon)
            suggestion_consider(&suggestion, colon + 1);
    }
    if (suggestion.best)
        return FAIL(error, "no function matches '%s'; did you mean '%s'?", pattern,
                    suggestion.best);
    return FAIL(error, "no function matches '%s'; 'cairn top --cum -n 0' lists functions", pattern);
}

bool pattern_match_functions(const struct profile *profile, const char *pattern, bool *matched,
                             struct error *error)
{
    regex_t regex;
    if (!compile(&regex, pattern, error))
        return false;
    bool any = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const char *name = profile_text(profile, profile->functions.items[i].name);
        if (strcmp(name, pattern) == 0 || regexec(&regex, name, 0, NULL, 0) == 0)
            any = matched[i] = true;
    }
    regfree(&regex);
    return any || fail_with_suggestion(profile, pattern, error);
}

bool *stacks_through_functions(const struct profile *profile, const bool *matched)
{
    bool *locations = xcalloc(profile->locations.count, sizeof *locations);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        for (uint32_t frame = 0; frame < location->frame_count; frame++)
            locations[i] |= matched[profile->frames.items[location->first_frame + frame].function];
    }
    bool *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        stacks[i] = stacks[stack->parent] || locations[stack->location];
    }
    free(locations);
    return stacks;
}
