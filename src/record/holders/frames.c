/* Walks a thread's stack with every register, to find the locals of each frame. */
#include "record/holders/roots.h"

/* The words of any further frames go without a name. */
enum { MAX_FRAMES = 1 << 14 };

struct frame {
    struct unwind_registers registers;
    uint64_t pc;  /* within the instruction that runs, or the call */
    uint64_t cfa; /* 0 if unknown */
    uint32_t label;
};

struct thread_stack {
    struct program *program;
    VEC(struct frame) frames; /* innermost first */
    variable_list locals;     /* outermost first */
};

static bool read_stack_word(void *search, uint64_t address, uint64_t *value)
{
    return search_read(search, address, value, sizeof *value);
}

/* A walk with room for one frame ends with the registers of the next. */
static void walk_frames(struct thread_stack *stack, const struct scan_thread *thread)
{
    struct unwind_registers registers = thread->registers;
    struct rule_source rules = address_space_rules(&stack->program->modules.space);
    enum walk_end end = WALK_TOO_DEEP;
    for (bool is_interrupted = !thread->is_in_call;
         end == WALK_TOO_DEEP && stack->frames.count < MAX_FRAMES;) {
        uint64_t pc = registers.value[UNWIND_PC], walked;
        struct frame frame = {registers, .pc = pc - !is_interrupted};
        struct walk walk = {&rules,
                            {read_stack_word, stack->program->search},
                            .every_register = true,
                            .frames = &walked,
                            .capacity = 1};
        end = walk_stack(&walk, &registers, is_interrupted);
        if (registers.value[UNWIND_SP] != frame.registers.value[UNWIND_SP] || end == WALK_TOO_DEEP)
            frame.cfa = registers.value[UNWIND_SP];
        VEC_PUSH(stack->frames, frame);
        is_interrupted = walk.count && walked > frame.pc + 1; /* it has left a signal's frame */
        if (!is_interrupted)
            registers.known &= UNWIND_CALLEE_SAVED | UNWIND_ESSENTIAL;
    }
}

static void find_locals(struct thread_stack *stack)
{
    struct program *program = stack->program;
    for (size_t i = stack->frames.count; i--;) {
        struct frame *frame = &stack->frames.items[i];
        const struct loaded_module *module = modules_find(&program->modules, frame->pc);
        struct machine_state state = {module ? module->bias : 0,
                                      .read = search_read,
                                      .context = program->search,
                                      .pc = frame->pc,
                                      .cfa = frame->cfa,
                                      .registers = frame->registers.value,
                                      .known_registers = frame->registers.known};
        const char *function =
            module ? data_file_locals(module->data, &state, &stack->locals) : NULL;
        frame->label =
            function ? search_label_area(program->search, HOLDER_LOCAL, NULL, function, NULL)
                     : search_label_area(program->search, HOLDER_AREA, "[stacks]", NULL, NULL);
    }
}

/* An optimiser may drop all record of an object on the stack, while a method still has `this`. */
static void add_pointee(struct thread_stack *stack, struct variable variable)
{
    struct holder_search *search = stack->program->search;
    struct piece piece = variable.pieces[0];
    uint64_t address = piece.value;
    if (variable.type->kind != TYPE_POINTER ||
        (piece.is_in_memory && !search_read(search, piece.value, &address, sizeof address)))
        return;
    const struct frame *outermost = VEC_LAST(stack->frames);
    uint64_t low = outermost ? stack->frames.items->registers.value[UNWIND_SP] : 0;
    uint64_t high = outermost ? outermost->registers.value[UNWIND_SP] : 0;
    if (address < low || address >= high || !(variable.type = type_target(variable.type)) ||
        variable.type->size > high - address)
        return;
    variable.piece_count = 1;
    variable.pieces[0] = (struct piece){0, variable.type->size, true, address};
    search_add_variable(search, USE_LOCAL, &variable);
}

/* A pointer is handed inwards, so the outermost copy is the holder. But Rust moves a value inwards
 * and to later variables, and the copy that stays behind looks the same. */
static void add_locals(struct thread_stack *stack)
{
    struct holder_search *search = stack->program->search;
    for (int in_library = 0; in_library <= 1; in_library++) {
        for (size_t i = stack->locals.count; i--;) {
            const struct variable *local = &stack->locals.items[i];
            if (local->is_movable && local->is_in_library == in_library)
                search_add_variable(search, USE_LOCAL_OWNER, local);
        }
        VEC_EACH (local, stack->locals)
            if (local->is_in_library == in_library)
                search_add_variable(search, USE_LOCAL, local);
        VEC_EACH (local, stack->locals)
            if (local->is_in_library == in_library)
                add_pointee(stack, *local);
    }
}

static void add_registers(struct program *program, const struct frame *frame)
{
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        uint64_t value = frame->registers.value[number];
        uint32_t block = unwind_knows(&frame->registers, number)
                             ? graph_block_at(program->graph, value)
                             : SCAN_NONE;
        if (block != SCAN_NONE)
            search_add_word(program->search, frame->label, block,
                            value != program->graph->blocks[block].address, true);
    }
}

/* From the outermost frame inwards. A register is a frame's before its callee saves it. */
static void add_stack_words(struct thread_stack *stack, uint32_t root)
{
    struct program *program = stack->program;
    const struct heap_graph *graph = program->graph;
    uint32_t node = graph->block_count + root, edge = graph->first_edge[node + 1];
    for (size_t i = stack->frames.count; i--;) {
        const struct frame *frame = &stack->frames.items[i];
        uint64_t low = frame->registers.value[UNWIND_SP];
        add_registers(program, frame);
        if (low < graph->roots[root].start || low > graph->roots[root].end)
            continue;
        for (; edge > graph->first_edge[node]; edge--) {
            uint64_t address = graph_edge_address(graph, node, edge - 1);
            if (address < low && i) /* the innermost has the red zone too */
                break;
            if (address < frame->cfa)
                search_add_word(program->search, frame->label, graph->targets[edge - 1],
                                graph->places[edge - 1].is_interior, true);
        }
    }
}

void frames_add(struct program *program, uint32_t thread)
{
    const struct heap_graph *graph = program->graph;
    struct thread_stack stack = {.program = program};
    walk_frames(&stack, &graph->threads[thread]);
    find_locals(&stack);
    add_locals(&stack);
    VEC_EACH (local, stack.locals)
        search_follow_old_heap(program->search, HOLDER_LOCAL, local);
    for (uint32_t root = 0; root < graph->root_count; root++)
        if (graph->roots[root].thread == thread && graph->roots[root].kind == ROOT_STACK)
            add_stack_words(&stack, root);
    for (uint32_t root = 0; root < graph->root_count; root++)
        if (graph->roots[root].thread == thread && graph->roots[root].kind == ROOT_REGISTERS)
            roots_add_words(program, root, stack.frames.items->label, true);
    VEC_FREE(stack.frames);
    VEC_FREE(stack.locals);
}
