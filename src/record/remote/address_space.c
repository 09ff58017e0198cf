#include "record/remote/address_space.h"

#include "base/memory.h"
#include "base/text.h"
#include "os/procfs.h"
#include "os/remote_memory.h"
#include "record/code/generated.h"
#include "record/code/vdso.h"
#include "wire/jitdump_mark.h"

#include <unistd.h>

_Static_assert(WALK_CUT_DEPTH == PROFILE_CUT_DEPTH, "readers tell such stacks by their depth");

static bool is_file(const char *path)
{
    return (path[0] == '/' && path[1] != '/' && !text_starts_with(path, "/dev/zero") &&
            !text_starts_with(path, "/anon_hugepage")) ||
           strcmp(path, "[vdso]") == 0;
}

static uint32_t place_file(struct address_space *space, struct placed_file placed)
{
    for (size_t i = space->files.count; i--;)
        if (space->files.items[i].file == placed.file && space->files.items[i].base == placed.base)
            return (uint32_t)i;
    return (uint32_t)VEC_PUSH(space->files, placed);
}

static void add_mapping(struct address_space *space, struct code_files *files,
                        const struct code_mapping *mapping)
{
    if (is_jitdump_name(basename(mapping->path))) { /* a JIT compiler maps it to announce it */
        generated_add_dump(space->stacks, (uint32_t)space->pid, mapping->path);
        return;
    }
    if (mapping->start >= mapping->end)
        return;
    struct mapping range = {mapping->start, mapping->end, MAPPING_ANONYMOUS, 0};
    if (is_file(mapping->path)) {
        range.kind = MAPPING_FILE;
        uint64_t offset = mapping->path[0] == '/' ? mapping->offset : 0;
        range.site = place_file(
            space, (struct placed_file){code_files_find(files, mapping), mapping->start - offset});
    }
    const struct mapping *known = mappings_find(&space->mappings, range.start);
    if (known && known->end >= range.end && known->kind == range.kind && known->site == range.site)
        return;
    mapping_list replaced = {0};
    mappings_cut(&space->mappings, range.start, range.end, &replaced);
    mappings_add(&space->mappings, range);
    VEC_FREE(replaced);
    space->version++;
}

static struct code_mapping mapping_of(const struct area *area)
{
    return (struct code_mapping){area->start, area->end, area->offset, area->name, "", area->inode};
}

/* The offset in the file of the code that belongs at `address`, given where a later part is. */
static bool find_code_offset(const struct code_file *file, const struct area *later,
                             uint64_t address, uint64_t *offset)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    const struct code_segment *code = NULL;
    VEC_EACH (segment, file->segments) {
        code = segment->is_code ? segment : code;
        if (!code || segment->is_code != later->is_executable ||
            later->offset < (segment->offset & -page) ||
            later->offset >= segment->offset + segment->size)
            continue;
        uint64_t own = address - later->start + later->offset - segment->offset + segment->address;
        *offset = own - code->address + code->offset;
        return own >= (code->address & -page) && own < code->address + code->size;
    }
    return false;
}

/* A program may copy its code to anonymous memory at the same address, to have it on huge pages.
 * The rest of its file then still follows. */
static struct code_mapping original_mapping(struct address_space *space, struct code_files *files,
                                            const struct area *area, const struct area *end)
{
    struct code_mapping mapping = mapping_of(area);
    const struct area *later = area;
    while (later < end && !is_file(later->name))
        later++;
    if (later == area || later == end || !later->offset)
        return mapping;
    struct code_mapping original = mapping_of(later);
    struct code_file *file = code_files_find(files, &original);
    code_file_load(file, space->stacks, space->pid, later->start);
    original.start = area->start;
    original.end = area->end;
    return find_code_offset(file, later, area->start, &original.offset) ? original : mapping;
}

/* Takes the executable areas that lie in [start, end) in part. */
static void read_range(struct address_space *space, struct code_files *files, pid_t tid,
                       uint64_t start, uint64_t end)
{
    area_list areas = procfs_areas(tid, false);
    VEC_EACH (area, areas) {
        if (!area->is_executable || area->end <= start || area->start >= end)
            continue;
        struct code_mapping mapping =
            original_mapping(space, files, area, areas.items + areas.count);
        add_mapping(space, files, &mapping);
    }
    areas_free(&areas);
}

void address_space_map(struct address_space *space, struct code_files *files,
                       const struct code_mapping *mapping)
{
    const struct mapping *known = mappings_find(&space->mappings, mapping->start);
    bool replaces_file = known && known->kind == MAPPING_FILE && !is_file(mapping->path);
    add_mapping(space, files, mapping);
    if (replaces_file)
        read_range(space, files, space->pid, mapping->start, mapping->end);
}

void address_space_read(struct address_space *space, struct code_files *files, pid_t tid)
{
    read_range(space, files, tid, 0, UINT64_MAX);
}

bool address_space_has_agent(const struct address_space *space)
{
    VEC_EACH (placed, space->files)
        if (placed->file->is_agent)
            return true;
    return false;
}

void address_space_inherit(struct address_space *child, const struct address_space *parent)
{
    mapping_list all = {0};
    mappings_list(&parent->mappings, &all);
    VEC_EACH (mapping, all)
        mappings_add(&child->mappings, *mapping);
    VEC_FREE(all);
    VEC_EACH (placed, parent->files)
        VEC_PUSH(child->files, *placed);
}

struct code_address address_space_find_code(struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (!mapping || mapping->kind != MAPPING_FILE)
        return (struct code_address){.is_mapped = mapping};
    struct placed_file placed = space->files.items[mapping->site];
    code_file_load(placed.file, space->stacks, space->pid, mapping->start);
    /* JIT compilers map their code through shared memory too. */
    if (!placed.file->segments.count && text_starts_with(placed.file->path, "/memfd:"))
        return (struct code_address){.is_mapped = true};
    return (struct code_address){true, placed.file,
                                 address - code_file_address(placed.file, address - placed.base)};
}

struct code_address address_space_find_data(struct address_space *space, uint64_t address)
{
    const struct placed_file *nearest = NULL;
    VEC_EACH (placed, space->files)
        if (placed->base <= address && (!nearest || placed->base >= nearest->base))
            nearest = placed;
    if (!nearest)
        return (struct code_address){0};
    code_file_load(nearest->file, space->stacks, space->pid, nearest->base);
    VEC_EACH (segment, nearest->file->segments) {
        uint64_t bias = nearest->base + segment->offset - segment->address;
        if (segment->is_code && address - bias < nearest->file->memory_end)
            return (struct code_address){true, nearest->file, bias};
    }
    return (struct code_address){0};
}

static bool find_tables(void *space, uint64_t return_address, struct unwind_tables *tables)
{
    struct code_address code = address_space_find_code(space, return_address - 1);
    if (!code.file)
        return false;
    *tables = code.file->tables;
    tables->address += code.bias;
    tables->go.text += code.bias;
    tables->index_address += tables->index_address ? code.bias : 0;
    return true;
}

static bool read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct address_space *space = context;
    return remote_read(space->pid, address, bytes, size);
}

static unwind_rule find_rule(void *space, uint64_t return_address)
{
    struct unwind_tables tables;
    struct code_address code = address_space_find_code(space, return_address - 1);
    if (code.file && vdso_has_path(code.file->path) &&
        vdso_is_signal_return(return_address - code.bias))
        return RULE_SIGNAL_RETURN;
    unwind_rule rule = find_tables(space, return_address, &tables)
                           ? rule_from_tables(&tables, return_address)
                           : RULE_UNKNOWN;
    if (rule != RULE_UNKNOWN || !code.is_mapped)
        return rule;
    /* The loader's entry point has no table. */
    if (code.file && code.file->is_loader && code.file->tables.size)
        return RULE_ROOT;
    return rule_from_code(&(struct rule_source){.context = space, .read_code = read_code},
                          return_address, !code.file);
}

/* Empty ones, for any thread. A new one's page faults cost more than a brief process's walks. */
static _Atomic(struct rule_cache *) spare_caches[4];

static struct rule_cache *take_cache(void)
{
    struct rule_cache *cache = NULL;
    for (size_t i = 0; !cache && i < COUNT_OF(spare_caches); i++)
        cache = atomic_exchange(&spare_caches[i], NULL);
    return cache ? cache : xcalloc(1, sizeof *cache);
}

static void give_cache_back(struct rule_cache *cache)
{
    if (cache)
        rule_cache_clear(cache);
    for (size_t i = 0; cache && i < COUNT_OF(spare_caches); i++)
        cache = atomic_exchange(&spare_caches[i], cache);
    free(cache);
}

struct rule_source address_space_rules(struct address_space *space)
{
    if (!space->rules)
        space->rules = take_cache();
    else if (space->rules_version != space->version)
        rule_cache_clear(space->rules);
    space->rules_version = space->version;
    return (struct rule_source){space->rules, find_rule, find_tables, space, read_code};
}

uint64_t address_space_guess_link(struct address_space *space, uint64_t pc, size_t attempt)
{
    struct code_address code = address_space_find_code(space, pc);
    const struct cancel_code *cancel = code.file ? &code.file->cancel : NULL;
    return cancel && attempt < cancel->return_address_count &&
                   pc - code.bias >= cancel->functions[0].start &&
                   pc - code.bias < cancel->functions[0].end
               ? cancel->return_addresses[attempt] + code.bias
               : 0;
}

struct placed_stack address_space_place(struct address_space *space, const struct walk *walk,
                                        enum walk_end end, uint64_t time_ns,
                                        struct stack_tree *tree)
{
    bool is_in_agent = false, passes_agent = false, is_aside = false;
    struct stacks *stacks = space->stacks;
    uint32_t node = end == WALK_ROOT ? 0 : stack_tree_label(tree, 0, LABEL_TRUNCATED);
    uint32_t caller = node;
    size_t count = walk_kept_count(walk, end);
    for (size_t i = count; i--;) {
        uint64_t address = walk->frames[i] - 1;
        struct code_address code = address_space_find_code(space, address);
        if (code.file && code.file->is_agent) {
            is_in_agent = passes_agent = true;
            is_aside |= end == WALK_BROKEN && i + 1 == count;
            caller = node;
            continue;
        }
        if (code.file && walk->count > code.file->cancel.function_count &&
            cancel_code_holds(&code.file->cancel, address - code.bias))
            continue;
        /* The agent calls the loader and the vDSO for itself, but libc for the program, except on
         * a side stack, at whose end the walk has then broken off. */
        is_in_agent &= code.file && (is_aside || code.file->is_loader || code.file->path[0] == '[');
        node = stack_tree_node(
            tree, node,
            code.file ? stacks_location(stacks, code.file->module, address - code.bias)
                      : generated_location(stacks, (uint32_t)space->pid, address, time_ns));
    }
    return (struct placed_stack){is_in_agent ? caller : node, is_in_agent, passes_agent};
}

void address_space_free(struct address_space *space)
{
    mappings_free(&space->mappings);
    VEC_FREE(space->files);
    give_cache_back(space->rules);
}
