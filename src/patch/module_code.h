/* An ELF file as it would lie in memory. Use it under the file guard. */
#pragma once

#include "base/vec.h"
#include "patch/decoder.h"
#include "symbol/elf/range_index.h"
#include "unwind/tables/eh_frame.h"

#include <gelf.h>

struct module_code {
    const struct elf_image *image;
    VEC(GElf_Phdr) segments; /* the loaded ones, cut to the file */
    struct unwind_tables tables;
    struct bytes symbols, names;
    bool has_all_symbols;              /* not only the exported ones */
    struct range_index symbol_extents; /* empty until module_code_index_symbols */
};

/* The code of one function, or of a part that the compiler has split off. */
struct extent {
    uint64_t start, size;
};

static inline bool extent_holds(struct extent extent, uint64_t address)
{
    return address - extent.start < extent.size;
}

/* The image must have been opened with ELF_MAP. Unless NULL, `debug` is its separate debug file.
 * Both must outlive the result. */
struct module_code module_code_read(const struct elf_image *image, const struct elf_image *debug);
void module_code_free(struct module_code *code);

/* Up to `most` bytes; none outside the file. The second gives only those that can run. */
struct bytes module_code_bytes(const struct module_code *code, uint64_t address, uint64_t most);
struct bytes module_code_text(const struct module_code *code, uint64_t address, uint64_t most);

bool module_code_decode(const struct module_code *code, uint64_t address,
                        struct instruction *instruction);

/* The text within `reach` bytes of an extent. */
struct extent module_code_around(const struct module_code *code, struct extent extent,
                                 uint64_t reach);

/* By the unwind tables. Its size is 0 if they do not cover the address. */
struct extent module_code_function(const struct module_code *code, uint64_t address);

/* The same, or else by the symbols, which is slow unless they have been indexed. */
void module_code_index_symbols(struct module_code *code);
struct extent module_code_any_function(const struct module_code *code, uint64_t address);

/* Steps to the next symbol of a function that the module defines. `*position` starts at 0. */
static inline bool module_code_next_function(const struct module_code *code, size_t *position,
                                             Elf64_Sym *symbol)
{
    while (*position + sizeof *symbol <= code->symbols.size) {
        memcpy(symbol, code->symbols.data + *position, sizeof *symbol);
        *position += sizeof *symbol;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF)
            return true;
    }
    return false;
}

/* 0 if the four bytes are not all there. */
static inline int32_t bytes_word(struct bytes bytes, size_t offset)
{
    int32_t word = 0;
    if (offset + sizeof word <= bytes.size)
        memcpy(&word, bytes.data + offset, sizeof word);
    return word;
}

/* Where x86-64 code would go if the byte at `offset` began a call or a jump with a displacement of
 * 32 bits; otherwise 0. `address` is that of the bytes. This is a hundred times as quick as
 * decoding, and misses nothing; what it adds by chance seldom is a function's start. */
static inline uint64_t guess_far_target(struct bytes text, size_t offset, uint64_t address)
{
    uint8_t byte = text.data[offset];
    bool is_branch = (byte & 0xf0) == 0x80 && offset && text.data[offset - 1] == 0x0f;
    return byte == 0xe8 || byte == 0xe9 || is_branch
               ? address + offset + 5 + (uint64_t)bytes_word(text, offset + 1)
               : 0;
}

/* Likewise for the address that a `lea` relative to rip would give. */
static inline uint64_t guess_loaded_address(struct bytes text, size_t offset, uint64_t address)
{
    return text.data[offset] == 0x8d && (bytes_word(text, offset + 1) & 0xc7) == 0x05
               ? address + offset + 6 + (uint64_t)bytes_word(text, offset + 2)
               : 0;
}
