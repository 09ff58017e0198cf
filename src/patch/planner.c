#include "patch/planner.h"

#include <sys/param.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"

enum {
    ENDBR64_BYTES = sizeof ENDBR64 - 1,
    SHORT_REACH = 130,
    /* Compilers jump into a function only from itself and its cold part. Assembly may also do it
     * from its neighbours. */
    NEIGHBOURHOOD = 8 << 10,
    MAX_FUNCTION_BYTES = 1 << 20,
    MAX_TABLE_ENTRIES = 4096,
};

/* Indirect calls have to land on an endbr64, so the patch goes after it. */
static uint64_t skip_endbr64(const struct module_code *code, uint64_t address)
{
    struct bytes text = module_code_text(code, address, ENDBR64_BYTES);
    bool is_there = text.size == ENDBR64_BYTES && memcmp(text.data, ENDBR64, ENDBR64_BYTES) == 0;
    return is_there ? address + ENDBR64_BYTES : address;
}

static bool choose_move(const struct instruction *instruction, struct patch_step *step)
{
    *step = (struct patch_step){instruction->length, MOVE_AS_IS, 0};
    if (instruction->is_direct) {
        step->move = instruction->flow == FLOW_CALL     ? MOVE_CALL
                     : instruction->flow == FLOW_BRANCH ? MOVE_BRANCH
                                                        : MOVE_JUMP;
        step->field = instruction->displacement_size;
    } else if (instruction->flow == FLOW_CALL) {
        step->move = MOVE_INDIRECT_CALL;
        step->field = instruction->modrm_offset;
        return instruction->modrm_offset && !instruction->uses_stack_pointer;
    } else if (instruction->is_rip_relative) {
        step->move = MOVE_RIP_RELATIVE;
        step->field = instruction->modrm_offset + 1;
    }
    return instruction->flow != FLOW_UNUSUAL;
}

static bool is_padding(const struct module_code *code, struct extent function, uint64_t from,
                       uint64_t to)
{
    for (uint64_t at = from; at < to; at++)
        if (!extent_holds(function, at) && module_code_any_function(code, at).size)
            return false;
    struct instruction instruction;
    for (uint64_t at = from; at < to; at += instruction.length)
        if (!module_code_decode(code, at, &instruction) || !instruction.is_padding)
            return false;
    return true;
}

static enum patch_verdict plan_steps(const struct module_code *code, struct extent function,
                                     struct extent moved, struct patch *patch)
{
    uint64_t site = moved.start, least = MAX(moved.size, PATCH_JUMP_BYTES);
    *patch = (struct patch){.site = site};
    for (struct instruction instruction; patch->size < least;) {
        uint64_t at = site + patch->size;
        if (!module_code_decode(code, at, &instruction))
            return PATCH_UNREADABLE;
        if (!extent_holds(function, at + instruction.length - 1))
            return PATCH_TOO_SHORT;
        if (patch->step_count == PATCH_MAX_STEPS ||
            patch->size + instruction.length > PATCH_MAX_BYTES ||
            !choose_move(&instruction, &patch->steps[patch->step_count++]))
            return PATCH_IMMOVABLE;
        patch->size += instruction.length;
        if (patch->size >= least)
            break;
        if (instruction.flow == FLOW_CALL) /* it would return into the jump */
            return PATCH_IMMOVABLE;
        if (instruction.flow == FLOW_END || instruction.flow == FLOW_JUMP) {
            if (patch->size < moved.size ||
                !is_padding(code, function, site + patch->size, site + PATCH_JUMP_BYTES))
                return PATCH_TOO_SHORT;
            patch->size = PATCH_JUMP_BYTES;
        }
    }
    memcpy(patch->bytes, module_code_text(code, site, patch->size).data, patch->size);
    return PATCH_SAFE;
}

/* The search for ways into a patch. Decoding all that might hold one would take too long, so the
 * bytes are searched for anything that looks like one, and only such a suspect is decoded. */
struct search {
    const struct module_code *code;
    struct extent function, patched;
    bool allows_loops;
};

/* From outside, a jump to the patch's start is a tail call. From inside it is a loop, each turn of
 * which would count as a call. */
static bool is_way_in(const struct search *search, uint64_t from, uint64_t target, bool is_jump)
{
    if (target == search->patched.start || target == search->function.start)
        return is_jump && !search->allows_loops && extent_holds(search->function, from);
    return extent_holds(search->patched, target);
}

/* `suspect` is the last byte of what may be a displacement. */
static enum patch_verdict examine(const struct search *search, uint64_t suspect)
{
    struct extent owner = extent_holds(search->function, suspect)
                              ? search->function
                              : module_code_any_function(search->code, suspect);
    if (!owner.size || suspect - owner.start > MAX_FUNCTION_BYTES)
        return PATCH_UNREADABLE;
    struct instruction instruction = {0};
    for (uint64_t at = owner.start; at <= suspect; at += instruction.length)
        if (!module_code_decode(search->code, at, &instruction))
            return PATCH_UNREADABLE;
    bool is_jump = instruction.is_direct && instruction.flow != FLOW_CALL;
    return (instruction.is_direct || instruction.is_rip_relative) &&
                   is_way_in(search, suspect, instruction.target, is_jump)
               ? PATCH_ENTERED
               : PATCH_SAFE;
}

static enum patch_verdict search_short_jumps(const struct search *search)
{
    struct extent near = module_code_around(search->code, search->patched, SHORT_REACH);
    struct bytes text = module_code_text(search->code, near.start, near.size);
    enum patch_verdict verdict = PATCH_SAFE;
    for (size_t i = 1; !verdict && i < text.size; i++) {
        uint8_t opcode = text.data[i - 1];
        uint64_t at = near.start + i, target = at + 1 + (text.data[i] ^ 0x80u) - 0x80;
        if (((opcode & 0xf0) == 0x70 || opcode == 0xeb || (opcode & 0xfc) == 0xe0) &&
            is_way_in(search, at, target, true))
            verdict = examine(search, at);
    }
    return verdict;
}

static enum patch_verdict search_far_references(const struct search *search, struct extent area)
{
    struct bytes text = module_code_text(search->code, area.start, area.size);
    uint64_t first = search->function.start;
    uint64_t span = search->patched.start + search->patched.size - first;
    enum patch_verdict verdict = PATCH_SAFE;
    for (size_t i = 1; !verdict && i + 4 <= text.size; i++) {
        uint64_t last = area.start + i + 3, target = last + 1 + (uint64_t)bytes_word(text, i);
        if (target - first >= span)
            continue;
        uint8_t before = text.data[i - 1];
        bool is_jump = before == 0xe9 || (before & 0xf0) == 0x80 || before == 0xf8 /* xbegin */;
        if ((is_jump || before == 0xe8 || (before & 0xc7) == 0x05) &&
            is_way_in(search, last, target, is_jump))
            verdict = examine(search, last);
    }
    return verdict;
}

/* A switch's table has addresses, or distances from its start. Where it ends is not known. */
static bool table_leads_in(const struct search *search, uint64_t table, size_t entry_size)
{
    struct bytes entries = module_code_bytes(search->code, table, MAX_TABLE_ENTRIES * entry_size);
    for (size_t at = 0; at + entry_size <= entries.size; at += entry_size) {
        uint64_t target = table + (uint64_t)bytes_word(entries, at);
        if (entry_size == sizeof target)
            memcpy(&target, entries.data + at, sizeof target);
        if (!extent_holds(search->function, target) &&
            (!at || !module_code_text(search->code, target, 1).size))
            break;
        if (target != search->patched.start && extent_holds(search->patched, target))
            return true;
    }
    return false;
}

/* What the function itself refers to: its tables and its cold part. */
static enum patch_verdict search_from_function(const struct search *search, struct extent searched)
{
    struct extent function = search->function, cold = {0};
    struct bytes text = module_code_text(search->code, function.start, function.size);
    enum patch_verdict verdict = PATCH_SAFE;
    for (size_t i = 0; !verdict && i < text.size; i++) {
        uint64_t table = guess_loaded_address(text, i, function.start);
        bool may_index = (text.data[i] & 0xc7) == 0xc5; /* a SIB byte: ADDRESS(,INDEX,8) */
        if ((table && table_leads_in(search, table, 4)) ||
            (may_index && table_leads_in(search, (uint64_t)bytes_word(text, i + 1), 8)))
            return PATCH_ENTERED;
        uint64_t target = text.data[i] == 0xe8 ? 0 : guess_far_target(text, i, function.start);
        if (!target || extent_holds(searched, target) || extent_holds(cold, target))
            continue;
        struct extent other = module_code_function(search->code, target);
        if (other.size && other.size <= MAX_FUNCTION_BYTES)
            verdict = search_far_references(search, cold = other);
    }
    return verdict;
}

static enum patch_verdict plan_at(const struct module_code *code, struct extent function,
                                  struct extent moved, bool allows_loops, struct patch *patch)
{
    if (function.size > MAX_FUNCTION_BYTES)
        return PATCH_UNREADABLE;
    enum patch_verdict verdict = plan_steps(code, function, moved, patch);
    if (allows_loops && patch->steps[0].length == patch->size) /* one instruction has no middle */
        return verdict;
    struct search search = {code, function, {moved.start, patch->size}, allows_loops};
    struct extent near = module_code_around(code, function, NEIGHBOURHOOD);
    verdict = verdict ? verdict : search_short_jumps(&search);
    verdict = verdict ? verdict : search_far_references(&search, near);
    return verdict ? verdict : search_from_function(&search, near);
}

enum patch_verdict patch_plan(const struct module_code *code, struct extent function,
                              struct patch *patch)
{
    uint64_t site = skip_endbr64(code, function.start);
    enum patch_verdict verdict = plan_at(code, function, (struct extent){site, 1}, false, patch);
    /* Linux does not enforce those landings in programs. */
    return verdict == PATCH_TOO_SHORT && site != function.start
               ? plan_at(code, function, (struct extent){function.start, 1}, false, patch)
               : verdict;
}

enum patch_verdict patch_plan_within(const struct module_code *code, struct extent function,
                                     struct extent moved, struct patch *patch)
{
    return plan_at(code, function, moved, true, patch);
}

uint64_t function_forwards_to(const struct module_code *code, struct extent function)
{
    uint64_t target = 0;
    struct instruction instruction;
    for (uint64_t at = skip_endbr64(code, function.start); extent_holds(function, at);
         at += instruction.length) {
        if (!module_code_decode(code, at, &instruction))
            return 0;
        bool is_jump = instruction.is_direct &&
                       (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH);
        if (!is_jump && !instruction.is_test && !instruction.is_padding &&
            instruction.flow != FLOW_END)
            return 0;
        if (!is_jump || extent_holds(function, instruction.target))
            continue;
        if (target && target != instruction.target)
            return 0;
        target = instruction.target;
    }
    return target;
}

/* A jump through a register may be a switch, and `call *(%rax)` may fetch a thread's variable. Both
 * keep the registers. */
static bool is_unknown_call(const struct module_code *code, uint64_t address,
                            const struct instruction *instruction)
{
    if (instruction->is_direct)
        return false;
    if (instruction->flow == FLOW_JUMP)
        return instruction->is_rip_relative;
    return instruction->flow == FLOW_CALL &&
           memcmp(module_code_text(code, address, 2).data, "\xff\x10", 2) != 0;
}

bool function_calls_unknown_code(const struct module_code *code, struct extent function)
{
    enum { MAX_VISITED = 16, MAX_DECODED = 600 };
    struct extent visited[MAX_VISITED] = {function};
    struct instruction instruction;
    size_t count = 1, decoded = 0;
    for (size_t i = 0; i < count; i++) {
        for (uint64_t at = visited[i].start;
             extent_holds(visited[i], at) && decoded++ < MAX_DECODED &&
             module_code_decode(code, at, &instruction);
             at += instruction.length) {
            if (is_unknown_call(code, at, &instruction))
                return true;
            uint64_t target = instruction.target;
            if (!instruction.is_direct || extent_holds(visited[i], target))
                continue;
            struct instruction stub;
            uint64_t first = skip_endbr64(code, target);
            if (module_code_decode(code, first, &stub) && is_unknown_call(code, first, &stub))
                return true;
            struct extent callee = module_code_function(code, target);
            if (callee.start == target && count < MAX_VISITED)
                visited[count++] = callee;
        }
    }
    return false;
}
