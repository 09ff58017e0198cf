/* What JIT compilers call a piece of code → the function that it is a version of. */
#pragma once

#include <stdint.h>

struct jit_name {
    char *function;
    char *file;    /* "" if unknown */
    uint32_t line; /* 0 if unknown */
};

/* Knows V8's and the JVM's forms and mangled symbols. Any other name stays as it is. */
struct jit_name jit_name_parse(const char *text);

void jit_name_free(struct jit_name *name);
