/* A variable of a running program: its name, its type, and where its bytes are. */
#pragma once

#include "symbol/types/type.h"

enum { MAX_PIECES = 16 };

/* An optimiser may keep the parts of a variable in different places, and some nowhere. */
struct piece {
    uint64_t offset, size; /* within the variable */
    bool is_in_memory;
    uint64_t value; /* its address, or else the piece itself */
};

/* The texts last as long as the store of types. */
struct variable {
    const char *name;
    const char *function;  /* of a local */
    const char *type_name; /* as declared; "" if only a symbol is known */
    const char *file;      /* that declares it, or ""; for a symbol, the module */
    uint32_t line;
    struct type *type;  /* NULL if only a symbol is known */
    bool is_in_library; /* a local of a standard library's function */
    bool is_movable;    /* it is Rust's, so its value may have moved on and left a copy */
    uint8_t piece_count;
    struct piece pieces[MAX_PIECES];
};

typedef VEC(struct variable) variable_list;

/* Whether a piece in memory has the address, and where in the variable that is. */
static inline bool variable_find_offset(const struct variable *variable, uint64_t address,
                                        uint64_t *offset)
{
    for (size_t i = 0; i < variable->piece_count; i++) {
        const struct piece *piece = &variable->pieces[i];
        *offset = piece->offset + (address - piece->value);
        if (piece->is_in_memory && address - piece->value < piece->size)
            return true;
    }
    return false;
}

/* What the places of variables depend on. */
struct machine_state {
    uint64_t bias;      /* an address in the process, minus the file's own for it */
    uint64_t tls_block; /* one thread's copy of the module's thread-local storage */
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;

    /* For locals. */
    uint64_t pc;               /* within the instruction that runs, or the call */
    uint64_t cfa;              /* the caller's stack pointer; 0 if unknown */
    const uint64_t *registers; /* by DWARF number */
    uint64_t known_registers;  /* a bit for each */
};
