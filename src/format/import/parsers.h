/* The foreign formats. A recogniser sees only the start of a file. A parser sees all of it in
 * memory, and a reader line by line. Each may be given any bytes. */
#pragma once

#include "format/import/common/address_stacks.h"
#include "format/import/import.h"
#include "symbol/elf/elf_image.h"

typedef bool recogniser(struct bytes head);
typedef bool parser(struct builder *builder, struct bytes content,
                    const struct import_options *options, struct error *error);
typedef bool line_reader(struct builder *builder, struct lines *lines, struct error *error);

recogniser is_pprof, is_gperftools_cpu, is_gperftools_heap, is_jemalloc, is_symbolized, is_massif,
    is_callgrind, is_heaptrack, is_perf_script, is_folded;
parser parse_pprof, parse_gperftools_cpu, parse_gperftools_heap, parse_jemalloc, parse_symbolized,
    parse_massif, parse_callgrind, parse_folded;
line_reader read_heaptrack, read_perf_script;

/* These may follow a table of names. */
bool read_gperftools_cpu(struct address_stacks *stacks, struct bytes content, struct error *error);
bool read_gperftools_heap(struct address_stacks *stacks, struct lines *lines, struct error *error);
bool read_jemalloc(struct address_stacks *stacks, struct lines *lines, struct error *error);

/* Whether it is of a known kind that is not read. The error then names that, and what to do. */
bool is_other_format(struct bytes head, struct error *error);

/* Valgrind prints a function as "void ns::f<int>(int) const". Cairn names it "ns::f<int>". For the
 * caller to free. What is no signature stays as it is, less a clone's or version's suffix. */
char *name_in_signature(const char *signature);
