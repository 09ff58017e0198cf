#include "record/scan/threads.h"

#include "base/memory.h"
#include "record/resident/code_claims.h"

#if defined(__x86_64__)

enum { SYSTEM_CALL_BYTES = 2, VECTORS_END_AT_CALLS = true };
static const uint8_t system_call_code[SYSTEM_CALL_BYTES] = {0x0f, 0x05};

static struct unwind_registers by_dwarf_number(const struct user_regs_struct *all)
{
    return (struct unwind_registers){{all->rax, all->rdx, all->rcx, all->rbx, all->rsi, all->rdi,
                                      all->rbp, all->rsp, all->r8, all->r9, all->r10, all->r11,
                                      all->r12, all->r13, all->r14, all->r15, all->rip},
                                     UNWIND_EVERY_REGISTER};
}

#else

enum { SYSTEM_CALL_BYTES = 4, VECTORS_END_AT_CALLS = false };
static const uint8_t system_call_code[SYSTEM_CALL_BYTES] = {0x01, 0x00, 0x00, 0xd4};

static struct unwind_registers by_dwarf_number(const struct user_regs_struct *all)
{
    struct unwind_registers registers = {.known = UNWIND_EVERY_REGISTER};
    for (size_t i = 0; i < COUNT_OF(all->regs); i++)
        registers.value[i] = all->regs[i];
    registers.value[UNWIND_SP] = all->sp;
    registers.value[UNWIND_PC] = all->pc;
    return registers;
}

#endif

typedef VEC(struct wire_thread_roots) state_list;

/* Those that have anything to tell. The list is the program's to overwrite, so it may be endless.
 */
static state_list read_states(const struct image *image, struct process_memory *memory)
{
    const struct wire_scan_layout *layout = &image->scan_layout;
    state_list states = {0};
    uint64_t address = process_memory_word(memory, layout->first_state);
    for (size_t i = 0; address && i < WIRE_MAX_SLOTS; i++) {
        struct wire_thread_roots roots;
        process_memory_read(memory, address + layout->roots_offset, &roots, sizeof roots);
        if (roots.argument || roots.waiting_thread_pointer)
            VEC_PUSH(states, roots);
        address = process_memory_word(memory, address + layout->next_offset);
    }
    return states;
}

/* Of the thread with that thread pointer, or with 0 of any; NULL if it does not wait. */
static const struct wire_thread_roots *find_waiting(const state_list *states,
                                                    uint64_t thread_pointer)
{
    VEC_EACH (state, *states)
        if (state->waiting_thread_pointer &&
            (!thread_pointer || state->waiting_thread_pointer == thread_pointer))
            return state;
    return NULL;
}

static void add_words(struct scan_thread *thread, const void *words, size_t count)
{
    thread->words = xreallocarray(thread->words, thread->word_count + count, sizeof *thread->words);
    memcpy(thread->words + thread->word_count, words, count * sizeof *thread->words);
    thread->word_count += count;
}

static struct scan_thread *add_thread(struct still_threads *threads, struct scan_thread thread,
                                      bool is_interrupted)
{
    thread.registers.known &= UNWIND_EVERY_REGISTER;
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
        if (!unwind_knows(&thread.registers, number))
            thread.registers.value[number] = 0;
    add_words(&thread, thread.registers.value, UNWIND_REGISTERS);
    VEC_PUSH(threads->scanned, thread);
    VEC_PUSH(threads->are_interrupted, is_interrupted);
    return VEC_LAST(threads->scanned);
}

static void add_waiting(struct still_threads *threads, pid_t tid,
                        const struct wire_thread_roots *state)
{
    add_thread(threads,
               (struct scan_thread){(uint32_t)tid, state->registers,
                                    .thread_pointer = state->waiting_thread_pointer,
                                    .is_in_call = true},
               false);
}

/* A thread that is to make its call again stands on the instruction, and otherwise after it. */
static bool is_in_system_call(struct process_memory *memory, uint64_t pc)
{
    uint8_t code[2 * SYSTEM_CALL_BYTES];
    process_memory_read(memory, pc - SYSTEM_CALL_BYTES, code, sizeof code);
    return memcmp(code, system_call_code, SYSTEM_CALL_BYTES) == 0 ||
           memcmp(code + SYSTEM_CALL_BYTES, system_call_code, SYSTEM_CALL_BYTES) == 0;
}

static bool is_in_libc(const area_list *areas, uint64_t pc)
{
    VEC_EACH (area, *areas)
        if (pc >= area->start && pc < area->end)
            return area_is_libc(area);
    return false;
}

/* A system call in libc is a call of a function too. Registers that do not last through one hold
 * only what was last copied through them. */
static void add_held(struct still_threads *threads, struct process_memory *memory,
                     const area_list *areas, const struct held_thread *held)
{
    struct unwind_registers registers = by_dwarf_number(&held->registers);
    uint64_t pc = registers.value[UNWIND_PC];
    bool is_interrupted = !is_in_libc(areas, pc) || !is_in_system_call(memory, pc);
    struct scan_thread *thread =
        add_thread(threads,
                   (struct scan_thread){(uint32_t)held->id.tid, registers,
                                        .thread_pointer = held->thread_pointer},
                   is_interrupted);
    if (is_interrupted || !VECTORS_END_AT_CALLS)
        add_words(thread, held->vector_registers, held->vector_bytes / sizeof *thread->words);
}

bool still_threads_read(struct still_threads *threads, const struct image *image,
                        struct process_memory *memory, const area_list *areas,
                        const held_thread_list *held)
{
    state_list states = read_states(image, memory);
    const struct wire_thread_roots *waiting;
    if (!held && (waiting = find_waiting(&states, 0)))
        add_waiting(threads, memory->tid, waiting);
    for (size_t i = 0; held && i < held->count; i++) {
        const struct held_thread *thread = &held->items[i];
        if (thread->thread_pointer && (waiting = find_waiting(&states, thread->thread_pointer)))
            add_waiting(threads, thread->id.tid, waiting);
        else
            add_held(threads, memory, areas, thread);
    }
    /* The agent keeps the argument of a thread that has yet to run. */
    VEC_EACH (state, states)
        if (state->argument && threads->scanned.count)
            still_threads_add_pointer(threads, state->argument);
    VEC_FREE(states);
    return threads->scanned.count;
}

void still_threads_add_pointer(struct still_threads *threads, uint64_t pointer)
{
    add_words(threads->scanned.items, &pointer, 1);
}

void still_threads_free(struct still_threads *threads)
{
    VEC_EACH (thread, threads->scanned)
        free(thread->words);
    VEC_FREE(threads->scanned);
    VEC_FREE(threads->are_interrupted);
}

bool agent_is_waiting(const struct image *image, struct process_memory *memory)
{
    state_list states = read_states(image, memory);
    bool is_waiting = find_waiting(&states, 0);
    VEC_FREE(states);
    return is_waiting;
}

bool thread_is_moving(const struct held_thread *thread, const struct wire_scan_layout *layout,
                      struct process_memory *memory)
{
    uint8_t flag;
    process_memory_read(memory, thread->thread_pointer + (uint64_t)layout->moving_offset, &flag,
                        sizeof flag);
    return flag == 1;
}
