#include "record/code/linked_allocator.h"

#include "base/memory.h"
#include "base/vec.h"
#include "unwind/tables/eh_frame.h"

#include <gelf.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_SIGNS = 8, MAX_FUNCTION_BYTES = 64 << 10, MAX_MESSAGE_BYTES = 128, MAX_CALLEES = 64 };

/* The signs of the code through which an allocator gets its memory: parts of its functions' linkage
 * names, and parts of the texts that those functions refer to. */
static const struct allocator {
    const char *name, *symbols[MAX_SIGNS], *messages[MAX_SIGNS];
} allocators[] = {
    {"jemalloc",
     {"jemalloc", "je_pages_", "extent_alloc_mmap", "extent_alloc_dss", "chunk_alloc_mmap"},
     {"<jemalloc>: "}},
    {"mimalloc",
     {"mi_os_", "_mi_prim_", "mi_unix_mmap", "mi_reserve_os_memory"},
     {"unable to allocate OS memory", "aligned OS memory",
      "OS memory (error: ", "commit error: start: "}},
    {"tcmalloc",
     {"tcmalloc", "TCMalloc_", "SysAllocator5Alloc"},
     {"tcmalloc", "src/system-alloc.cc"}},
    {"snmalloc", {"snmalloc"}, {"snmalloc"}},
    {"rpmalloc", {"rpmalloc"}, {"rpmalloc", "Failed to map virtual memory block"}},
    {"Scudo", {"N5scudo", "__scudo"}, {"scudo:", "Scudo ERROR"}},
    {"oneTBB's allocator", {"N3rml8internal", "scalable_malloc"}, {"TBBmalloc"}},
    {"PartitionAlloc", {"partition_alloc"}, {"partition_alloc"}},
    {"dlmalloc", {"dlmalloc", "mspace_malloc", "create_mspace"}, {NULL}},
    {"Hoard", {"N5Hoard"}, {NULL}},
};

static bool has_sign(const char *const signs[MAX_SIGNS], const void *text, size_t length)
{
    for (size_t i = 0; i < MAX_SIGNS && signs[i]; i++)
        if (memmem(text, length, signs[i], strlen(signs[i])))
            return true;
    return false;
}

static const char *find_by_symbol(struct bytes symbols, struct bytes names, const uint64_t *calls,
                                  size_t count)
{
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= symbols.size; at += sizeof symbol) {
        memcpy(&symbol, symbols.data + at, sizeof symbol);
        bool has_call = false;
        for (size_t i = 0; i < count; i++)
            has_call |= calls[i] - symbol.st_value < symbol.st_size;
        const char *name = has_call ? bytes_string(names, symbol.st_name) : NULL;
        for (size_t i = 0; name && i < COUNT_OF(allocators); i++)
            if (has_sign(allocators[i].symbols, name, strlen(name)))
                return allocators[i].name;
    }
    return NULL;
}

/* A file as it would lie in memory. */
struct program {
    const struct elf_image *image;
    VEC(GElf_Phdr) segments; /* the loaded ones, cut to the file */
    struct unwind_tables tables;
};

static const GElf_Phdr *segment_at(const struct program *program, uint64_t address)
{
    VEC_EACH (segment, program->segments)
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

/* Up to `most` bytes; none outside the file. */
static struct bytes bytes_at(const struct program *program, uint64_t address, uint64_t most)
{
    const GElf_Phdr *segment = segment_at(program, address);
    if (!segment)
        return (struct bytes){0};
    uint64_t offset = address - segment->p_vaddr;
    return (struct bytes){program->image->mapping.data + segment->p_offset + offset,
                          MIN(most, segment->p_filesz - offset)};
}

static struct program read_program(const struct elf_image *image)
{
    struct program program = {.image = image};
    uint64_t index_address = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            index_address = segment.p_vaddr;
        if (segment.p_type != PT_LOAD || segment.p_offset > image->mapping.size)
            continue;
        segment.p_filesz = MIN(segment.p_filesz, image->mapping.size - segment.p_offset);
        VEC_PUSH(program.segments, segment);
    }
    const GElf_Phdr *holder = segment_at(&program, index_address);
    if (holder)
        program.tables = (struct unwind_tables){.bytes = image->mapping.data + holder->p_offset,
                                                .size = holder->p_filesz,
                                                .address = holder->p_vaddr,
                                                .index_address = index_address};
    return program;
}

/* What an instruction refers to: data, or code that it calls or jumps to. 0 for neither. */
struct reference {
    uint64_t data, code;
};

static int32_t word_at(struct bytes code, size_t offset)
{
    int32_t word = 0;
    if (offset + sizeof word <= code.size)
        memcpy(&word, code.data + offset, sizeof word);
    return word;
}

/* Every byte is taken for an opcode. A false reference is unlikely to hit a message or a function's
 * start. */
static struct reference decode_x86_64(struct bytes code, size_t offset, uint64_t address)
{
    uint8_t first = code.data[offset], second = (uint8_t)word_at(code, offset + 1);
    uint64_t after_one = (uint64_t)word_at(code, offset + 1);
    uint64_t after_two = (uint64_t)word_at(code, offset + 2);
    if (first == 0x8d && (second & 0xc7) == 0x05) /* lea, relative to rip */
        return (struct reference){.data = address + 6 + after_two};
    if ((first & 0xf8) == 0xb8) /* mov of an absolute address */
        return (struct reference){.data = after_one};
    if (first == 0xe8 || first == 0xe9) /* call and jmp */
        return (struct reference){.code = address + 5 + after_one};
    if (first == 0x0f && (second & 0xf0) == 0x80) /* a conditional jump, perhaps to a cold part */
        return (struct reference){.code = address + 6 + after_two};
    return (struct reference){0};
}

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static struct reference decode_aarch64(struct bytes code, size_t offset, uint64_t address)
{
    enum { MAX_DISTANCE = 32 }; /* bytes from an adrp to its add */
    uint32_t word = address % 4 ? 0 : (uint32_t)word_at(code, offset);
    if ((word & 0x7c000000) == 0x14000000) /* b and bl */
        return (struct reference){.code = address + 4 * extend_sign(word, 26)};
    if ((word & 0x9f000000) != 0x90000000) /* adrp */
        return (struct reference){0};
    uint64_t pages = extend_sign((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
    for (size_t next = offset + 4; next <= offset + MAX_DISTANCE; next += 4) {
        uint32_t add = (uint32_t)word_at(code, next);
        if ((add & 0xffc00000) == 0x91000000 && (add >> 5 & 31) == (word & 31))
            return (struct reference){.data =
                                          ((address >> 12) + pages) << 12 | (add >> 10 & 0xfff)};
    }
    return (struct reference){0};
}

static const char *find_by_message_at(const struct program *program, uint64_t address)
{
    struct bytes text = bytes_at(program, address, MAX_MESSAGE_BYTES);
    for (size_t i = 0; text.size && i < COUNT_OF(allocators); i++)
        if (has_sign(allocators[i].messages, text.data,
                     strnlen((const char *)text.data, text.size)))
            return allocators[i].name;
    return NULL;
}

typedef VEC(uint64_t) address_list;

/* Looks at the function that holds `address`. Unless NULL, `callees` gets those that it calls. */
static const char *find_by_messages(const struct program *program, uint64_t address,
                                    address_list *callees)
{
    struct unwind_function function, callee;
    if (!eh_frame_find(&program->tables, address, &function))
        return NULL;
    struct bytes code =
        bytes_at(program, function.start, MIN(function.end - function.start, MAX_FUNCTION_BYTES));
    const char *name = NULL;
    for (size_t i = 0; !name && i < code.size; i++) {
        struct reference reference = program->image->machine == EM_AARCH64
                                         ? decode_aarch64(code, i, function.start + i)
                                         : decode_x86_64(code, i, function.start + i);
        if (reference.data)
            name = find_by_message_at(program, reference.data);
        else if (callees && reference.code && callees->count < MAX_CALLEES &&
                 eh_frame_find(&program->tables, reference.code, &callee) &&
                 callee.start == reference.code)
            VEC_PUSH(*callees, callee.start);
    }
    return name;
}

/* The message of a failed mmap is in the function that calls it, or one step away. */
static const char *find_in_stripped(const struct elf_image *image, const uint64_t *calls,
                                    size_t count)
{
    struct program program = read_program(image);
    address_list callees = {0};
    const char *name = NULL;
    for (size_t i = 0; !name && program.tables.size && i < count; i++)
        name = find_by_messages(&program, calls[i], i ? NULL : &callees);
    for (size_t i = 0; !name && i < callees.count; i++)
        name = find_by_messages(&program, callees.items[i], NULL);
    VEC_FREE(callees);
    VEC_FREE(program.segments);
    return name;
}

const char *linked_allocator_find(const struct elf_image *image, const uint64_t *calls,
                                  size_t count)
{
    bool has_all = image->sections[SECTION_SYMTAB];
    const char *name = find_by_symbol(
        elf_image_section(image, has_all ? SECTION_SYMTAB : SECTION_DYNSYM),
        elf_image_section(image, has_all ? SECTION_STRTAB : SECTION_DYNSTR), calls, count);
    return name ? name : find_in_stripped(image, calls, count);
}
