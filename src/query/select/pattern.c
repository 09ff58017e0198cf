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

static bool matches(const regex_t *regex, const char *pattern, const char *name)
{
    return strcmp(name, pattern) == 0 || regexec(regex, name, 0, NULL, 0) == 0;
}

bool pattern_match_functions(const struct profile *profile, const char *pattern, bool *matched,
                             struct error *error)
{
    regex_t regex;
    if (!compile(&regex, pattern, error))
        return false;
    bool any = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        if (matches(&regex, pattern, profile_text(profile, function->name)) ||
            (function->alias && matches(&regex, pattern, profile_text(profile, function->alias))))
            any = matched[i] = true;
    }
    regfree(&regex);
    return any || fail_with_suggestion(profile, pattern, error);
}

bool pattern_match_code(const struct profile *profile, const char *pattern, bool *matched)
{
    regex_t regex;
    if (!compile(&regex, pattern, &(struct error){0}))
        return false;
    bool *is_code = xcalloc(profile->strings.texts.count + 1, sizeof *is_code), any = false;
    VEC_EACH (function, profile->functions)
        is_code[function->name] = true;
    VEC_EACH (frame, profile->frames)
        is_code[frame->file] = true;
    VEC_EACH (module, profile->modules)
        is_code[module->path] = is_code[module->alias] = true;
    for (string_id id = 1; id < profile->strings.texts.count; id++) {
        const char *text = profile_text(profile, id);
        if (is_code[id] && (strstr(text, pattern) || regexec(&regex, text, 0, NULL, 0) == 0))
            any = matched[id] = true;
    }
    VEC_EACH (module, profile->modules)
        matched[module->path] |= matched[module->alias];
    free(is_code);
    regfree(&regex);
    return any;
}

/* The length of FILE in "FILE:LINE", or 0. */
static size_t split_source_line(const char *pattern, unsigned long *line)
{
    const char *colon = strrchr(pattern, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *line = strtoul(colon + 1, NULL, 10);
    return (size_t)(colon - pattern);
}

static bool path_ends_with(const char *path, const char *end, size_t length)
{
    size_t whole = strlen(path);
    return whole >= length && strncmp(path + whole - length, end, length) == 0 &&
           (whole == length || path[whole - length - 1] == '/');
}

bool pattern_match_frames(const struct profile *profile, const char *pattern, bool *matched,
                          struct error *error)
{
    bool *functions = xcalloc(profile->functions.count, sizeof *functions);
    struct error cause = {0};
    bool any = pattern_match_functions(profile, pattern, functions, &cause);
    unsigned long line = 0;
    size_t length = split_source_line(pattern, &line);
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        matched[i] = functions[frame->function] ||
                     (length && frame->line == line &&
                      path_ends_with(profile_text(profile, frame->file), pattern, length));
        any |= matched[i];
    }
    free(functions);
    if (!any && length)
        return FAIL(error,
                    "no stack passes through %s; 'cairn top --by line --cum -n 0' lists lines",
                    pattern);
    return any || FAIL(error, "%s", cause.message);
}

pattern_list patterns_split(const char *filter)
{
    pattern_list patterns = {0};
    for (const char *end; filter; filter = *end ? end + 1 : NULL) {
        end = strchrnul(filter, '\n');
        VEC_PUSH(patterns, check_allocation(strndup(filter, (size_t)(end - filter))));
    }
    return patterns;
}

void patterns_free(pattern_list *patterns)
{
    VEC_EACH (pattern, *patterns)
        free(*pattern);
    VEC_FREE(*patterns);
}

bool *stacks_through_functions(const struct profile *profile, const bool *matched)
{
    bool *frames = xcalloc(profile->frames.count, sizeof *frames);
    for (size_t i = 0; i < profile->frames.count; i++)
        frames[i] = matched[profile->frames.items[i].function];
    bool *stacks = stacks_through_frames(profile, frames);
    free(frames);
    return stacks;
}

bool *stacks_through_frames(const struct profile *profile, const bool *matched)
{
    bool *locations = xcalloc(profile->locations.count, sizeof *locations);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        for (uint32_t frame = 0; frame < location->frame_count; frame++)
            locations[i] |= matched[location->first_frame + frame];
    }
    bool *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        stacks[i] = stacks[stack->parent] || locations[stack->location];
    }
    free(locations);
    return stacks;
}
