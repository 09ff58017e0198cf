/* The input is read as a jitdump, whose writer is at first halfway through, and as a perf map. */
#include "fuzz.h"

#include "../programs/jitdump_writer.h"
#include "symbol/jit/jitdump.h"
#include "symbol/jit/perf_map.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_QUESTIONS = 64 };

static void visit(__attribute__((unused)) void *context, const struct perf_map_line *line)
{
    fuzz_require(line->start <= line->end, "code ends after it starts");
    struct jit_name name = jit_name_parse(line->name);
    fuzz_require(name.function && name.file, "a name is whole");
    jit_name_free(&name);
}

/* About the words of the input, among which are its addresses. */
static void ask(struct jitdump *dump, const uint8_t *data, size_t size)
{
    for (size_t at = 0, asked = 0; at + 8 <= size && asked < MAX_QUESTIONS; at++) {
        uint64_t address, until = UINT64_MAX, time = at % 2 ? UINT64_MAX / 2 : at;
        memcpy(&address, data + at, sizeof address);
        jitdump_version(dump, address, time);
        struct jit_name name;
        if (!jitdump_resolve(dump, address + at % 8, time, &name))
            continue;
        asked++;
        jit_name_free(&name);
        jitdump_pass_reuses(dump, at, &until);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = fuzz_file(data, size / 2);
    size_t spare_bytes = 64 << 10;
    struct jitdump *dump = jitdump_open(file, &spare_bytes);
    jitdump_update(dump);
    fuzz_require(pwrite(file, data, size, 0) == (ssize_t)size, "writing the rest");
    jitdump_update(dump);
    ask(dump, data, size);
    perf_map_read(file, 0, UINT64_MAX, visit, NULL);
    struct jitdump *map = jitdump_open_perf_map(dup(file), &(size_t){1 << 20});
    jitdump_update(map);
    ask(map, data, size);
    jitdump_close(map);
    jitdump_close(dump);
    return 0;
}

void fuzz_make_seeds(void)
{
    static const char map[] = "1000 20 JS:*hot /app/hot.js:3:14\n0x2000 0x10 long Hot.spin(int)\n"
                              "3000 8 _ZN3app4mainEv\r\n1000 40 LazyCompile:~ node:fs:1:1\n"
                              "4000 8 Lapp/Hot;::spin\n5000 8 py::run:/app/run.py\n";
    fuzz_seed(map, strlen(map));

    char *bytes;
    size_t size;
    FILE *dump = open_memstream(&bytes, &size);
    dump_header(dump, 1);
    dump_lines(dump, 0x1000, "hot.js", sizeof "hot.js", 3, (unsigned[]){0, 4});
    dump_load(dump, 10, 1, 0x1000, "JS:*hot hot.js:3:14", "codecode", 8);
    dump_move(dump, 200, 1, 0x1000, 0x2000, 8);
    dump_load(dump, 300, 2, 0x1000, "other", "codecode", 8);
    fclose(dump);
    fuzz_seed(bytes, size);
    free(bytes);
}
