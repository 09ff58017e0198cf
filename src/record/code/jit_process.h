/* A process that runs generated code: where its perf map and jitdumps are, and how it was started.
 * All is taken while it runs, since a perf map may be written only as it exits. */
#pragma once

#include "base/vec.h"
#include "profile/profile.h"
#include "symbol/jit/jitdump.h"

#include <sys/stat.h>

enum runtime { RUNTIME_OTHER, RUNTIME_NODE, RUNTIME_JAVA, RUNTIMES };

/* What the processes of a recording share. */
struct jit_files {
    VEC(int) folders; /* each distinct /tmp */
    size_t open_count, spare_bytes, spare_map_bytes;
    bool is_over_limit;
    uint64_t start_unix_ns; /* of the recording */
};

struct jit_dump {
    struct jitdump *index;
    dev_t device;
    ino_t inode;
};

struct jit_process {
    uint32_t pid, inner_pid;
    uid_t owner;
    uint64_t start_ticks;   /* as /proc has it; 0 if the process had ended when it was first seen */
    uint64_t start_unix_ns; /* or before */
    int folder;             /* its /tmp, or -1 */
    enum runtime runtime;
    bool has_stack_flag; /* the one that makes its runtime's stacks whole */
    VEC(struct jit_dump) dumps;
    bool follows_map; /* as its only dump */
};

void jit_files_free(struct jit_files *files);

void jit_process_init(struct jit_process *jit, struct jit_files *files, uint32_t pid);
void jit_process_free(struct jit_process *jit);

/* Again, since it may have called exec. */
void jit_process_read_runtime(struct jit_process *jit);

/* Whether another process has its pid now. */
bool jit_process_is_replaced(const struct jit_process *jit);

/* Does nothing for a file that it has already. */
void jit_process_add_dump(struct jit_process *jit, struct jit_files *files, const char *path);

/* Notes from now on when the perf map grows, if there is one yet and no jitdump. */
void jit_process_follow_map(struct jit_process *jit, struct jit_files *files);

/* -1 if there is none that this process can have written. */
int jit_process_open_map(const struct jit_process *jit);

/* By the file name of a program or library. */
enum runtime runtime_of(const char *file_name);

/* Over all the processes of one runtime that ran generated code. */
struct runtime_findings {
    bool was_seen, lacks_names, lacks_stack_flag;
};

/* Adds notes to a profile that has its processes. */
void runtime_add_notes(const struct runtime_findings findings[RUNTIMES], struct profile *profile);
