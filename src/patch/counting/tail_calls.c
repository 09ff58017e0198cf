/* Makes the jumps to counted functions count. Such a jump may be too short for a patch of its own,
 * and is then moved together with its neighbours. */
#include "patch/counting/steps.h"

#include "patch/planner.h"

struct placed_instruction {
    uint64_t address;
    struct instruction instruction;
};

/* The function that has the jumps. */
struct owner {
    struct count_plan *plan;
    const struct map *imports;
    struct map pointed_at; /* has the addresses of code that are found in its data */
    struct extent extent;
    struct counted_function *counted; /* or NULL */
    VEC(struct placed_instruction) code;
    /* Nothing leads into it but jumps that can be found: it has no table of distances, and is no
     * cold part. */
    bool is_plain;
    struct count_patch *latest; /* of its patches so far; or NULL */
};

static const struct counted_function *counted_at(const struct count_plan *plan, uint64_t address)
{
    uint64_t number = map_get(&plan->functions_by_start, address);
    return number && plan->functions.items[number - 1].is_planned
               ? &plan->functions.items[number - 1]
               : NULL;
}

static bool is_wanted(const struct count_plan *plan, const struct map *imports, uint64_t target)
{
    return counted_at(plan, target) || map_get(imports, target);
}

/* Where the bytes would jump to, or through; otherwise 0. */
static uint64_t guess_jump(struct bytes text, size_t at, uint64_t address)
{
    uint8_t byte = text.data[at];
    if (at + 1 == text.size || byte == 0xe8)
        return 0;
    if ((byte & 0xf0) == 0x70 || byte == 0xeb || (byte & 0xfc) == 0xe0)
        return address + at + 2 + (text.data[at + 1] ^ 0x80u) - 0x80;
    if (byte == 0xff && text.data[at + 1] == 0x25)
        return address + at + 6 + (uint64_t)bytes_word(text, at + 2);
    return guess_far_target(text, at, address);
}

/* Whether it is an indirect jump that may leave the function, unlike those of a switch. */
static bool may_be_tail_call(const struct owner *owner, const struct placed_instruction *jump)
{
    enum { REX = 0x40, ADD = 0x01, INDEXED_TABLE = 0x24 };
    const struct module_code *code = &owner->plan->code;
    const struct instruction *instruction = &jump->instruction;
    if (instruction->flow != FLOW_JUMP || instruction->is_direct || instruction->uses_stack_pointer)
        return false;
    const uint8_t *bytes = module_code_text(code, jump->address, instruction->length).data;
    size_t modrm = (*bytes & 0xf0) == REX ? 2 : 1;
    bool follows_sum = jump > owner->code.items && jump[-1].instruction.length == 3 &&
                       (module_code_text(code, jump[-1].address, 3).data[1] & ~2) == ADD;
    return instruction->modrm_offset == modrm &&
           !(bytes[modrm] == INDEXED_TABLE && (bytes[modrm + 1] & 7) == 5) && !follows_sum &&
           is_frameless(code, jump->address);
}

/* Returns whether all of it could be read. */
static bool read_owner(struct owner *owner)
{
    const struct count_plan *plan = owner->plan;
    owner->code.count = 0;
    owner->is_plain = map_get(&plan->called, owner->extent.start);
    struct placed_instruction placed = {.address = owner->extent.start};
    for (; extent_holds(owner->extent, placed.address);
         placed.address += placed.instruction.length) {
        if (!module_code_decode(&plan->code, placed.address, &placed.instruction))
            return owner->is_plain = false;
        size_t index = VEC_PUSH(owner->code, placed);
        owner->is_plain &= placed.instruction.flow != FLOW_JUMP || placed.instruction.is_direct ||
                           may_be_tail_call(owner, &owner->code.items[index]);
    }
    return true;
}

static uint64_t end_of(const struct count_patch *patch)
{
    return patch ? patch->patch.site + patch->patch.size : 0;
}

static bool try_patch(const struct owner *owner, uint64_t site,
                      const struct placed_instruction *jump, struct patch *patch)
{
    uint64_t end = jump->address + jump->instruction.length;
    bool is_alone = site == jump->address && (jump->instruction.length >= PATCH_JUMP_BYTES ||
                                              end == owner->extent.start + owner->extent.size);
    if (!(is_alone || owner->is_plain) ||
        patch_plan_within(&owner->plan->code, owner->extent, (struct extent){site, end - site},
                          patch) != PATCH_SAFE)
        return false;
    for (uint64_t at = site + 1; at < site + patch->size; at++)
        if (map_get(&owner->pointed_at, at))
            return false;
    return patch_spares_labels(owner->plan, patch);
}

/* Leaves the patch that moves the jump in `latest`. */
static bool move_jump(struct owner *owner, const struct placed_instruction *jump)
{
    struct count_patch *latest = owner->latest;
    if (jump->address < end_of(latest))
        return jump->address >= latest->patch.site;
    struct patch patch;
    for (size_t back = 0; back < PATCH_MAX_STEPS && back <= (size_t)(jump - owner->code.items) &&
                          (jump - back)->address >= end_of(latest);
         back++) {
        if (try_patch(owner, (jump - back)->address, jump, &patch)) {
            VEC_PUSH(owner->plan->patches, (struct count_patch){.patch = patch});
            owner->latest = VEC_LAST(owner->plan->patches);
            return true;
        }
    }
    if (!latest || !try_patch(owner, latest->patch.site, jump, &patch))
        return false;
    memcpy(patch.steps, latest->patch.steps, latest->patch.step_count * sizeof *patch.steps);
    latest->patch = patch;
    return true;
}

static bool count_jump(struct owner *owner, const struct placed_instruction *jump,
                       struct count_point point)
{
    if (jump->instruction.flow == FLOW_UNUSUAL ||
        !is_frameless(&owner->plan->code, jump->address) || !move_jump(owner, jump))
        return false;
    struct patch *patch = &owner->latest->patch;
    uint64_t at = patch->site;
    for (unsigned i = 0; i < patch->step_count; at += patch->steps[i++].length) {
        if (at == jump->address) {
            owner->latest->counted_jumps |= (uint8_t)(1 << i);
            owner->latest->computed_jumps |= (uint8_t)((point.kind == POINT_COMPUTED_JUMP) << i);
            if (patch->steps[i].move == MOVE_AS_IS)
                patch->steps[i].field = jump->instruction.modrm_offset;
            count_plan_add_point(owner->plan, jump_point(at), point);
            return true;
        }
    }
    return false;
}

/* No compiler takes a frame down and sets it up again for each turn of a loop. */
static bool follows_epilogue(const struct owner *owner, const struct placed_instruction *jump)
{
    for (const struct placed_instruction *before = jump; before > owner->code.items &&
                                                         (--before)->instruction.flow == FLOW_ON &&
                                                         !before->instruction.is_padding;)
        if (!is_frameless(&owner->plan->code, before->address))
            return true;
    return false;
}

static void count_jumps(struct owner *owner, bool may_loop)
{
    struct count_plan *plan = owner->plan;
    owner->counted = (struct counted_function *)counted_at(plan, owner->extent.start);
    owner->latest = owner->counted ? &owner->counted->entry : NULL;
    bool has_all_loops = read_owner(owner) || !may_loop;
    VEC_EACH (placed, owner->code) {
        const struct instruction *jump = &placed->instruction;
        if (owner->counted && may_be_tail_call(owner, placed) &&
            !(jump->is_rip_relative && map_get(&plan->imports, jump->target)))
            count_jump(owner, placed, (struct count_point){.kind = POINT_COMPUTED_JUMP});
        if (jump->flow == FLOW_CALL || !is_wanted(plan, owner->imports, jump->target) ||
            !(jump->is_direct || (jump->flow == FLOW_JUMP && jump->is_rip_relative)))
            continue;
        const struct counted_function *callee = counted_at(plan, jump->target);
        bool is_loop = callee && callee == owner->counted && !follows_epilogue(owner, placed);
        struct count_point point = {is_loop ? POINT_LOOP : POINT_TAIL_CALL,
                                    callee ? (uint32_t)(callee - plan->functions.items) : 0,
                                    map_get_pointer(&plan->imports, jump->target)};
        has_all_loops &= count_jump(owner, placed, point) || !is_loop;
    }
    if (owner->counted && !has_all_loops)
        owner->counted->is_planned = owner->counted->entry.counts_entry = false;
}

static bool is_among_stubs(const struct elf_image *image, uint64_t address)
{
    GElf_Shdr header;
    for (enum section_id id = SECTION_PLT; id <= SECTION_IPLT; id++)
        if (gelf_getshdr(image->sections[id], &header) && address - header.sh_addr < header.sh_size)
            return true;
    return false;
}

/* A counted function may reach further than its unwind table does. */
static struct extent find_owner(const struct count_plan *plan, uint64_t address)
{
    struct extent extent = plan->needs_tables ? module_code_function(&plan->code, address)
                                              : module_code_any_function(&plan->code, address);
    const struct counted_function *counted = counted_at(plan, extent.start);
    if (counted && counted->extent.size > extent.size)
        return counted->extent;
    return is_among_stubs(plan->code.image, address) ? (struct extent){0} : extent;
}

static bool may_loop(const struct count_plan *plan, struct extent extent)
{
    struct bytes text = module_code_text(&plan->code, extent.start, extent.size);
    for (size_t at = 0; at < text.size; at++) {
        uint64_t target = guess_jump(text, at, extent.start);
        if (extent_holds(extent, target) && counted_at(plan, target))
            return true;
    }
    return false;
}

/* A computed goto takes its labels from there, or from the relocations, which are data too. */
static struct map find_pointers_to_code(const struct module_code *code)
{
    struct extent text = {0};
    VEC_EACH (segment, code->segments) {
        if (segment->p_flags & PF_X && !text.size)
            text.start = segment->p_vaddr;
        if (segment->p_flags & PF_X)
            text.size = segment->p_vaddr + segment->p_filesz - text.start;
    }
    struct map found = {0};
    VEC_EACH (segment, code->segments) {
        struct bytes bytes = module_code_bytes(code, segment->p_vaddr, segment->p_filesz);
        for (uint64_t at = -segment->p_vaddr % sizeof at, word; at + sizeof word <= bytes.size;
             at += sizeof word) {
            memcpy(&word, bytes.data + at, sizeof word);
            if (extent_holds(text, word))
                map_put(&found, word, true);
        }
    }
    return found;
}

static bool may_be_computed_jump(struct bytes text, size_t at)
{
    return text.data[at] == 0xff && at + 1 < text.size && (text.data[at + 1] & 0x38) == 0x20;
}

void tail_calls_plan(struct count_plan *plan, const struct map *imports)
{
    struct owner owner = {.plan = plan, .imports = imports, find_pointers_to_code(&plan->code)};
    VEC_EACH (segment, plan->code.segments) {
        struct bytes text = module_code_text(&plan->code, segment->p_vaddr, segment->p_filesz);
        for (size_t at = 0; at < text.size; at++) {
            uint64_t target = guess_jump(text, at, segment->p_vaddr);
            bool is_to_counted = target && is_wanted(plan, imports, target);
            if (!is_to_counted && !may_be_computed_jump(text, at))
                continue;
            struct extent extent = find_owner(plan, segment->p_vaddr + at);
            if (!extent.size || !(is_to_counted || counted_at(plan, extent.start)) ||
                extent.start < owner.extent.start + owner.extent.size)
                continue;
            /* Decoding takes most of a plan's time, and a tail call leaves no frame behind. */
            if (!extent_holds(extent, target) && !is_frameless(&plan->code, segment->p_vaddr + at))
                continue;
            owner.extent = extent;
            count_jumps(&owner, may_loop(plan, extent));
            at = extent.start + extent.size - 1 - segment->p_vaddr;
        }
    }
    VEC_FREE(owner.code);
    map_free(&owner.pointed_at);
}
