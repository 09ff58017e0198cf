/* Plans the patches of each file that an agent asks about. Only the draining thread calls this: the
 * program waits for the answer in any case, and nearly all files take a fraction of a millisecond.
 */
#pragma once

#include "patch/allocators/named.h"
#include "record/common/pending_notes.h"

struct early_plan {
    uint32_t pid;
    uint64_t start;
    char *build_id;
    bool is_program;
    struct module_plan *plan; /* or NULL */
};

/* A zeroed one has planned nothing. */
struct plan_server {
    size_t entry_count, word_count;        /* in use on the shelf */
    uint8_t outcomes[MAX_NAMED_FUNCTIONS]; /* bits of enum named_outcome */
    VEC(struct early_plan) early;
};

/* Plans for what a running process has loaded, so that its thread need not wait as it joins. */
void plan_server_prepare(struct plan_server *server, const struct named_functions *named,
                         uint32_t pid);
void plan_server_free(struct plan_server *server);

/* Puts the module's plan on the shelf, unless it is there. `pid` is the asking process, or 0. */
void plan_server_answer(struct plan_server *server, struct plan_shelf *shelf,
                        const struct named_functions *named, const struct wire_module *module,
                        const char *build_id, uint32_t pid);

/* Tells of the named functions that are not wholly seen. */
void plan_server_add_notes(const struct plan_server *server, const struct named_functions *named,
                           struct pending_notes *notes);
