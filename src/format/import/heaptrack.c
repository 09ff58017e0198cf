/* heaptrack's data: tables that grow line by line, and a line for each allocation and each free.
 * A line is a letter and hexadecimal numbers. Tables count from 1, but that of blocks from 0. */
#include "base/memory.h"
#include "base/text.h"
#include "format/import/common/replay.h"
#include "format/import/parsers.h"

#include <ctype.h>
#include <string.h>

enum {
    NEWEST_VERSION = 3,
    KEPT_DEPTH = 62, /* heaptrack takes 64 frames, of which two are its own */
    MAX_ENTRIES = 1 << 26,
    MS_NS = 1000000,
    STAMP_NS = 10 * MS_NS,
};

#define NO_BLOCK UINT64_MAX

/* Blocks of one size from one stack. The file does not tell them apart. */
struct block_kind {
    uint64_t size, allocs, live;
    uint32_t row;
};

struct heaptrack {
    struct builder *builder;
    struct replay replay;
    uint64_t version, page_size;
    uint32_t thread;
    bool is_attached, has_trailer, is_in_command;
    char *suppressions;

    VEC(string_id) strings;
    VEC(uint32_t) locations, stacks;
    struct map functions; /* by string */
    VEC(struct profile_frame) frames;
    VEC(struct block_kind) kinds;
    struct map kinds_by_key, sizes, kinds_by_address; /* for version 0, which has addresses */

    uint64_t latest_block;
    uint64_t temporaries, doubtful_temporaries; /* the free may be of an older block of the kind */
};

bool is_heaptrack(struct bytes head)
{
    struct lines lines = lines_begin(head);
    char *line = lines_next(&lines), *at = line;
    uint64_t writer;
    bool fits = line && (text_starts_with(line, "X ") || /* before there were versions */
                         (take_word(&at, "v ") && take_hex(&at, &writer) && writer > 0xfff));
    bool has_version = fits && *line == 'v';
    fits = fits && (line = lines_next(&lines)) &&
           (has_version ? line[1] == ' ' && strchr("XIsSxm", *line)
                        : text_starts_with(line, "s /") || text_starts_with(line, "I 1000"));
    return lines_end_trial(&lines, fits);
}

static bool take_field(char **at, uint64_t *number, struct error *error)
{
    return take_hex(at, number) || expected("a hexadecimal number", *at, error);
}

static bool take_index(char **at, size_t count, const char *what, uint64_t *index,
                       struct error *error)
{
    return take_field(at, index, error) &&
           (*index < count || FAIL(error, "no earlier line gives %s %" PRIx64, what, *index));
}

static bool take_string(struct heaptrack *reader, char **at, string_id *id, struct error *error)
{
    uint64_t index = 0;
    bool ok = !**at || take_index(at, reader->strings.count, "string", &index, error);
    *id = ok ? reader->strings.items[index] : 0;
    return ok;
}

static bool parse_version(struct heaptrack *reader, char *at, struct error *error)
{
    enum { RELEASE_THAT_MEANT_VERSION_1 = 0x10200 };
    uint64_t writer;
    if (!take_field(&at, &writer, error))
        return false;
    if (reader->version || reader->strings.count > 1)
        return FAIL(error, "another recording begins here; give the files to 'cairn merge'");
    if (!take_hex(&at, &reader->version))
        reader->version = writer == RELEASE_THAT_MEANT_VERSION_1;
    return reader->version <= NEWEST_VERSION ||
           FAIL(error,
                "its format is version %" PRIu64 ", and Cairn knows those up to %d; read the "
                "output of 'heaptrack_print --print-massif'",
                reader->version, NEWEST_VERSION);
}

static bool parse_string(struct heaptrack *reader, char *at, struct error *error)
{
    uint64_t length;
    if (reader->version >= 3 && !take_field(&at, &length, error))
        return false;
    VEC_PUSH(reader->strings, builder_text(reader->builder, at));
    return true;
}

static uint32_t find_function(struct heaptrack *reader, string_id id, uint64_t address)
{
    uint64_t number = map_get(&reader->functions, id);
    if (number)
        return (uint32_t)(number - 1);
    /* The address is that of the run, and no offset in the module. */
    const char *signature = profile_text(reader->builder->profile, id);
    char *name = id ? name_in_signature(signature) : xasprintf("0x%" PRIx64, address);
    uint32_t function = builder_function(reader->builder, name, signature);
    free(name);
    if (id)
        map_put(&reader->functions, id, (uint64_t)function + 1);
    return function;
}

/* An address and a module; then a function, a file and a line for each frame, from the innermost.
 */
static bool parse_location(struct heaptrack *reader, char *at, struct error *error)
{
    struct builder *builder = reader->builder;
    uint64_t address;
    string_id path, function, file;
    if (!take_field(&at, &address, error) || !take_string(reader, &at, &path, error))
        return false;
    reader->frames.count = 0;
    do {
        uint64_t line = 0;
        if (!take_string(reader, &at, &function, error) ||
            !take_string(reader, &at, &file, error) || (*at && !take_field(&at, &line, error)))
            return false;
        VEC_PUSH(reader->frames, (struct profile_frame){find_function(reader, function, address),
                                                        file, line > UINT32_MAX ? 0 : line});
    } while (*at);
    uint32_t module = builder_module(builder, profile_text(builder->profile, path), "");
    VEC_PUSH(reader->locations,
             builder_inlined_location(builder, module, reader->frames.items, reader->frames.count));
    return true;
}

static bool parse_stack(struct heaptrack *reader, char *at, struct error *error)
{
    uint64_t location, parent;
    if (!take_index(&at, reader->locations.count, "address", &location, error) ||
        !take_index(&at, reader->stacks.count, "stack", &parent, error))
        return false;
    uint32_t stack = builder_stack(reader->builder, reader->stacks.items[parent],
                                   location ? reader->locations.items[location]
                                            : builder_label(reader->builder, "[unknown]"));
    VEC_PUSH(reader->stacks, stack);
    return true;
}

static uint32_t mark_if_cut(struct builder *builder, uint32_t stack)
{
    uint32_t locations[KEPT_DEPTH + 1];
    size_t depth = 0;
    for (uint32_t at = stack; at && depth < COUNT_OF(locations); depth++) {
        locations[depth] = builder->profile->stacks.items[at].location;
        at = builder->profile->stacks.items[at].parent;
    }
    return depth == KEPT_DEPTH || !depth ? builder_whole_stack(builder, locations, depth, depth)
                                         : stack;
}

static bool take_kind(struct heaptrack *reader, char **at, struct block_kind *kind,
                      struct error *error)
{
    uint64_t stack;
    *kind = (struct block_kind){0};
    if (!take_field(at, &kind->size, error) ||
        !take_index(at, reader->stacks.count, "stack", &stack, error))
        return false;
    kind->row = builder_row(reader->builder, reader->thread,
                            mark_if_cut(reader->builder, reader->stacks.items[stack]));
    return true;
}

static bool parse_kind(struct heaptrack *reader, char *at, struct error *error)
{
    struct block_kind kind;
    if (!take_kind(reader, &at, &kind, error))
        return false;
    VEC_PUSH(reader->kinds, kind);
    return true;
}

/* Version 0 spells out each block. */
static bool take_old_block(struct heaptrack *reader, char *at, uint64_t *index, struct error *error)
{
    struct block_kind kind;
    if (!take_kind(reader, &at, &kind, error) || !take_field(&at, &reader->latest_block, error))
        return false;
    uint64_t key = map_pair(kind.row, map_number(&reader->sizes, kind.size));
    if (!(*index = map_get(&reader->kinds_by_key, key)))
        map_put(&reader->kinds_by_key, key, *index = VEC_PUSH(reader->kinds, kind) + 1);
    map_put(&reader->kinds_by_address, reader->latest_block, (*index)--);
    return true;
}

static bool allocate(struct heaptrack *reader, uint64_t index, struct error *error)
{
    if (reader->version)
        reader->latest_block = index;
    struct block_kind *kind = &reader->kinds.items[index];
    kind->allocs++;
    kind->live++;
    return replay_allocation(&reader->replay, kind->row, kind->size, error);
}

/* `block` is the index of its kind, or in version 0 its address. */
static bool release(struct heaptrack *reader, uint64_t block, struct error *error)
{
    uint64_t number = reader->version ? block + 1 : map_remove(&reader->kinds_by_address, block);
    if (!number) /* it is from before heaptrack attached */
        return true;
    struct block_kind *kind = &reader->kinds.items[number - 1];
    if (!kind->live)
        return FAIL(error, "it frees block %" PRIx64 ", which is not allocated", block);
    kind->live--;
    bool is_temporary = block == reader->latest_block;
    replay_release(&reader->replay, kind->row, kind->size, is_temporary);
    reader->temporaries += is_temporary;
    reader->doubtful_temporaries += is_temporary && reader->version && kind->live;
    reader->latest_block = NO_BLOCK;
    return true;
}

static bool parse_allocation(struct heaptrack *reader, char *at, struct error *error)
{
    uint64_t index;
    return (reader->version ? take_index(&at, reader->kinds.count, "block", &index, error)
                            : take_old_block(reader, at, &index, error)) &&
           allocate(reader, index, error);
}

static bool parse_free(struct heaptrack *reader, char *at, struct error *error)
{
    uint64_t block;
    return (reader->version ? take_index(&at, reader->kinds.count, "block", &block, error)
                            : take_field(&at, &block, error)) &&
           release(reader, block, error);
}

/* Nearly all of a file is lines such as "+ 1f". This takes those that come next, without a copy. */
static bool skim_events(struct heaptrack *reader, struct lines *lines, struct error *error)
{
    enum { LONGEST = sizeof "+ 1234567" };
    while (reader->version && !reader->is_in_command && lines->rest.size >= LONGEST) {
        const uint8_t *line = lines->rest.data, *at = line + 2;
        if ((line[0] != '+' && line[0] != '-') || line[1] != ' ')
            break;
        uint64_t index = 0;
        for (; at < line + LONGEST - 1 && isxdigit(*at); at++)
            index = index << 4 | (uint64_t)((*at & 15) + 9 * (*at > '9'));
        if (at == line + 2 || *at != '\n' || index >= reader->kinds.count)
            break;
        lines->rest = (struct bytes){at + 1, lines->rest.size - (size_t)(at + 1 - line)};
        lines->number++;
        if (!(line[0] == '+' ? allocate(reader, index, error) : release(reader, index, error)))
            return false;
    }
    return true;
}

static bool parse_time(struct heaptrack *reader, char *at, struct error *error)
{
    uint64_t ms;
    if (!take_field(&at, &ms, error))
        return false;
    if (ms > CHRONICLE_MAX_NS / MS_NS)
        return FAIL(error, "the time is too large");
    replay_pass_time(&reader->replay, ms * MS_NS);
    return true;
}

static bool parse_rss(struct heaptrack *reader, char *at, struct error *error)
{
    uint64_t pages;
    if (!take_field(&at, &pages, error))
        return false;
    if (reader->page_size && pages > INT64_MAX / reader->page_size)
        return FAIL(error, "the RSS is too large");
    replay_rss(&reader->replay, pages * reader->page_size);
    return true;
}

/* A command's newlines are written as they are. The size of a page follows it, or in old files the
 * path of the program. */
static bool ends_command(char *line)
{
    uint64_t number;
    return text_starts_with(line, "s /") ||
           (take_word(&line, "I ") && take_hex(&line, &number) && take_hex(&line, &number));
}

static bool parse_line(struct heaptrack *reader, char *line, struct error *error)
{
    enum { MAX_SUPPRESSIONS = 1 << 16 }; /* bytes */
    if (reader->is_in_command && (reader->is_in_command = !ends_command(line)))
        return true;
    char *at = skip_spaces(line + 1);
    switch (at > line + 1 || !*at || *line == '#' ? *line : 0) {
    case '+':
        return parse_allocation(reader, at, error);
    case '-':
        return parse_free(reader, at, error);
    case 'a':
        return parse_kind(reader, at, error);
    case 't':
        return parse_stack(reader, at, error);
    case 'i':
        return parse_location(reader, at, error);
    case 's':
        return parse_string(reader, at, error);
    case 'c':
        return parse_time(reader, at, error);
    case 'R':
        return parse_rss(reader, at, error);
    case 'v':
        return parse_version(reader, at, error);
    case 'I':
        return take_field(&at, &reader->page_size, error);
    case 'X':
        builder_command(reader->builder, at);
        return reader->is_in_command = true;
    case 'S':
        if (!reader->suppressions || strlen(reader->suppressions) < MAX_SUPPRESSIONS)
            text_add_line(&reader->suppressions, at);
        return true;
    case 'A':
        return reader->is_attached = true;
    case '#':
        reader->has_trailer |= take_word(&at, "strings:");
        return true;
    case 'x':
    case 'm':
        return FAIL(error, "it is from 'heaptrack --raw', and has no names yet; decompress it and "
                           "pipe it through heaptrack_interpret, as heaptrack said when it ended");
    default:
        return expected("a line such as '+ 1f'", line, error);
    }
}

static void finish(struct heaptrack *reader)
{
    struct profile *profile = reader->builder->profile;
    replay_finish(&reader->replay, reader->has_trailer && !reader->is_attached);
    VEC_EACH (kind, reader->kinds)
        builder_count_size(reader->builder, kind->row, kind->size, kind->allocs);
    if (reader->suppressions && profile->modules.count)
        profile->modules.items[0].suppressions =
            builder_text(reader->builder, reader->suppressions);
    if (reader->is_attached)
        notes_add(&profile->notes, NOTE_ATTACHED,
                  "heaptrack attached to a running process, so the blocks from before are "
                  "missing. What heaptrack calls leaked is 'live' here.");
    if (reader->doubtful_temporaries > reader->temporaries / 100)
        notes_add(&profile->notes, NOTE_IMPORT_TEMPORARIES,
                  "'temporary' is as heaptrack_print counts it, and up to %" PRIu64
                  " too high: the file does not tell blocks of one size and stack apart.",
                  reader->doubtful_temporaries);
    if (!reader->has_trailer)
        notes_add(&profile->notes, NOTE_IMPORT_CUT_SHORT,
                  "The file is cut short, or heaptrack is still writing it. The figures are those "
                  "of the part that is there.");
}

static bool check_size(const struct heaptrack *reader, struct error *error)
{
    size_t entries = reader->strings.count + reader->locations.count + reader->stacks.count +
                     reader->kinds.count;
    return ((entries <= MAX_ENTRIES && reader->kinds_by_address.count <= MAX_ENTRIES) ||
            FAIL(error, "its tables are over the limit of 67,108,864 entries")) &&
           builder_check(reader->builder, error);
}

bool read_heaptrack(struct builder *builder, struct lines *lines, struct error *error)
{
    struct heaptrack reader = {.builder = builder,
                               .replay = replay_begin(builder, STAMP_NS),
                               .thread = builder_sole_thread(builder),
                               .latest_block = NO_BLOCK};
    VEC_PUSH(reader.strings, 0);
    VEC_PUSH(reader.locations, PROFILE_NONE);
    VEC_PUSH(reader.stacks, 0);
    bool ok = true;
    /* heaptrack ends every line, and its last is a comment. */
    for (char *line; ok && (line = lines_next(lines)) && (!lines->is_unended || *line == '#');)
        ok = parse_line(&reader, line, error) && check_size(&reader, error) &&
             skim_events(&reader, lines, error);
    if (ok)
        finish(&reader);
    replay_free(&reader.replay);
    free(reader.suppressions);
    VEC_FREE(reader.strings);
    VEC_FREE(reader.locations);
    VEC_FREE(reader.stacks);
    VEC_FREE(reader.frames);
    VEC_FREE(reader.kinds);
    map_free(&reader.functions);
    map_free(&reader.kinds_by_key);
    map_free(&reader.sizes);
    map_free(&reader.kinds_by_address);
    return ok;
}
