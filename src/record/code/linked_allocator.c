#include "record/code/linked_allocator.h"

#include "base/memory.h"
#include "base/vec.h"
#include "patch/module_code.h"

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

/* What an instruction refers to: data, or code that it calls or jumps to. 0 for neither. */
struct reference {
    uint64_t data, code;
};

/* Every byte is taken for an opcode. A false reference is unlikely to hit a message or a function's
 * start. */
static struct reference decode_x86_64(struct bytes code, size_t offset, uint64_t address)
{
    if ((code.data[offset] & 0xf8) == 0xb8) /* mov of an absolute address */
        return (struct reference){.data = (uint64_t)bytes_word(code, offset + 1)};
    return (struct reference){guess_loaded_address(code, offset, address - offset),
                              guess_far_target(code, offset, address - offset)};
}

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static struct reference decode_aarch64(struct bytes code, size_t offset, uint64_t address)
{
    enum { MAX_DISTANCE = 32 }; /* bytes from an adrp to its add */
    uint32_t word = address % 4 ? 0 : (uint32_t)bytes_word(code, offset);
    if ((word & 0x7c000000) == 0x14000000) /* b and bl */
        return (struct reference){.code = address + 4 * extend_sign(word, 26)};
    if ((word & 0x9f000000) != 0x90000000) /* adrp */
        return (struct reference){0};
    uint64_t pages = extend_sign((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
    for (size_t next = offset + 4; next <= offset + MAX_DISTANCE; next += 4) {
        uint32_t add = (uint32_t)bytes_word(code, next);
        if ((add & 0xffc00000) == 0x91000000 && (add >> 5 & 31) == (word & 31))
            return (struct reference){.data =
                                          ((address >> 12) + pages) << 12 | (add >> 10 & 0xfff)};
    }
    return (struct reference){0};
}

static const char *find_by_message_at(const struct module_code *program, uint64_t address)
{
    struct bytes text = module_code_bytes(program, address, MAX_MESSAGE_BYTES);
    for (size_t i = 0; text.size && i < COUNT_OF(allocators); i++)
        if (has_sign(allocators[i].messages, text.data,
                     strnlen((const char *)text.data, text.size)))
            return allocators[i].name;
    return NULL;
}

typedef VEC(uint64_t) address_list;

/* Looks at the function that holds `address`. Unless NULL, `callees` gets those that it calls. */
static const char *find_by_messages(const struct module_code *program, uint64_t address,
                                    address_list *callees)
{
    struct unwind_function function, callee;
    if (!eh_frame_find(&program->tables, address, &function))
        return NULL;
    struct bytes code = module_code_bytes(program, function.start,
                                          MIN(function.end - function.start, MAX_FUNCTION_BYTES));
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
static const char *find_in_stripped(const struct module_code *program, const uint64_t *calls,
                                    size_t count)
{
    address_list callees = {0};
    const char *name = NULL;
    for (size_t i = 0; !name && program->tables.size && i < count; i++)
        name = find_by_messages(program, calls[i], i ? NULL : &callees);
    for (size_t i = 0; !name && i < callees.count; i++)
        name = find_by_messages(program, callees.items[i], NULL);
    VEC_FREE(callees);
    return name;
}

const char *linked_allocator_find(const struct elf_image *image, const uint64_t *calls,
                                  size_t count)
{
    struct module_code program = module_code_read(image, NULL);
    const char *name = find_by_symbol(program.symbols, program.names, calls, count);
    name = name ? name : find_in_stripped(&program, calls, count);
    module_code_free(&program);
    return name;
}
