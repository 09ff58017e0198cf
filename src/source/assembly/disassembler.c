#include "source/assembly/disassembler.h"

#include "base/memory.h"
#include "patch/capstone_library.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MNEMONIC_WIDTH = 7, AARCH64_SIZE = 4 };

struct disassembler {
    const struct capstone_library *library;
    bool is_x86;
    csh handle;
    cs_insn *instruction;
};

struct disassembler *disassembler_open(unsigned machine, enum syntax syntax, struct error *error)
{
    const struct capstone_library *library = capstone_load();
    bool is_x86 = machine == EM_X86_64;
    csh handle;
    if (!library) {
        error_format(error, "Capstone is not installed; install libcapstone%d", CS_API_MAJOR);
        return NULL;
    }
    if ((!is_x86 && machine != EM_AARCH64) ||
        library->open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : CS_MODE_ARM,
                      &handle) != CS_ERR_OK) {
        error_format(error, "only x86-64 and AArch64 code can be disassembled");
        return NULL;
    }
    library->set(handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (is_x86 && syntax == SYNTAX_ATT)
        library->set(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    struct disassembler *disassembler = xmalloc(sizeof *disassembler);
    *disassembler =
        (struct disassembler){library, is_x86, handle, check_allocation(library->make(handle))};
    return disassembler;
}

static bool is_in_group(const cs_insn *instruction, uint8_t group)
{
    return memchr(instruction->detail->groups, group, instruction->detail->groups_count);
}

static void refer(struct decoded *decoded, enum reference reference, int64_t target)
{
    decoded->reference = reference;
    decoded->target = (uint64_t)target;
}

/* With one of the upper 16 vector registers as an operand, version 4 takes an ordinary index
 * register for the vector register of the same number. Only gathers and scatters have such. */
static void correct_index(char *text)
{
    static const char *const names[] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
    char *memory = strpbrk(text, "(["), *index = memory ? strstr(memory, "mm") : NULL, *end;
    if (!index || index > memory + strcspn(memory, ")]") || strstr(text, "gather") ||
        strstr(text, "scatter"))
        return;
    const char *name = names[strtoul(index + 2, &end, 10) % COUNT_OF(names)];
    memmove(mempcpy(index - 1, name, strlen(name)), end, strlen(end) + 1);
}

static void describe_x86(const cs_insn *instruction, struct decoded *decoded)
{
    const cs_x86 *detail = &instruction->detail->x86;
    correct_index(decoded->text);
    decoded->is_call = is_in_group(instruction, CS_GRP_CALL);
    bool is_jump =
        is_in_group(instruction, CS_GRP_JUMP) || is_in_group(instruction, CS_GRP_BRANCH_RELATIVE);
    for (const cs_x86_op *operand = detail->operands; operand < detail->operands + detail->op_count;
         operand++) {
        if (operand->type == X86_OP_IMM && (decoded->is_call || is_jump))
            refer(decoded, decoded->is_call ? REFERS_BY_CALL : REFERS_BY_JUMP, operand->imm);
        else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            refer(
                decoded, REFERS_TO_DATA,
                (int64_t)(instruction->address + instruction->size + (uint64_t)operand->mem.disp));
    }
}

static void describe_aarch64(const cs_insn *instruction, struct decoded *decoded)
{
    const cs_arm64 *detail = &instruction->detail->arm64;
    decoded->is_call = instruction->id == ARM64_INS_BL || instruction->id == ARM64_INS_BLR;
    const cs_arm64_op *last = detail->op_count ? &detail->operands[detail->op_count - 1] : NULL;
    if (last && last->type == ARM64_OP_IMM &&
        (decoded->is_call || is_in_group(instruction, CS_GRP_JUMP)))
        refer(decoded, decoded->is_call ? REFERS_BY_CALL : REFERS_BY_JUMP, last->imm);
}

static struct decoded spell_bytes(struct bytes code, size_t size)
{
    struct decoded decoded = {
        .size = (uint8_t)MIN(size, code.size), .is_unknown = true, .text = ".byte  "};
    for (size_t i = 0; i < decoded.size; i++)
        sprintf(strchr(decoded.text, 0), "%s0x%02x", i ? "," : " ", code.data[i]);
    return decoded;
}

struct decoded disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address)
{
    cs_insn *instruction = disassembler->instruction;
    struct bytes rest = code;
    size_t known_size = disassembler->is_x86 ? x86_extension_length(code) : AARCH64_SIZE;
    if (!disassembler->library->next(disassembler->handle, &rest.data, &rest.size, &address,
                                     instruction) ||
        (known_size && instruction->size != known_size))
        return spell_bytes(code, MAX(known_size, 1));
    struct decoded decoded = {.size = (uint8_t)instruction->size};
    snprintf(decoded.text, sizeof decoded.text, "%-*s%s%s",
             *instruction->op_str ? MNEMONIC_WIDTH : 0, instruction->mnemonic,
             *instruction->op_str ? " " : "", instruction->op_str);
    (disassembler->is_x86 ? describe_x86 : describe_aarch64)(instruction, &decoded);
    return decoded;
}

void disassembler_close(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    disassembler->library->release(disassembler->instruction, 1);
    disassembler->library->close(&disassembler->handle);
    free(disassembler);
}
