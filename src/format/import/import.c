#include "format/import/import.h"

#include "base/memory.h"
#include "format/import/input.h"
#include "format/import/parsers.h"
#include "profile/file.h"

#include <string.h>
#include <sys/param.h>

struct format {
    const char *name;
    recogniser *recognise;
    parser *parse;
};

/* In the order of trial: nearly any text could be folded stacks. */
static const struct format formats[] = {
    {"a gperftools CPU profile", is_gperftools_cpu, parse_gperftools_cpu},
    {"a pprof profile", is_pprof, parse_pprof},
    {"a gperftools heap profile", is_gperftools_heap, parse_gperftools_heap},
    {"a Massif profile", is_massif, parse_massif},
    {"a Callgrind profile", is_callgrind, parse_callgrind},
    {"folded stacks", is_folded, parse_folded},
};

/* Any part of the magic will do, so that profile_read_bytes explains an empty or cut file. */
static bool is_cairn(struct bytes head)
{
    static const uint8_t magic[] = {0x5c, 0x2a, 0x4d, 0x18};
    return !head.size || memcmp(head.data, magic, MIN(head.size, sizeof magic)) == 0;
}

static bool is_utf16(struct bytes head)
{
    const uint8_t *at = head.data;
    return head.size >= 4 &&
           (memcmp(at, "\xff\xfe", 2) == 0 || memcmp(at, "\xfe\xff", 2) == 0 ||
            (at[0] && !at[1] && at[2] && !at[3]) || (!at[0] && at[1] && !at[2] && at[3]));
}

static const struct format *find_format(struct bytes head, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognise(head))
            return &formats[i];
    if (is_utf16(head))
        error_format(error, "the text is in UTF-16; convert it with 'iconv -f UTF-16 -t UTF-8'");
    else if (head.size >= SELFMAG && memcmp(head.data, ELFMAG, SELFMAG) == 0)
        error_format(error, "it is a program, not a profile; profile it with 'cairn record', or "
                            "give it to --binary");
    else
        error_format(error, "not a Cairn profile, nor a pprof, Massif, Callgrind, gperftools or "
                            "folded one; make one with 'cairn record'");
    return NULL;
}

static bool parse_as(const struct format *format, struct profile *profile, struct bytes content,
                     const struct import_options *options, struct error *error)
{
    struct builder builder;
    builder_begin(&builder, profile);
    return builder_finish(&builder, format->parse(&builder, content, options, error), error);
}

bool profile_import(struct profile *profile, const void *content, size_t size,
                    const struct import_options *options, struct error *error)
{
    struct bytes bytes = {content, size};
    const struct format *format = find_format(bytes, error);
    return format && parse_as(format, profile, bytes, options, error);
}

static struct bytes content_of(const struct input *input)
{
    return (struct bytes){input->content.items, input->content.count};
}

/* `*format` stays NULL unless a parser ran. */
static bool load(struct profile *profile, struct input *input, const struct import_options *options,
                 const struct format **format, struct error *error)
{
    if (is_cairn(content_of(input)))
        return input_read_rest(input, error) &&
               profile_read_bytes(profile, input->content.items, input->content.count,
                                  options->extent, error);
    const struct format *found = find_format(content_of(input), error);
    return found && input_read_rest(input, error) &&
           parse_as(*format = found, profile, content_of(input), options, error);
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
