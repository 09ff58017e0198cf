/* Turns x86-64 and AArch64 instructions into text, on any machine. */
#pragma once

#include "symbol/elf/elf_image.h"

enum syntax { SYNTAX_ATT, SYNTAX_INTEL }; /* of x86-64 */

enum reference {
    REFERS_TO_NOTHING,
    REFERS_BY_JUMP,
    REFERS_BY_CALL,
    REFERS_TO_DATA,
};

struct decoded {
    uint8_t size;
    bool is_unknown; /* to the library */
    bool is_call;    /* direct or not */
    enum reference reference;
    uint64_t target;
    char text[200];
};

struct disassembler;

/* `machine` is an ELF file's. NULL on failure. */
struct disassembler *disassembler_open(unsigned machine, enum syntax syntax, struct error *error);

/* The code must not be empty. What the library does not know is spelled as bytes. */
struct decoded disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address);

void disassembler_close(struct disassembler *disassembler);

/* The length of an x86-64 instruction in one of the maps where new ones are added; 0 for any other.
 * Capstone's versions lag years behind the vector instructions that glibc uses. */
size_t x86_extension_length(struct bytes code);
