/* The file of one of a profile's modules, if it is the build that ran. */
#pragma once

#include "patch/module_code.h"
#include "profile/profile.h"
#include "source/assembly/disassembler.h"
#include "symbol/symbol_file.h"

struct binary;

struct binary_options {
    enum syntax syntax;
    bool uses_alias;   /* nameless code goes by the module's alias, if it has one */
    bool may_download; /* the file itself, if it is not here */
};

/* NULL on failure. Servers are asked only for debug files that the recording had too. */
struct binary *binary_open(const struct profile *profile, uint32_t module,
                           struct binary_options options, struct error *error);

/* Whether it has a build id that proves it to be the one that ran. */
bool binary_is_proven(const struct binary *binary);

/* The function around an address, by its symbol or its unwind table. Its size is 0 if neither
 * covers it. */
struct extent binary_function(struct binary *binary, uint64_t address);

/* The part of a range around `address` that is code. */
struct extent binary_code_around(const struct binary *binary, struct extent extent, uint64_t reach);

/* Its size is 0 outside the code. It ends at `end` at the latest. */
struct decoded binary_decode(struct binary *binary, uint64_t address, uint64_t end);

/* For names and lines. */
struct symbol_file *binary_symbols(const struct binary *binary);

/* What an instruction refers to: "parse", "table+0x10" or, for code, "app+0x1a2b". NULL if that has
 * no name. The caller frees it. */
char *binary_name_target(struct binary *binary, uint64_t address, const struct decoded *decoded);

/* Whether what has been read may have come from other contents. */
bool binary_has_changed(const struct binary *binary);

void binary_close(struct binary *binary);
