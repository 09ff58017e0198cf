/* The executable mappings of another process: its unwind rules, and the way from its return
 * addresses to a stack. */
#pragma once

#include "record/common/mappings.h"
#include "record/remote/code_file.h"
#include "unwind/walk.h"

struct placed_file {
    struct code_file *file;
    uint64_t base; /* the address of the file's offset 0 */
};

struct address_space {
    struct stacks *stacks;
    pid_t pid;
    struct mappings mappings; /* for a file, `site` is an index into `files` */
    VEC(struct placed_file) files;
    struct rule_cache *rules;        /* NULL until the first walk */
    uint64_t version, rules_version; /* counts changes; and its value when the rules were learnt */
};

void address_space_map(struct address_space *space, struct code_files *files,
                       const struct code_mapping *mapping);

/* From /proc, through a thread that has not ended. */
void address_space_read(struct address_space *space, struct code_files *files, pid_t tid);

bool address_space_has_agent(const struct address_space *space);

void address_space_inherit(struct address_space *child, const struct address_space *parent);

struct code_address {
    bool is_mapped;
    const struct code_file *file; /* NULL for generated code */
    uint64_t bias;                /* the address minus the file's own for it */
};

struct code_address address_space_find_code(struct address_space *space, uint64_t address);

/* The same for static data. Any other address has no file. */
struct code_address address_space_find_data(struct address_space *space, uint64_t address);

/* They hold until the mappings change. */
struct rule_source address_space_rules(struct address_space *space);

/* What the link register may hold at `pc`, for attempts from 0 on; or 0. */
uint64_t address_space_guess_link(struct address_space *space, uint64_t pc, size_t attempt);

struct placed_stack {
    uint32_t node;     /* 0 if there are no frames */
    bool is_in_agent;  /* the node is then the agent's caller's */
    bool passes_agent; /* it may be on a side stack */
};

/* Adds the frames of a walk to the tree, without the agent's and struct cancel_code's. `time_ns` is
 * CLOCK_MONOTONIC. */
struct placed_stack address_space_place(struct address_space *space, const struct walk *walk,
                                        enum walk_end end, uint64_t time_ns,
                                        struct stack_tree *tree);

void address_space_free(struct address_space *space);
