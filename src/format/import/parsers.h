/* The foreign formats. A recogniser sees only the start of a file. A parser sees all of it, in
 * memory, and may be given any bytes. */
#pragma once

#include "format/import/builder.h"
#include "format/import/import.h"
#include "symbol/elf/elf_image.h"

#include <inttypes.h>

#define SAMPLED_HEAP_NOTE \
    "Sizes and counts are estimates, from one sample in about %" PRIu64 " bytes allocated."

typedef bool recogniser(struct bytes head);
typedef bool parser(struct builder *builder, struct bytes content,
                    const struct import_options *options, struct error *error);

recogniser is_pprof, is_gperftools_cpu, is_gperftools_heap, is_massif, is_callgrind, is_folded;
parser parse_pprof, parse_gperftools_cpu, parse_gperftools_heap, parse_massif, parse_callgrind,
    parse_folded;

/* Valgrind prints a function as "void ns::f<int>(int) const". Cairn names it "ns::f<int>". For the
 * caller to free. What is no signature stays as it is, less a clone's or version's suffix. */
char *name_in_signature(const char *signature);
