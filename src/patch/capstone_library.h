/* Capstone has tables for a dozen processors. Relocating them would slow every start if it were
 * linked, so it is loaded when it is needed. One thread at a time. */
#pragma once

#include <capstone.h>

struct capstone_library {
    __typeof__(cs_open) *open;
    __typeof__(cs_option) *set;
    __typeof__(cs_malloc) *make;
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_free) *release;
    __typeof__(cs_close) *close;
};

/* Takes milliseconds the first time. NULL if it is not installed. */
const struct capstone_library *capstone_load(void);
