#include "format/writers.h"

#include "format/escape.h"
#include "query/aggregate/tree.h"
#include "query/timeline/levels.h"

#include <inttypes.h>
#include <string.h>

/* ms_print takes the rest of a line for a comment. */
#define RESERVED "#"
/* massif-visualizer takes the last " (" of a label for the start of its path. */
#define RESERVED_IN_PATHS RESERVED "("

enum { MAX_DEPTH = 90 }; /* ms_print complains of deep recursion at 100 */

struct writer {
    FILE *stream;
    double threshold;
    struct tree_maker *trees;
    struct map addresses; /* by line_key */
};

/* Texts are interned, so their addresses identify them. */
static uint64_t line_key(const char *name, const char *file, uint32_t line)
{
    return hash_mix(hash_mix((uintptr_t)name) ^ (*file ? (uintptr_t)file : 0)) ^ line;
}

/* A node stands for a line, and shows the address of one of that line's calls. */
static void find_addresses(struct writer *writer, const struct profile *profile)
{
    VEC_EACH (location, profile->locations) {
        for (uint32_t i = 0; location->address && i < location->frame_count; i++) {
            const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
            const char *name =
                profile_text(profile, profile->functions.items[frame->function].name);
            map_put(&writer->addresses,
                    line_key(name, profile_text(profile, frame->file), frame->line),
                    location->address);
        }
    }
}

static void write_label(const struct writer *writer, const struct place *place)
{
    FILE *stream = writer->stream;
    fprintf(stream, "0x%" PRIX64 ": ",
            map_get(&writer->addresses, line_key(place->name, place->file, place->line)));
    escape_write(place->name, RESERVED, stream);
    if (*place->file) {
        fputs(" (", stream);
        escape_write(basename(place->file), RESERVED_IN_PATHS, stream);
        fprintf(stream, ":%u)", place->line);
    } else {
        fputs(" (in ", stream);
        escape_write(*place->module ? place->module : "???", RESERVED_IN_PATHS, stream);
        fputc(')', stream);
    }
}

static void begin_node(const struct writer *writer, int depth, size_t children, int64_t bytes)
{
    fprintf(writer->stream, "%*sn%zu: %" PRId64 " ", depth, "", children, bytes);
}

static void write_gathered(const struct writer *writer, int depth, const struct tree_node *parent)
{
    begin_node(writer, depth, 0, parent->other_value);
    fprintf(writer->stream, "in %zu %s below massif's threshold (%.2f%%)\n", parent->other_count,
            parent->other_count == 1 ? "place," : "places, all", writer->threshold * 100);
}

/* Children add up to their parent, so the stacks that end at it need one where others go on. */
static void write_node(const struct writer *writer, const struct tree_node *node, int depth)
{
    bool gathers = node->other_count && !node->at_max_depth;
    int64_t outermost = node->child_count || gathers ? node->self : 0;
    begin_node(writer, depth, node->child_count + gathers + (outermost > 0), node->value);
    if (depth)
        write_label(writer, &node->place);
    else
        fputs(node->place.name, writer->stream);
    fputc('\n', writer->stream);

    size_t child = 0;
    while (child < node->child_count && node->children[child].value >= outermost)
        write_node(writer, &node->children[child++], depth + 1);
    if (outermost) {
        begin_node(writer, depth + 1, 0, outermost);
        fputs("0x0: [no caller] (in ?\?\?)\n", writer->stream);
    }
    while (child < node->child_count)
        write_node(writer, &node->children[child++], depth + 1);
    if (gathers)
        write_gathered(writer, depth + 1, node);
}

static void write_tree(const struct writer *writer, const struct metric *metric)
{
    struct tree_node root = tree_maker_build(writer->trees, metric);
    root.place.name = metric_named(metric->name)->family == FAMILY_HEAP ||
                              metric_named(metric->name)->family == FAMILY_SCAN
                          ? "(heap allocation functions) malloc/new/new[], --alloc-fns, etc."
                          : "(page allocation syscalls) mmap/mremap/brk, --alloc-fns, etc.";
    write_node(writer, &root, 0);
    tree_free(&root);
}

static void write_snapshot(const struct writer *writer, struct levels *levels, size_t index)
{
    const struct level_instant *instant = &levels->instants.items[index];
    struct metric then =
        instant->has_rows ? levels_rows(levels, instant) : (struct metric){.total = instant->bytes};
    bool has_tree = instant->has_rows && then.total;
    fprintf(writer->stream,
            "#-----------\nsnapshot=%zu\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRId64
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            index, instant->position / (levels->unit == TIME_UNIT_BYTES ? 1 : 1000000), then.total,
            !has_tree                  ? "empty"
            : index == levels->highest ? "peak"
                                       : "detailed");
    if (has_tree)
        write_tree(writer, &then);
}

void massif_write(const struct query *query, double threshold, FILE *stream)
{
    struct tree_options options = {
        .by = BY_LINE, .callers = true, .threshold = threshold, .max_depth = MAX_DEPTH};
    struct writer writer = {
        .stream = stream, .threshold = threshold, .trees = tree_maker_new(query, options, NULL)};
    find_addresses(&writer, query->profile);
    struct levels levels;
    levels_init(&levels, query);
    fputs("desc: from Cairn, which counts neither extra heap nor stacks here\ncmd: ", stream);
    escape_write_command(query->profile, RESERVED, stream);
    fprintf(stream, "\ntime_unit: %s\n", levels.unit == TIME_UNIT_BYTES ? "B" : "ms");
    for (size_t i = 0; i < levels.instants.count && !ferror(stream); i++)
        write_snapshot(&writer, &levels, i);
    levels_free(&levels);
    tree_maker_free(writer.trees);
    map_free(&writer.addresses);
}
