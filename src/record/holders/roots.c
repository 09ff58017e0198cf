#include "record/holders/roots.h"

#include "base/memory.h"

#include <sys/param.h>

void roots_add_words(struct program *program, uint32_t root, uint32_t label, bool is_weak)
{
    const struct heap_graph *graph = program->graph;
    uint32_t node = graph->block_count + root;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
        search_add_word(program->search, label, graph->targets[edge],
                        graph->places[edge].is_interior, is_weak);
}

static uint32_t label_module(struct program *program, const struct loaded_module *module)
{
    char *name = module ? xasprintf(HOLDER_DATA_OF, module->name) : xstrdup("[static data]");
    uint32_t label = search_label_area(program->search, HOLDER_AREA, name, NULL, NULL);
    free(name);
    return label;
}

static void add_static(struct program *program, uint32_t root)
{
    const struct heap_graph *graph = program->graph;
    struct variable variable = {0};
    uint32_t node = graph->block_count + root, label = 0;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        uint64_t address = graph_edge_address(graph, node, edge), offset;
        const struct loaded_module *module = modules_find(&program->modules, address);
        if (!module) {
            search_add_word(program->search, label_module(program, NULL), graph->targets[edge],
                            graph->places[edge].is_interior, false);
            continue;
        }
        struct machine_state state = {.bias = module->bias};
        if (!variable_find_offset(&variable, address, &offset) &&
            data_file_variable(module->data, &state, address, &variable))
            label = search_label_variable(program->search, HOLDER_GLOBAL, &variable);
        if (variable_find_offset(&variable, address, &offset))
            search_add_static(program->search, label, &variable, offset, edge);
        else
            search_add_static(program->search, label_module(program, module), NULL,
                              address - module->bias, edge);
    }
}

/* A pointer to an old block is no edge, so this looks at every word. */
static void follow_old_heap(struct program *program, const struct scan_root *root)
{
    const struct scan_memory *memory = &program->graph->memory;
    struct variable variable = {0};
    for (uint64_t address = roundup(root->start, SCAN_WORD), word; address + SCAN_WORD <= root->end;
         address += SCAN_WORD) {
        if (!search_read(program->search, address, &word, sizeof word) && memory->skip) {
            address = memory->skip(memory->context, address + SCAN_WORD, root->end) - SCAN_WORD;
            continue;
        }
        const struct loaded_module *module = modules_find(&program->modules, address);
        if (module && search_leads_to_heap(program->search, word) &&
            !variable_find_offset(&variable, address, &(uint64_t){0}) &&
            data_file_variable(module->data, &(struct machine_state){.bias = module->bias}, address,
                               &variable))
            search_follow_old_heap(program->search, HOLDER_GLOBAL, &variable);
    }
}

static void add_areas(struct program *program, enum root_kind kind, const char *name, bool is_weak)
{
    uint32_t label = search_label_area(program->search, HOLDER_AREA, name, NULL, NULL);
    for (uint32_t root = 0; root < program->graph->root_count; root++)
        if (program->graph->roots[root].kind == kind)
            roots_add_words(program, root, label, is_weak);
}

/* Among equals that exclude each other the first wins, so the best names come first. */
void roots_add(struct program *program)
{
    const struct heap_graph *graph = program->graph;
    for (uint32_t root = 0; root < graph->root_count; root++)
        if (graph->roots[root].kind == ROOT_STATIC)
            add_static(program, root);
    bool has_old_heap = false;
    for (uint32_t root = 0; root < graph->root_count; root++)
        has_old_heap |= graph->roots[root].kind == ROOT_OLD_HEAP;
    for (uint32_t root = 0; has_old_heap && root < graph->root_count; root++)
        if (graph->roots[root].kind == ROOT_STATIC)
            follow_old_heap(program, &graph->roots[root]);
    thread_locals_add(program);
    add_areas(program, ROOT_TLS, "[thread-specific data]", true);
    add_areas(program, ROOT_MAPPING, "[own mappings]", false);
    add_areas(program, ROOT_OLD_HEAP, "[blocks from before the recording]", false);
    for (uint32_t thread = 0; thread < graph->thread_count; thread++)
        frames_add(program, thread);
    add_areas(program, ROOT_STACK, "[stacks]", true);
}
