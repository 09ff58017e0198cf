#include "format/import/import.h"

#include "base/memory.h"
#include "format/import/common/input.h"
#include "format/import/parsers.h"
#include "profile/aliases/aliases.h"
#include "profile/file.h"

#include <string.h>
#include <sys/param.h>

struct format {
    const char *name;
    recogniser *recognise;
    parser *parse;
    line_reader *read; /* in its place, for logs of events, which may not fit in memory */
};

/* In the order of trial: nearly any text could be folded stacks. */
static const struct format formats[] = {
    {"a gperftools CPU profile", is_gperftools_cpu, .parse = parse_gperftools_cpu},
    {"a pprof profile", is_pprof, .parse = parse_pprof},
    {"a gperftools heap profile", is_gperftools_heap, .parse = parse_gperftools_heap},
    {"a jemalloc heap profile", is_jemalloc, .parse = parse_jemalloc},
    {"the output of pprof --raw", is_symbolized, .parse = parse_symbolized},
    {"a Massif profile", is_massif, .parse = parse_massif},
    {"a Callgrind profile", is_callgrind, .parse = parse_callgrind},
    {"heaptrack's data", is_heaptrack, .read = read_heaptrack},
    {"the output of perf script", is_perf_script, .read = read_perf_script},
    {"folded stacks", is_folded, .parse = parse_folded},
};

/* Any part of the magic will do, so that profile_read_bytes explains an empty or cut file. */
static bool is_cairn(struct bytes head)
{
    static const uint8_t magic[] = {0x5c, 0x2a, 0x4d, 0x18};
    return !head.size || memcmp(head.data, magic, MIN(head.size, sizeof magic)) == 0;
}

static const struct format *find_format(struct bytes head, struct error *error)
{
    if (is_other_format(head, error))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognise(head))
            return &formats[i];
    error_format(error, "not a Cairn profile, nor a pprof, Massif, Callgrind, heaptrack, jemalloc, "
                        "gperftools, perf script or folded one; make one with 'cairn record'");
    return NULL;
}

/* `input`, unless it is NULL, has more than the content. */
static bool parse_as(const struct format *format, struct profile *profile, struct bytes content,
                     struct input *input, const struct import_options *options, struct error *error)
{
    struct builder builder;
    builder_begin(&builder, profile);
    if (!format->read)
        return builder_finish(&builder, format->parse(&builder, content, options, error), error);
    struct lines lines = input ? lines_begin_input(input) : lines_begin(content);
    bool ok = lines_end(&lines, format->read(&builder, &lines, error), error);
    if (input && input->is_cut && !notes_have(&profile->notes, NOTE_IMPORT_CUT_SHORT))
        notes_add(&profile->notes, NOTE_IMPORT_CUT_SHORT,
                  "The file is cut short. The figures are those of the part that is there.");
    return builder_finish(&builder, ok, error);
}

bool profile_import(struct profile *profile, const void *content, size_t size,
                    const struct import_options *options, struct error *error)
{
    struct bytes bytes = {content, size};
    const struct format *format = find_format(bytes, error);
    return format && parse_as(format, profile, bytes, NULL, options, error);
}

static struct bytes content_of(const struct input *input)
{
    return (struct bytes){input->content.items, input->content.count};
}

/* `*format` stays NULL unless a parser ran. */
static bool load(struct profile *profile, struct input *input, const struct import_options *options,
                 const struct format **format, struct error *error)
{
    if (is_cairn(content_of(input))) {
        bool ok = input_read_rest(input, error) &&
                  profile_read_bytes(profile, input->content.items, input->content.count,
                                     options->extent, error);
        if (ok)
            profile_find_aliases(profile);
        return ok;
    }
    const struct format *found = find_format(content_of(input), error);
    if (!found)
        input_check_end(input, error);
    return found && (found->read || input_read_rest(input, error)) &&
           parse_as(*format = found, profile, content_of(input), input, options, error);
}

bool profile_load(struct profile *profile, const char *path, const struct import_options *options,
                  struct error *error)
{
    struct input input;
    bool ok = input_open(&input, path, error);
    const struct format *format = NULL;
    ok = ok && load(profile, &input, options, &format, error);
    input_close(&input);
    if (!ok)
        error_add_context(error, "cannot read %s%s%s", path, format ? " as " : "",
                          format ? format->name : "");
    else if (format && !profile->command.count)
        VEC_PUSH(profile->command, string_table_add(&profile->strings, path));
    return ok;
}

size_t profile_paths_drop_twins(const char **paths, size_t count, bool keeps_cairn,
                                struct notes *notes)
{
    struct string_table names = {0};
    struct map dropped = {0};
    for (size_t i = 0; i < count; i++)
        string_table_add(&names, paths[i]);
    for (size_t i = 0; i < count; i++) {
        char *beside = xasprintf("%s" PROFILE_SUFFIX, paths[i]);
        string_id twin = string_table_find(&names, beside);
        if (twin)
            map_put(&dropped, keeps_cairn ? string_table_find(&names, paths[i]) : twin, true);
        free(beside);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!map_get(&dropped, string_table_find(&names, paths[i])))
            paths[kept++] = paths[i];
    if (dropped.count)
        notes_add(notes, NOTE_OUTPUT,
                  "NAME and NAME" PROFILE_SUFFIX " hold the same profile, so only %s was read.",
                  keeps_cairn ? "the second" : "the first");
    map_free(&dropped);
    string_table_free(&names);
    return kept;
}
