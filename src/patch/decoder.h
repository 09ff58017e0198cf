/* What the patcher needs to know of an x86-64 instruction, from Capstone. One thread at a time. */
#pragma once

#include "symbol/elf/elf_image.h"

enum flow {
    FLOW_ON,     /* to the next instruction */
    FLOW_BRANCH, /* there or to its target */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_END,    /* a return or a trap */
    FLOW_UNUSUAL /* it cannot run at another address, or Cairn is not sure of that */
};

struct instruction {
    uint8_t length;
    enum flow flow;
    bool is_padding;
    bool is_test;         /* it changes only the flags */
    bool is_direct;       /* it has `target` in its last `displacement_size` bytes */
    bool is_rip_relative; /* it refers to the memory at `target` */
    bool uses_stack_pointer;
    uint8_t displacement_size, modrm_offset;
    uint64_t target;
};

/* Loads the library, which takes milliseconds the first time. False if it is not installed. */
bool decoder_load(void);

/* False if the bytes are no instruction that the library knows. */
bool decode(struct bytes text, uint64_t address, struct instruction *instruction);
