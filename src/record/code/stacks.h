/* Every distinct stack of a recording, as a tree. A frame is a module and an address within it, so
 * all runs of one program share their stacks. Entries are only ever added.
 *
 * The stacks_ functions take the lock, so any thread may call them; hold it to read the tables. */
#pragma once

#include "profile/profile.h"
#include "record/code/latest_samples.h"
#include "record/common/index_table.h"

#include <pthread.h>

struct code_module {
    char *path, *build_id;
    /* Where it was first seen, for finding a file that is not at `path` for the recorder. */
    uint32_t pid;
    uint64_t start;
    int descriptor; /* of a file that may not last, until the symbolizer takes it over; or -1 */
};

enum code_label {
    LABEL_TRUNCATED,
    LABEL_GENERATED,
    LABEL_KERNEL,
    LABEL_UNSAMPLED,
    LABEL_RUNNING,
    LABEL_BLOCKED,
    LABEL_STOPPED,
    LABEL_WAITING_FOR_CPU,
    LABEL_WAITING_FOR_CAIRN,
    LABEL_TAIL_CALL,
    LABEL_UNKNOWN_HOLDER,
    LABEL_ENDED_HOLDER,
    LABEL_COUNT
};

struct code_location {
    /* PROFILE_NONE: `address` is an enum code_label, or from LABEL_COUNT on, generated code. */
    uint32_t module;
    bool is_reported; /* by an agent, and not only seen from outside by a sampler */
    uint64_t address; /* as in a profile */
};

/* The path of the module whose addresses are the running kernel's. */
#define KERNEL_MODULE PROFILE_KERNEL

/* One thread at a time may use it. */
struct stack_tree {
    struct stacks *stacks;           /* which has its locations */
    VEC(struct profile_stack) nodes; /* as in a profile */
    /* Parent and location → node. Most nodes come right after their parent, and are not in it. */
    struct index_table branches;
};

struct stacks {
    pthread_mutex_t lock;
    VEC(struct code_module) modules;
    VEC(struct code_location) locations;
    struct string_table module_keys;      /* a build id and a path */
    struct map modules_by_key;            /* to their indexes, plus 1 */
    VEC(struct map) locations_by_address; /* the labels', then each module's */
    struct generated *generated;
    struct latest_samples *latest_samples; /* in the tree of whichever thread takes them */

    /* The draining thread's alone, and not under the lock: growing it takes long enough for the
     * sampler to lose samples, so that has a tree of its own. */
    struct stack_tree tree;
};

void stacks_init(struct stacks *stacks);
void stacks_free(struct stacks *stacks);

/* Each gives an index, and adds the entry if it is new. */
uint32_t stacks_module(struct stacks *stacks, const char *path, const char *build_id, uint32_t pid,
                       uint64_t start);
uint32_t stacks_location(struct stacks *stacks, uint32_t module, uint64_t address);
uint32_t stacks_reported_location(struct stacks *stacks, uint32_t module, uint64_t address);

void stack_tree_init(struct stack_tree *tree, struct stacks *stacks);
void stack_tree_free(struct stack_tree *tree);

/* Each gives the index of a node, which is added if it is new. */
uint32_t stack_tree_node(struct stack_tree *tree, uint32_t parent, uint32_t location);
uint32_t stack_tree_label(struct stack_tree *tree, uint32_t parent, enum code_label label);

/* Adds all of `other`, and gives each of its nodes' index in `tree`. The caller frees that. */
uint32_t *stack_tree_merge(struct stack_tree *tree, const struct stack_tree *other);
