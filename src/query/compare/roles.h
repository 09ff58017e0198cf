/* Tells from a stack whose work it is: the kernel's, the allocator's or the program's. */
#pragma once

#include "query/select/query.h"

enum part { PART_KERNEL, PART_ALLOCATOR, PART_PROGRAM, PART_WAITING, PARTS };

enum role_trait {
    ROLE_ALLOCATOR = 1 << 0, /* within a call to it, the kernel's work included */
    ROLE_LOCK = 1 << 1,      /* taking or releasing one */
    ROLE_TRIMMING = 1 << 2,  /* in brk or madvise */
    ROLE_MAPPING = 1 << 3,   /* in mmap, munmap or mremap */
    ROLE_JOINING = 1 << 4,   /* waiting for another thread or process of the program to end */
    ROLE_QUEUED = 1 << 5,    /* waiting for a CPU */
    ROLE_UNPLACED = 1 << 6,  /* unsampled, or Cairn's doing */
};

struct role {
    enum part part; /* of its CPU time, so never PART_WAITING */
    unsigned traits;
    struct call function; /* the innermost outside the kernel; stack 0 if there is none */
    struct call site;     /* the innermost in the program's own code, or else `function` */
};

/* By row, for those with time or page faults. `library` is the file of an allocator that is not a
 * well-known one, or NULL. The caller frees the result. */
struct role *roles_find(const struct profile *profile, const char *library);
