/* An ELF file that is made in memory, since libdw takes DWARF in no other form. */
#pragma once

#include "base/vec.h"
#include "symbol/elf/elf_image.h"

typedef VEC(uint8_t) byte_buffer;

void buffer_add(byte_buffer *buffer, const void *bytes, size_t size);
void buffer_add_number(byte_buffer *buffer, uint64_t number, size_t size); /* little-endian */

struct small_section {
    const char *name;
    struct bytes content;
};

/* Empty sections are left out. The caller frees the result. */
byte_buffer small_elf_make(const struct small_section *sections, size_t count);

/* The same as libelf's object, whose sections are not copies. End it before freeing `headers`. */
Elf *small_elf_open(const struct small_section *sections, size_t count, byte_buffer *headers);
