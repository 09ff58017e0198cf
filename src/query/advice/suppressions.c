#include "query/advice/suppressions.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define KIND "leak:"

static char *make_glob(const char *pattern, size_t length, bool ends)
{
    bool starts = *pattern == '^';
    char *glob = xmalloc(2 * length + sizeof "**"), *end = stpcpy(glob, starts ? "" : "*");
    for (size_t i = starts; i < length; i++) {
        if (strchr("\\?[", pattern[i]))
            *end++ = '\\';
        *end++ = pattern[i];
    }
    stpcpy(end, ends ? "" : "*");
    return glob;
}

/* LeakSanitizer's names of C++ functions have parameters, and a profile's do not. */
static const char *find_parameters(const char *pattern)
{
    for (const char *at = pattern; (at = strchr(at + 1, '('));) {
        bool is_operator = at - pattern >= 8 && text_starts_with(at - 8, "operator()");
        if (!is_operator && (isalnum((unsigned char)at[-1]) || strchr("_>)", at[-1])))
            return at;
    }
    return NULL;
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (char *end = strchr(text, '\0'); end > text && strchr(" \t\r", end[-1]);)
        *--end = '\0';
    return text;
}

static bool add_rule(struct suppressions *suppressions, char *text, struct suppression rule,
                     struct error *error)
{
    if (strchr(text, '\r'))
        return FAIL(error, "lines end in a lone CR; save the file with LF or CRLF");
    if (!*text || *text == '#')
        return true;
    if (*text == '{')
        return FAIL(error, "this is Valgrind's format; write one '" KIND "PATTERN' on each line");
    if (!text_starts_with(text, KIND))
        return FAIL(error, "expected '" KIND "PATTERN', not '%.60s'", text);
    const char *pattern = trim(text + strlen(KIND));
    if (!*pattern)
        return FAIL(error, "'" KIND "' has no pattern; '" KIND "*' matches everything");
    size_t length = strlen(pattern);
    bool ends = pattern[length - 1] == '$';
    const char *parameters = find_parameters(pattern);
    rule.pattern = xstrdup(pattern);
    rule.glob = make_glob(pattern, length - ends, ends);
    if (parameters)
        rule.function_glob = make_glob(pattern, (size_t)(parameters - pattern), true);
    VEC_PUSH(suppressions->rules, rule);
    return true;
}

static bool read_text(const char *path, char *text, struct error *error)
{
    FILE *stream = fopen(path, "re");
    size_t size = stream ? fread(text, 1, SUPPRESSIONS_MAX_BYTES + 1, stream) : 0;
    bool ok = (stream && !ferror(stream)) || FAIL(error, "cannot read %s: %m", path);
    if (stream)
        fclose(stream);
    if (ok && memchr(text, '\0', size))
        return FAIL(error, "%s is UTF-16 or not text; save it as UTF-8", path);
    return ok && (size <= SUPPRESSIONS_MAX_BYTES ||
                  FAIL(error, "%s is over the limit of 1 MiB for suppressions", path));
}

/* `model` has what they share. */
static bool add_rules(struct suppressions *suppressions, char *text, struct suppression model,
                      struct error *error)
{
    for (model.line = 1; text; model.line++) {
        if (!add_rule(suppressions, trim(strsep(&text, "\n")), model, error)) {
            error_add_context(error, "%s:%zu", model.path, model.line);
            return false;
        }
    }
    return true;
}

void suppressions_add_built_in(struct suppressions *suppressions, const struct profile *profile,
                               struct notes *notes)
{
    VEC_EACH (module, profile->modules) {
        char *text = xstrdup(profile_text(profile, module->suppressions));
        const char *path = profile_text(profile, module->path);
        struct error error;
        if (strcmp(text, PROFILE_UNKNOWN_SUPPRESSIONS) == 0)
            notes_add(notes, NOTE_BUDGET,
                      "The __lsan_default_suppressions of %s are not applied, since that function "
                      "does more than return a constant. Give its rules to --suppressions.",
                      basename(path));
        else if (!add_rules(suppressions, text,
                            (struct suppression){.path = path, .is_built_in = true}, &error))
            notes_add(notes, NOTE_BUDGET,
                      "Some __lsan_default_suppressions are not applied, from %s.", error.message);
        free(text);
    }
}

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error)
{
    char *text = xcalloc(SUPPRESSIONS_MAX_BYTES + 2, 1), *rest = text;
    bool ok = read_text(path, text, error);
    if (text_starts_with(rest, BYTE_ORDER_MARK))
        rest += strlen(BYTE_ORDER_MARK);
    ok = ok && add_rules(suppressions, rest, (struct suppression){.path = path}, error);
    free(text);
    return ok;
}

void suppressions_free(struct suppressions *suppressions)
{
    VEC_EACH (rule, suppressions->rules) {
        free(rule->pattern);
        free(rule->glob);
        free(rule->function_glob);
    }
    VEC_FREE(suppressions->rules);
}

struct text_matcher {
    const struct suppressions *suppressions;
    const struct profile *profile;
    struct map known; /* by text: its rule, plus 1 */
};

static uint32_t match_text(struct text_matcher *matcher, string_id id)
{
    uint64_t known = map_get(&matcher->known, id);
    if (known)
        return (uint32_t)(known - 1);
    const char *text = profile_text(matcher->profile, id);
    uint32_t found = PROFILE_NONE;
    for (uint32_t i = 0; id && found == PROFILE_NONE && i < matcher->suppressions->rules.count;
         i++) {
        const struct suppression *rule = &matcher->suppressions->rules.items[i];
        if (fnmatch(rule->glob, text, 0) == 0 ||
            (rule->function_glob && fnmatch(rule->function_glob, text, 0) == 0))
            found = i;
    }
    map_put(&matcher->known, id, (uint64_t)found + 1);
    return found;
}

static uint32_t match_location(struct text_matcher *matcher,
                               const struct profile_location *location)
{
    const struct profile *profile = matcher->profile;
    uint32_t rule = location->module == PROFILE_NONE
                        ? PROFILE_NONE
                        : match_text(matcher, profile->modules.items[location->module].path);
    for (uint32_t i = 0; rule == PROFILE_NONE && i < location->frame_count; i++) {
        const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
        rule = match_text(matcher, profile->functions.items[frame->function].name);
        if (rule == PROFILE_NONE)
            rule = match_text(matcher, frame->file);
    }
    return rule;
}

uint32_t *suppressions_match(const struct suppressions *suppressions, const struct profile *profile)
{
    struct text_matcher matcher = {suppressions, profile, {0}};
    uint32_t *locations = xcalloc(profile->locations.count, sizeof *locations);
    uint32_t *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    for (size_t i = 0; i < profile->locations.count; i++)
        locations[i] = match_location(&matcher, &profile->locations.items[i]);
    stacks[0] = PROFILE_NONE;
    for (size_t i = 1; i < profile->stacks.count; i++) {
        uint32_t own = locations[profile->stacks.items[i].location];
        stacks[i] = own == PROFILE_NONE ? stacks[profile->stacks.items[i].parent] : own;
    }
    free(locations);
    map_free(&matcher.known);
    return stacks;
}
