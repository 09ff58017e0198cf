#include "patch/decoder.h"

#include "base/text.h"
#include "patch/capstone_library.h"
#include "patch/module_code.h"

static struct {
    bool was_tried;
    csh handle;
    cs_insn *decoded; /* NULL unless the library is ready */
    const struct capstone_library *library;
} capstone;

bool decoder_load(void)
{
    if (capstone.was_tried)
        return capstone.decoded;
    capstone.was_tried = true;
    const struct capstone_library *library = capstone.library = capstone_load();
    if (library && library->open(CS_ARCH_X86, CS_MODE_64, &capstone.handle) == CS_ERR_OK &&
        library->set(capstone.handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        capstone.decoded = library->make(capstone.handle);
    return capstone.decoded;
}

static bool is_in_group(const cs_insn *decoded, uint8_t group)
{
    return memchr(decoded->detail->groups, group, decoded->detail->groups_count);
}

static enum flow find_flow(const cs_insn *decoded)
{
    switch (decoded->id) {
    case X86_INS_RET:
    case X86_INS_UD2:
    case X86_INS_INT3:
    case X86_INS_HLT:
        return FLOW_END;
    case X86_INS_JMP:
        return FLOW_JUMP;
    case X86_INS_CALL:
        return FLOW_CALL;
    case X86_INS_JCXZ: /* these have no long form */
    case X86_INS_JECXZ:
    case X86_INS_JRCXZ:
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_XBEGIN:
    case X86_INS_LJMP:
    case X86_INS_LCALL:
        return FLOW_UNUSUAL;
    default:
        break;
    }
    if (is_in_group(decoded, CS_GRP_JUMP))
        return FLOW_BRANCH;
    return is_in_group(decoded, CS_GRP_INT) || is_in_group(decoded, CS_GRP_RET) ||
                   is_in_group(decoded, CS_GRP_IRET) || is_in_group(decoded, CS_GRP_CALL)
               ? FLOW_UNUSUAL
               : FLOW_ON;
}

/* The library's versions differ in what they say of an encoding, so each fact that a move rests on
 * is checked against the bytes. */
static void read_target(struct bytes bytes, uint64_t next, uint64_t target,
                        struct instruction *instruction)
{
    instruction->is_direct = true;
    instruction->target = target;
    size_t size = bytes.size > 4 ? 4 : 1;
    uint64_t distance = size == 4 ? (uint64_t)bytes_word(bytes, bytes.size - 4)
                                  : (uint64_t)(bytes.data[bytes.size - 1] ^ 0x80) - 0x80;
    instruction->displacement_size = (uint8_t)size;
    if (next + distance != target || memchr(bytes.data, 0x66, bytes.size - size))
        instruction->flow = FLOW_UNUSUAL;
}

static void read_memory(struct bytes bytes, uint64_t next, const x86_op_mem *memory,
                        struct instruction *instruction)
{
    size_t modrm = instruction->modrm_offset;
    instruction->uses_stack_pointer |= memory->base == X86_REG_RSP || memory->base == X86_REG_ESP;
    if (memory->base != X86_REG_RIP && memory->base != X86_REG_EIP)
        return;
    instruction->is_rip_relative = true;
    instruction->target = next + (uint64_t)memory->disp;
    if (memory->base == X86_REG_EIP || !modrm || modrm + 5 > bytes.size ||
        (bytes.data[modrm] & 0xc7) != 0x05 || bytes_word(bytes, modrm + 1) != memory->disp)
        instruction->flow = FLOW_UNUSUAL;
}

bool decode(struct bytes text, uint64_t address, struct instruction *instruction)
{
    cs_insn *decoded = capstone.decoded;
    struct bytes rest = text;
    uint64_t next = address;
    if (!text.size || !decoded ||
        !capstone.library->next(capstone.handle, &rest.data, &rest.size, &next, decoded))
        return false;
    /* Some versions give ud0 and ud1 the wrong length. */
    if (text_starts_with(decoded->mnemonic, "ud") && decoded->id != X86_INS_UD2)
        return false;
    const cs_x86 *detail = &decoded->detail->x86;
    struct bytes bytes = {text.data, decoded->size};
    *instruction = (struct instruction){
        .length = (uint8_t)decoded->size,
        .flow = find_flow(decoded),
        .is_padding = decoded->id == X86_INS_NOP || decoded->id == X86_INS_INT3,
        .is_test = decoded->id == X86_INS_TEST || decoded->id == X86_INS_CMP,
        .modrm_offset = detail->encoding.modrm_offset};
    bool transfers = instruction->flow != FLOW_ON && instruction->flow != FLOW_END &&
                     !is_in_group(decoded, CS_GRP_INT) && !is_in_group(decoded, CS_GRP_RET);
    for (const cs_x86_op *operand = detail->operands; operand < detail->operands + detail->op_count;
         operand++) {
        if (operand->type == X86_OP_IMM && transfers)
            read_target(bytes, next, (uint64_t)operand->imm, instruction);
        else if (operand->type == X86_OP_MEM)
            read_memory(bytes, next, &operand->mem, instruction);
        else if (operand->type == X86_OP_REG)
            instruction->uses_stack_pointer |= operand->reg == X86_REG_RSP;
    }
    return true;
}
