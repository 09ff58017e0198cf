#pragma once

#include <stdint.h>

struct symbol_frame {
    const char *name;         /* demangled, without parameters, return type or clone suffix */
    const char *linkage_name; /* as the compiler wrote it; `name` where there is no other */
    const char *file;         /* "" if unknown */
    uint32_t line;            /* 0 if unknown */
};
