#include "source/excerpt.h"

#include "base/memory.h"

#include <string.h>
#include <sys/param.h>

/* Up to this many lines between two excerpts are shown, not skipped. */
enum { MAX_FILLED_GAP = 3 };

/* A profile does not say where a function begins and ends, but by nearly every convention a brace
 * in the first column ends one. */
static bool ends_function(const struct source_text *text, size_t line)
{
    return text->bytes[text->line_starts.items[line - 1]] == '}';
}

static bool is_empty(const struct source_text *text, size_t line)
{
    char first = text->bytes[text->line_starts.items[line - 1]];
    return first == '\n' || first == '\r';
}

static size_t context_start(const struct source_text *text, size_t line, size_t context)
{
    size_t start = line;
    while (start > 1 && line - start < context && !ends_function(text, start - 1))
        start--;
    while (start < line && is_empty(text, start))
        start++;
    return start;
}

static size_t context_end(const struct source_text *text, size_t line, size_t context)
{
    size_t end = line;
    while (end < source_text_lines(text) && end - line < context && !ends_function(text, end))
        end++;
    while (end > line && is_empty(text, end))
        end--;
    return end;
}

static void add_plain_lines(struct excerpt *excerpt, const struct source_text *text, size_t first,
                            size_t last)
{
    for (size_t line = first; line <= last; line++)
        VEC_PUSH(excerpt->lines,
                 (struct excerpt_line){{.line = (uint32_t)line}, source_text_line(text, line)});
}

static void add_lines(struct excerpt *excerpt, const struct annotated_function *function,
                      const struct source_text *text, size_t context)
{
    const struct line_cost *end = function->lines.items + function->lines.count;
    size_t shown = 0; /* the last line of source so far */
    for (const struct line_cost *cost = function->lines.items; cost < end; cost++) {
        if (!cost->line || cost->line > source_text_lines(text)) {
            VEC_PUSH(excerpt->lines, (struct excerpt_line){*cost, NULL});
            continue;
        }
        size_t start = context_start(text, cost->line, context);
        if (shown && start <= shown + 1 + MIN(context, MAX_FILLED_GAP))
            start = shown + 1;
        add_plain_lines(excerpt, text, start, cost->line - 1);
        VEC_PUSH(excerpt->lines, (struct excerpt_line){*cost, source_text_line(text, cost->line)});
        size_t room = cost + 1 < end ? cost[1].line - cost->line - 1 : context;
        shown = context_end(text, cost->line, MIN(context, room));
        add_plain_lines(excerpt, text, (size_t)cost->line + 1, shown);
    }
}

struct excerpt excerpt_build(struct source_finder *finder,
                             const struct annotated_function *function, size_t context)
{
    const struct place *place = &function->place;
    struct excerpt excerpt = {.state = SOURCE_MISSING};
    if (!*place->file) {
        excerpt.remark = xasprintf(
            "The profile has no source lines for this code. For them, build %s with -g and record "
            "again, or give 'cairn symbolize' its debug file. --asm shows its instructions.",
            *place->module ? basename(place->module) : "it");
        add_lines(&excerpt, function, &(struct source_text){0}, context);
        return excerpt;
    }

    const struct source_file *file = source_find(finder, place->file, place->module);
    size_t count = source_text_lines(&file->text);
    excerpt.path = file->path;
    if (file->path && function->lines.items[function->lines.count - 1].line > count) {
        excerpt.state = SOURCE_CHANGED;
        excerpt.remark = xasprintf("%s ends at line %zu, so it is not the file that was built.",
                                   basename(file->path), count);
    } else {
        excerpt.state = file->state;
        excerpt.remark = file->remark ? xstrdup(file->remark) : NULL;
    }
    add_lines(&excerpt, function, &file->text, context);
    return excerpt;
}

void excerpt_free(struct excerpt *excerpt)
{
    VEC_EACH (line, excerpt->lines)
        free(line->text);
    VEC_FREE(excerpt->lines);
    free(excerpt->remark);
}
