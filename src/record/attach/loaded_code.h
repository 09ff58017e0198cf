/* What a running process has loaded, as far as a call in it needs to know. All of it is read from
 * the process's memory: after days, the files may be other ones. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "wire/patch/plan.h"

#include <elf.h>
#include <stdint.h>
#include <sys/types.h>

enum module_role { MODULE_PROGRAM, MODULE_LIBC, MODULE_LOADER, MODULE_ALLOCATOR, MODULE_AGENT };

struct code_extent {
    uint64_t start, end;
    enum module_role role;
};

enum { MOST_NOTE_BYTES = 256 };

/* What tells one build of a library from another. */
struct build_mark {
    uint64_t entry;
    uint8_t notes[MOST_NOTE_BYTES];
};

struct loaded_code {
    uint64_t layout;                 /* as in struct thread_status */
    VEC(struct code_extent) extents; /* of all code whose role is not MODULE_PROGRAM */
    bool has_own_malloc;             /* in the executable, and so in the loader's use too */
    uint64_t program_bias;
    const struct module_plan *own_malloc; /* tells which code is that malloc's; NULL if unknown */

    uint64_t dlopen, dlerror, errno_location;
    int64_t dlerror_state;         /* a thread's, from its errno; 0 if unknown */
    struct code_extent syscall;    /* the function of that name */
    struct code_extent globals;    /* the loader's, with its locks */
    struct code_extent main_stack; /* as far as it may grow */
    struct code_extent spare;      /* executable, mapped for good and unused: the end of a page */

    uint64_t agent_base; /* 0 if it is not loaded */
    struct build_mark agent_mark;
};

enum code_verdict {
    CODE_READY,
    CODE_CHANGING, /* try again; the error says why */
    CODE_UNFIT,
};

/* `tid` is any living thread. The caller frees the result, whatever the verdict. */
enum code_verdict loaded_code_read(pid_t pid, pid_t tid, struct loaded_code *code,
                                   struct error *error);
void loaded_code_free(struct loaded_code *code);

enum module_role loaded_code_role(const struct loaded_code *code, uint64_t address);

/* Of the library whose file is mapped at `header`, in any process. */
bool build_mark_read(pid_t tid, uint64_t header, struct build_mark *mark);
