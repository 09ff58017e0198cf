/* The executable mappings of a sampled process, and the way from a sample to its stack. */
#pragma once

#include "record/ledger/mappings.h"
#include "record/perf/code_file.h"
#include "unwind/rule.h"

struct placed_file {
    struct code_file *file;
    uint64_t base; /* the address of the file's offset 0 */
};

struct address_space {
    struct stacks *stacks;
    pid_t pid;
    struct mappings mappings; /* for a file, `site` is an index into `files` */
    VEC(struct placed_file) files;
    struct rule_cache *rules; /* NULL until the first sample */
    bool has_changed;         /* since the rules were learnt */
};

void address_space_map(struct address_space *space, struct code_files *files,
                       const struct perf_mapping *mapping);

/* For a process that was running already. */
void address_space_read(struct address_space *space, struct code_files *files);

void address_space_inherit(struct address_space *child, const struct address_space *parent);

struct walked {
    uint32_t node;    /* of the user stack; 0 if there is none */
    bool is_overhead; /* the agent was running, and the node is its caller's */
    bool is_late;     /* the outer frames come from the live process */
};

/* `frames` is room for UNWIND_MAX_DEPTH. */
struct walked address_space_walk(struct address_space *space, const struct perf_record *record,
                                 struct stack_tree *tree, uint64_t *frames);

void address_space_free(struct address_space *space);
