/* The foreign formats. A recogniser sees only the start of a file. A parser sees all of it, in
 * memory, and may be given any bytes. */
#pragma once

#include "format/import/builder.h"
#include "format/import/import.h"
#include "symbol/elf_image.h"

#include <inttypes.h>

#define SAMPLED_HEAP_WARNING \
    "Sizes and counts are estimates, from one sample in about %" PRIu64 " bytes allocated."

typedef bool recogniser(struct bytes head);
typedef bool parser(struct builder *builder, struct bytes content,
                    const struct import_options *options, struct error *error);

recogniser is_pprof, is_gperftools_cpu, is_gperftools_heap, is_massif, is_callgrind, is_folded;
parser parse_pprof, parse_gperftools_cpu, parse_gperftools_heap, parse_massif, parse_callgrind,
    parse_folded;
