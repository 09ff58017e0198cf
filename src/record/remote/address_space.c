#include "record/remote/address_space.h"

#include "base/memory.h"
#include "base/text.h"
#include "record/ledger/generated.h"
#include "record/system/procfs.h"
#include "record/system/vdso.h"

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

void address_space_map(struct address_space *space, struct code_files *files,
                       const struct code_mapping *mapping)
{
    if (generated_is_dump(mapping->path)) {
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

void address_space_read(struct address_space *space, struct code_files *files, pid_t tid)
{
    area_list areas = procfs_areas(tid, false);
    VEC_EACH (area, areas)
        if (area->is_executable)
            address_space_map(space, files,
                              &(struct code_mapping){area->start, area->end, area->offset,
                                                     area->name, "", area->inode});
    areas_free(&areas);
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

struct code_address {
    bool is_mapped;
    const struct code_file *file; /* NULL for generated code */
    uint64_t bias;                /* the address minus the file's own for it */
};

static struct code_address look_up(struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (!mapping || mapping->kind != MAPPING_FILE)
        return (struct code_address){.is_mapped = mapping};
    struct placed_file placed = space->files.items[mapping->site];
    code_file_load(placed.file, space->stacks, space->pid, mapping->start, mapping->end);
    /* JIT compilers map their code through shared memory too. */
    if (!placed.file->segments.count && text_starts_with(placed.file->path, "/memfd:"))
        return (struct code_address){.is_mapped = true};
    return (struct code_address){true, placed.file,
                                 address - code_file_address(placed.file, address - placed.base)};
}

static bool find_tables(void *space, uint64_t return_address, struct unwind_tables *tables)
{
    struct code_address code = look_up(space, return_address - 1);
    if (!code.file)
        return false;
    *tables = code.file->tables;
    tables->address += code.bias;
    tables->index_address += tables->index_address ? code.bias : 0;
    return true;
}

static unwind_rule find_rule(void *space, uint64_t return_address)
{
    struct unwind_tables tables;
    struct code_address code = look_up(space, return_address - 1);
    if (code.file && vdso_has_path(code.file->path) &&
        vdso_is_signal_return(return_address - code.bias))
        return RULE_SIGNAL_RETURN;
    unwind_rule rule = find_tables(space, return_address, &tables)
                           ? rule_from_tables(&tables, return_address)
                           : RULE_UNKNOWN;
    if (rule != RULE_UNKNOWN || !code.is_mapped)
        return rule;
    /* The loader's entry point has no table. */
    return code.file && code.file->is_loader && code.file->tables.size ? RULE_ROOT
                                                                       : RULE_FRAME_POINTER;
}

struct rule_source address_space_rules(struct address_space *space)
{
    if (!space->rules)
        space->rules = xcalloc(1, sizeof *space->rules);
    else if (space->rules_version != space->version)
        rule_cache_clear(space->rules);
    space->rules_version = space->version;
    return (struct rule_source){space->rules, find_rule, find_tables, space};
}

struct placed_stack address_space_place(struct address_space *space, const struct walk *walk,
                                        enum walk_end end, uint64_t time_ns,
                                        struct stack_tree *tree)
{
    bool is_in_agent = false;
    struct stacks *stacks = space->stacks;
    uint32_t node = end == WALK_ROOT
                        ? 0
                        : stack_tree_node(tree, 0,
                                          stacks_location(stacks, PROFILE_NONE, LABEL_TRUNCATED)),
             caller = node;
    for (size_t i = walk->count; i--;) {
        uint64_t address = walk->frames[i] - 1;
        struct code_address code = look_up(space, address);
        if (code.file && code.file->is_agent) {
            is_in_agent = true;
            caller = node;
            continue;
        }
        /* The agent calls into the loader and the vDSO for itself, and into libc for the program.
         */
        is_in_agent &= code.file && (code.file->is_loader || code.file->path[0] == '[');
        node = stack_tree_node(
            tree, node,
            code.file ? stacks_location(stacks, code.file->module, address - code.bias)
                      : generated_location(stacks, (uint32_t)space->pid, address, time_ns));
    }
    return (struct placed_stack){is_in_agent ? caller : node, is_in_agent};
}

void address_space_free(struct address_space *space)
{
    mappings_free(&space->mappings);
    VEC_FREE(space->files);
    free(space->rules);
}
