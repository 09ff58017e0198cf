#include "symbol/jit/jitdump.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/vec.h"
#include "symbol/jit/perf_map.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAGIC = 0x4A695444,
    FLAG_OTHER_CLOCK = 1,
    /* Writers add this to the addresses of lines, as perf puts an ELF header before the code. */
    LINE_ADDRESS_SHIFT = 0x40,
    BUCKET_BITS = 10,
    MAX_CODE_BYTES = 64 << 20,
    MAX_NAME_BYTES = 4096,
    MAX_LINES_BYTES = 4 << 20,
    MAX_OVERLAP_STEPS = 256,
    WINDOW_BYTES = 32 << 10,
};

enum record_id { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

struct file_header {
    uint32_t magic, version, size, machine, reserved, pid;
    uint64_t time, flags;
};

struct record_header {
    uint32_t id, size;
    uint64_t time;
};

struct load_record {
    struct record_header header;
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
};

struct move_record {
    struct record_header header;
    uint32_t pid, tid;
    uint64_t vma, old_address, address, size, index;
};

struct lines_record {
    struct record_header header;
    uint64_t address, count;
};

union record {
    struct record_header header;
    struct load_record load;
    struct move_record move;
    struct lines_record lines;
};

/* A piece of code at one address, from a load or a move. */
struct code {
    uint64_t start, time_ns;
    uint64_t index;                     /* the writer's own */
    uint64_t load_offset, lines_offset; /* of its records; the second may be 0 */
    uint32_t size;
    bool replaces; /* earlier code */
};

/* Lists the code that touches one bucket of addresses, latest first. */
struct link {
    uint32_t code;
    uint32_t next; /* plus one */
};

struct jitdump {
    int file;
    bool is_perf_map;
    size_t *spare_bytes;
    struct file_header header;
    uint64_t offset; /* of the next record; 0 before the header is read */
    uint64_t updated_ns;
    uint64_t lines_offset, lines_address; /* of the record that waits for its load */
    VEC(struct code) codes;
    VEC(struct link) links;
    struct map links_by_bucket, codes_by_index; /* both plus one */
    size_t passed;                              /* codes, by jitdump_pass_reuses */
};

struct jitdump *jitdump_open(int file, size_t *spare_bytes)
{
    struct jitdump *dump = xcalloc(1, sizeof *dump);
    dump->file = file;
    dump->spare_bytes = spare_bytes;
    return dump;
}

struct jitdump *jitdump_open_perf_map(int file, size_t *spare_bytes)
{
    struct jitdump *dump = jitdump_open(file, spare_bytes);
    dump->is_perf_map = true;
    return dump;
}

static void forget_codes(struct jitdump *dump)
{
    VEC_FREE(dump->codes);
    VEC_FREE(dump->links);
    map_free(&dump->links_by_bucket);
    map_free(&dump->codes_by_index);
    dump->offset = dump->lines_offset = dump->passed = 0;
}

void jitdump_close(struct jitdump *dump)
{
    forget_codes(dump);
    close(dump->file);
    free(dump);
}

static bool overlaps(const struct code *code, uint64_t start, uint64_t size)
{
    return code->start < start + size && start < code->start + code->size;
}

/* A long list is proof enough, since only so much code fits in a bucket. */
static bool overlaps_any(const struct jitdump *dump, uint32_t link, const struct code *code)
{
    for (size_t steps = 0; link; link = dump->links.items[link - 1].next)
        if (++steps > MAX_OVERLAP_STEPS ||
            overlaps(&dump->codes.items[dump->links.items[link - 1].code], code->start, code->size))
            return true;
    return false;
}

static void add_code(struct jitdump *dump, struct code code, uint64_t size)
{
    if (size > MAX_CODE_BYTES || code.start + size <= code.start)
        return;
    code.size = (uint32_t)size;
    uint64_t first = code.start >> BUCKET_BITS, last = (code.start + size - 1) >> BUCKET_BITS;
    size_t entry_bytes = 2 * sizeof(struct map_entry),
           bytes =
               sizeof code + entry_bytes + (last - first + 1) * (sizeof(struct link) + entry_bytes);
    *dump->spare_bytes -= bytes < *dump->spare_bytes ? bytes : *dump->spare_bytes;
    for (uint64_t bucket = first; bucket <= last; bucket++) {
        uint32_t next = (uint32_t)map_get(&dump->links_by_bucket, bucket);
        code.replaces = code.replaces || overlaps_any(dump, next, &code);
        map_put(&dump->links_by_bucket, bucket,
                VEC_PUSH(dump->links, (struct link){(uint32_t)dump->codes.count, next}) + 1);
    }
    map_put(&dump->codes_by_index, code.index, VEC_PUSH(dump->codes, code) + 1);
}

static void apply_record(struct jitdump *dump, const union record *record, uint64_t now_ns)
{
    const struct record_header *header = &record->header;
    /* On another clock, all that is known is that it was written since the last look. */
    uint64_t time_ns = dump->header.flags & FLAG_OTHER_CLOCK ? dump->updated_ns
                       : header->time < now_ns               ? header->time
                                                             : now_ns;
    if (header->id == RECORD_LINES && header->size >= sizeof record->lines) {
        dump->lines_offset = dump->offset;
        dump->lines_address = record->lines.address;
    } else if (header->id == RECORD_LOAD && header->size > sizeof record->load) {
        const struct load_record *load = &record->load;
        uint64_t lines = dump->lines_address == load->address ? dump->lines_offset : 0;
        add_code(
            dump,
            (struct code){load->address, time_ns, load->index, dump->offset, .lines_offset = lines},
            load->size);
        dump->lines_offset = lines ? 0 : dump->lines_offset;
    } else if (header->id == RECORD_MOVE && header->size >= sizeof record->move) {
        uint64_t number = map_get(&dump->codes_by_index, record->move.index);
        if (!number)
            return;
        struct code code = dump->codes.items[number - 1];
        code.start = record->move.address;
        code.time_ns = time_ns;
        code.replaces = false;
        add_code(dump, code, record->move.size);
    }
}

static uint64_t read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void read_records(struct jitdump *dump, uint64_t file_size)
{
    /* Taken after the size, so any later time in a record is junk. */
    uint64_t now_ns = read_clock();
    uint8_t window[WINDOW_BYTES];
    uint64_t window_start = 0, window_end = 0;
    while (*dump->spare_bytes && dump->offset + sizeof(struct record_header) <= file_size) {
        union record record = {0};
        size_t wanted =
            file_size - dump->offset < sizeof record ? file_size - dump->offset : sizeof record;
        if (dump->offset + wanted > window_end) {
            ssize_t size = pread(dump->file, window, sizeof window, (off_t)dump->offset);
            if (size < (ssize_t)wanted)
                return;
            window_start = dump->offset;
            window_end = window_start + (uint64_t)size;
        }
        memcpy(&record, window + (dump->offset - window_start), wanted);
        if (record.header.size < sizeof record.header ||
            record.header.size > file_size - dump->offset)
            return;
        apply_record(dump, &record, now_ns);
        dump->offset += record.header.size;
    }
}

static void add_line(void *context, const struct perf_map_line *line)
{
    struct jitdump *dump = context;
    if (*dump->spare_bytes)
        add_code(dump, (struct code){line->start, dump->updated_ns, .load_offset = line->offset},
                 line->end - line->start);
}

static void read_new_lines(struct jitdump *dump, uint64_t file_size)
{
    if (file_size < dump->offset)
        forget_codes(dump);
    dump->offset = perf_map_read(dump->file, dump->offset, file_size, add_line, dump);
}

uint64_t jitdump_update(struct jitdump *dump)
{
    uint64_t start_ns = read_clock();
    struct stat status;
    struct file_header header;
    bool has_changed = fstat(dump->file, &status) == 0 && (uint64_t)status.st_size != dump->offset;
    if (has_changed && dump->is_perf_map) {
        read_new_lines(dump, (uint64_t)status.st_size);
    } else if (has_changed && pread(dump->file, &header, sizeof header, 0) == sizeof header &&
               header.magic == MAGIC && header.size >= sizeof header) {
        /* After an exec, the file starts anew. */
        if ((uint64_t)status.st_size < dump->offset || header.time != dump->header.time)
            forget_codes(dump);
        dump->header = header;
        dump->offset = dump->offset ? dump->offset : header.size;
        read_records(dump, (uint64_t)status.st_size);
    }
    return dump->updated_ns = start_ns;
}

static const struct code *find_code(const struct jitdump *dump, uint64_t address, uint64_t time_ns)
{
    const struct code *found = NULL;
    for (uint64_t link = map_get(&dump->links_by_bucket, address >> BUCKET_BITS);
         link && (!found || found->time_ns > time_ns); link = dump->links.items[link - 1].next) {
        const struct code *code = &dump->codes.items[dump->links.items[link - 1].code];
        found = overlaps(code, address, 1) ? code : found;
    }
    return found;
}

uint32_t jitdump_version(const struct jitdump *dump, uint64_t address, uint64_t time_ns)
{
    const struct code *code = find_code(dump, address, time_ns);
    return code && code->replaces ? (uint32_t)(code - dump->codes.items) : 0;
}

bool jitdump_pass_reuses(struct jitdump *dump, uint64_t time_ns, uint64_t *until_ns)
{
    bool has_passed = false;
    for (; dump->passed < dump->codes.count; dump->passed++) {
        const struct code *code = &dump->codes.items[dump->passed];
        if (code->replaces && code->time_ns > time_ns) {
            *until_ns = code->time_ns < *until_ns ? code->time_ns : *until_ns;
            break;
        }
        has_passed |= code->replaces;
    }
    return has_passed;
}

static bool is_at_entry(struct cursor cursor, const struct load_record *load)
{
    return cursor_unsigned(&cursor, 8) - load->address <= load->size + LINE_ADDRESS_SHIFT;
}

/* For some scripts Node 20 writes the right number of wrong bytes, among them zeros. Those stand
 * for `own_file` if they have its length, and otherwise give NULL. */
static const char *take_file(struct cursor *cursor, const struct load_record *load,
                             const char *own_file)
{
    const char *text = cursor_string(cursor);
    size_t length = strlen(text);
    while (cursor->at < cursor->end && !is_at_entry(*cursor, load))
        if (*cursor_string(cursor))
            length = (size_t)((const char *)cursor->at - 1 - text);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ')
            return length == strlen(own_file) ? own_file : NULL;
    return text;
}

/* Each entry holds from its address up to the next one's. */
static void read_line(const struct jitdump *dump, const struct code *code,
                      const struct load_record *load, uint64_t address, struct jit_name *name)
{
    struct lines_record record;
    if (pread(dump->file, &record, sizeof record, (off_t)code->lines_offset) != sizeof record ||
        record.header.size <= sizeof record || record.header.size > MAX_LINES_BYTES)
        return;
    uint8_t *bytes = xmalloc(record.header.size);
    ssize_t size = pread(dump->file, bytes, record.header.size - sizeof record,
                         (off_t)(code->lines_offset + sizeof record));
    struct cursor cursor = {bytes, bytes + (size > 0 ? size : 0), false};
    const char *file = NULL, *best_file = NULL;
    uint64_t best_start = 0, wanted = address - code->start + load->address + LINE_ADDRESS_SHIFT;
    for (uint64_t i = 0; i < record.count && !cursor.failed; i++) {
        uint64_t start = cursor_unsigned(&cursor, 8), line = cursor_unsigned(&cursor, 4);
        cursor_take(&cursor, 4);
        const char *text = take_file(&cursor, load, name->file);
        file = text && strcmp(text, "\xff") == 0 ? file : text;
        if (!cursor.failed && file && start <= wanted && start >= best_start && line &&
            line <= INT32_MAX) {
            best_start = start;
            best_file = file;
            name->line = (uint32_t)line;
        }
    }
    if (best_file && best_file != name->file) {
        free(name->file);
        name->file = xstrdup(best_file);
    }
    free(bytes);
}

/* Whether other code has had the address, and none of it came with the same update. */
static bool is_told_apart(const struct jitdump *dump, const struct code *code, uint64_t address)
{
    bool has_others = false;
    for (uint64_t link = map_get(&dump->links_by_bucket, address >> BUCKET_BITS); link;
         link = dump->links.items[link - 1].next) {
        const struct code *other = &dump->codes.items[dump->links.items[link - 1].code];
        if (other == code || !overlaps(other, address, 1))
            continue;
        if (other->time_ns == code->time_ns)
            return false;
        has_others = true;
    }
    return has_others;
}

struct line_search {
    const struct code *code;
    struct jit_name *name;
    bool is_found;
};

/* The file may have been written anew. */
static void take_name(void *context, const struct perf_map_line *line)
{
    struct line_search *search = context;
    search->is_found = line->start == search->code->start;
    if (search->is_found)
        *search->name = jit_name_parse(line->name);
}

static bool resolve_line(const struct jitdump *dump, const struct code *code, uint64_t address,
                         struct jit_name *name)
{
    struct line_search search = {code, name, false};
    if (code && is_told_apart(dump, code, address))
        perf_map_read(dump->file, code->load_offset, code->load_offset + 1, take_name, &search);
    return search.is_found;
}

bool jitdump_resolve(const struct jitdump *dump, uint64_t address, uint64_t time_ns,
                     struct jit_name *name)
{
    const struct code *code = find_code(dump, address, time_ns);
    if (dump->is_perf_map)
        return resolve_line(dump, code, address, name);
    struct {
        struct load_record load;
        char name[MAX_NAME_BYTES];
    } record;
    ssize_t size =
        code ? pread(dump->file, &record, sizeof record - 1, (off_t)code->load_offset) : 0;
    if (size <= (ssize_t)sizeof record.load || record.load.header.id != RECORD_LOAD ||
        record.load.header.size <= sizeof record.load || record.load.index != code->index ||
        !record.name[0])
        return false;
    size_t end = (size_t)size < record.load.header.size ? (size_t)size : record.load.header.size;
    record.name[end - sizeof record.load] = '\0';
    *name = jit_name_parse(record.name);
    if (code->lines_offset)
        read_line(dump, code, &record.load, address, name);
    return true;
}
