/* A process that runs generated code: where its perf map and jitdumps are, and how it was started.
 * All is taken while it runs, since a perf map may be written only as it exits. */
#pragma once

#include "base/vec.h"
#include "symbol/jitdump.h"

#include <sys/stat.h>

enum runtime { RUNTIME_OTHER, RUNTIME_NODE, RUNTIME_JAVA, RUNTIMES };

/* What the processes of a recording share. */
struct generator_files {
    VEC(int) folders; /* each distinct /tmp */
    size_t open_count, spare_bytes;
    bool is_over_limit;
    uint64_t start_unix_ns; /* of the recording */
};

struct generator_dump {
    struct jitdump *index;
    dev_t device;
    ino_t inode;
};

struct generator {
    uint32_t pid, inner_pid;
    uid_t owner;
    uint64_t start_ticks;   /* as /proc has it; 0 if the process had ended when it was first seen */
    uint64_t start_unix_ns; /* or before */
    int folder;             /* its /tmp, or -1 */
    enum runtime runtime;
    bool has_stack_flag; /* the one that makes its runtime's stacks whole */
    VEC(struct generator_dump) dumps;
};

void generator_files_init(struct generator_files *files);
void generator_files_free(struct generator_files *files);

void generator_init(struct generator *generator, struct generator_files *files, uint32_t pid);
void generator_free(struct generator *generator);

/* Again, since it may have called exec. */
void generator_read_runtime(struct generator *generator);

/* Whether another process has its pid now. */
bool generator_is_replaced(const struct generator *generator);

/* Does nothing for a file that it has already. */
void generator_add_dump(struct generator *generator, struct generator_files *files,
                        const char *path);

/* -1 if there is none that this process can have written. */
int generator_open_map(const struct generator *generator);

/* By the file name of a program or library. */
enum runtime runtime_of(const char *file_name);
