/* What symbol tables say about a wait: which function it is in, and what its lock is called. Few
 * addresses are ever asked about, so each costs one pass over a table, and no index is built. */
#pragma once

#include "record/locks/lock_fields.h"
#include "record/remote/address_space.h"

enum function_role {
    ROLE_NONE,
    ROLE_SYSCALL, /* libc's syscall(), whose caller decides */
    ROLE_MUTEX,   /* these two take a lock */
    ROLE_RWLOCK,
    ROLE_LIBC_LOCK, /* waits for one of libc's own */
    ROLE_RUST_LOCK,
    ROLE_CONDITION,
    ROLE_NO_LOCK, /* waits on a futex for another reason */
};

/* A zeroed one is empty. */
struct lock_symbols {
    struct map roles, spinners,
        names_by_address; /* by module and address; the values are 1 too high */
    struct string_table names;
    struct lock_fields *fields;
};

/* The role of the innermost frame that has one. It is ROLE_SYSCALL only if no caller has another.
 */
enum function_role lock_symbols_role(struct lock_symbols *symbols, struct address_space *space,
                                     const struct walk *walk);

/* For a wait through syscall() that has the form of Rust's: whether the caller is one of Rust's
 * locks in a stripped file. */
bool lock_symbols_is_stripped_rust(struct lock_symbols *symbols, struct address_space *space,
                                   const struct walk *walk);

/* In `names`. It is empty unless the address is in a module's static data. `is_start` says that the
 * lock begins there, so that its offset in a variable is worth telling. */
string_id lock_symbols_name(struct lock_symbols *symbols, struct address_space *space,
                            uint64_t address, bool is_start);

void lock_symbols_free(struct lock_symbols *symbols);
