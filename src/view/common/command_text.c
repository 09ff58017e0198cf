#include "view/common/command_text.h"

#include "base/memory.h"
#include "base/text.h"
#include "query/select/selection.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { MAX_PATTERN_NAME = 48 };

static bool is_printable(const char *text)
{
    char *printable = text_printable(text, "");
    bool same = strcmp(printable, text) == 0;
    free(printable);
    return same;
}

static void write_word(FILE *stream, const char *word)
{
    if (*word && !word[strspn(word, ALPHANUMERIC "_-+./:,@%")]) {
        fputs(word, stream);
        return;
    }
    bool printable = is_printable(word);
    fputs(printable ? "'" : "$'", stream);
    for (const unsigned char *at = (const unsigned char *)word; *at; at++) {
        if (printable && *at == '\'')
            fputs("'\\''", stream);
        else if (printable || (*at >= ' ' && *at <= '~' && !strchr("'\\", *at)))
            fputc(*at, stream);
        else
            fprintf(stream, "\\%03o", *at);
    }
    fputc('\'', stream);
}

void command_add(char **line, const char *word)
{
    char *longer;
    size_t size;
    FILE *stream = check_allocation(open_memstream(&longer, &size));
    fprintf(stream, "%s ", *line);
    write_word(stream, word);
    fclose(stream);
    free(*line);
    *line = check_allocation(longer);
}

static bool is_part_of_another(const struct profile *profile, const char *name)
{
    VEC_EACH (function, profile->functions) {
        const char *other = profile_text(profile, function->name);
        if (strstr(other, name) && strcmp(other, name) != 0)
            return true;
    }
    return false;
}

/* A long name is cut at its template arguments, so its other instances match too. */
static void add_pattern(char **line, const char *function_name, bool must_anchor)
{
    size_t length = strlen(function_name);
    if (length > MAX_PATTERN_NAME && *function_name != '<')
        length = MIN(length, strcspn(function_name, "<") + 1);
    bool whole = !function_name[length];
    bool anchored = !whole || *function_name == '-' || must_anchor;
    char *pattern = xmalloc(2 * length + sizeof "^$"), *end = stpcpy(pattern, anchored ? "^" : "");
    for (size_t i = 0; i < length; i++) {
        if (strchr("\\.[(){*+?|^$", function_name[i]))
            *end++ = '\\';
        *end++ = function_name[i];
    }
    stpcpy(end, anchored && whole ? "$" : "");
    command_add(line, pattern);
    free(pattern);
}

void command_add_focus(char **line, const struct profile *profile, const char *function_name)
{
    command_add(line, "--focus");
    add_pattern(line, function_name, is_part_of_another(profile, function_name));
}

void command_add_function(char **line, const char *function_name)
{
    add_pattern(line, function_name, true);
}

static void add_each(char **line, const char *option, const char *filter)
{
    pattern_list patterns = patterns_split(filter);
    VEC_EACH (pattern, patterns) {
        command_add(line, option);
        command_add(line, *pattern);
    }
    patterns_free(&patterns);
}

void command_add_mine(char **line, const struct mine_options *mine)
{
    if (mine->only && !mine->in && !mine->except)
        command_add(line, "--mine");
    add_each(line, "--mine-in", mine->in);
    add_each(line, "--not-mine", mine->except);
}

void command_add_path(char **line, const char *path)
{
    if (!path)
        return;
    char *operand = xasprintf("%s%s", *path == '-' ? "./" : "", path);
    command_add(line, operand);
    free(operand);
}
