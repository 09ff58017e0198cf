/* What pprof and jeprof write for --raw: the names of addresses, and then a profile of those. */
#include "base/memory.h"
#include "base/text.h"
#include "format/import/parsers.h"
#include "symbol/names/demangle.h"

bool is_symbolized(struct bytes head)
{
    struct lines lines = lines_begin(head);
    char *line = lines_next(&lines);
    return lines_end_trial(&lines, line && strcmp(line, "--- symbol") == 0);
}

/* Two hyphens part the names, and may also end an operator's. */
static char *cut_next_name(char *name)
{
    static const char word[] = "operator";
    char *at = name;
    while ((at = strstr(at, "--")) && (size_t)(at - name) >= strlen(word) &&
           text_starts_with(at - strlen(word), word))
        at += 2;
    if (at)
        *at = '\0';
    return at ? at + 2 : NULL;
}

static uint32_t add_function(struct builder *builder, char *signature)
{
    /* pprof adds where the function starts, as in "main<00000000000011f2>". */
    char *start = strrchr(signature, '<');
    if (start && strspn(start + 1, "0123456789abcdef") == 16 && strcmp(start + 17, ">") == 0)
        *start = '\0';
    bool is_plain = !strchr(signature, '(') && !is_mangled(signature);
    char *name =
        is_plain ? xstrdup(*signature ? signature : "[unknown]") : name_in_signature(signature);
    uint32_t function = builder_function(builder, name, *name == '[' ? "" : signature);
    free(name);
    return function;
}

/* "0x4011a2 outer--inlined" */
static bool parse_names(struct address_stacks *stacks, char *at, struct error *error)
{
    uint64_t address;
    if (!take_number(&at, &address))
        return strchr(at, '=') || expected("an address and a name", at, error);
    VEC(struct profile_frame) frames = {0};
    for (char *next; at; at = next) {
        next = cut_next_name(at);
        VEC_PUSH(frames, (struct profile_frame){.function = add_function(stacks->builder, at)});
    }
    uint32_t location = builder_begin_location(stacks->builder, PROFILE_NONE, 0);
    while (frames.count)
        builder_add_frame(stacks->builder, frames.items[--frames.count]);
    map_put(&stacks->named, address, (uint64_t)location + 1);
    VEC_FREE(frames);
    return builder_check(stacks->builder, error);
}

static bool parse_text(struct address_stacks *stacks, struct lines *lines, struct error *error)
{
    char *at;
    lines_next(lines);
    while ((at = lines_next(lines)) && !take_word(&at, "---")) {
        if (take_word(&at, "binary="))
            builder_command(stacks->builder, at);
        else if (!parse_names(stacks, at, error))
            return false;
    }
    /* pprof's own heap profiles follow without a heading. */
    if (at && !is_gperftools_heap(lines->rest) &&
        !((at = lines_next(lines)) && take_word(&at, "---")))
        return expected("'--- profile' or '--- heap'", at, error);
    if (is_jemalloc(lines->rest))
        return read_jemalloc(stacks, lines, error);
    if (is_gperftools_heap(lines->rest))
        return read_gperftools_heap(stacks, lines, error);
    if (is_gperftools_cpu(lines->rest))
        return read_gperftools_cpu(stacks, lines->rest, error);
    return FAIL(error, "no CPU or heap profile follows the names");
}

bool parse_symbolized(struct builder *builder, struct bytes content,
                      __attribute__((unused)) const struct import_options *options,
                      struct error *error)
{
    struct address_stacks stacks = address_stacks_begin(builder, NULL);
    stacks.has_names = true;
    struct lines lines = lines_begin(content);
    return address_stacks_finish(
        &stacks, lines_end(&lines, parse_text(&stacks, &lines, error), error), error);
}
