/* Makes a held thread call the agent, loading it first if need be, and then go back to what it was
 * doing. The thread does all of that by itself, once it is released: so whenever the holder dies,
 * the thread has either not been changed or needs no help. */
#pragma once

#include "os/hold.h"
#include "record/attach/loaded_code.h"
#include "unwind/cpu.h"
#include "wire/attach/request.h"

#if defined(__x86_64__)
#define BORROW_KNOWS_PROCESSOR true
#else
#define BORROW_KNOWS_PROCESSOR false
#endif

enum { BORROWED_STACK_BYTES = 64 << 10 };

/* The thread connects to `address`. If `loads`, it waits there for the agent's file as a
 * descriptor, in a message that holds `secret`. It sends what dlerror says, or else the agent sends
 * its answer. */
struct borrowed_call {
    struct sockaddr_un address;
    socklen_t address_length;
    uint64_t secret; /* anyone may take the address once the caller has given it up */
    uint64_t entry;  /* in the agent's own address space */
    bool uses_timers;
    struct attach_request request;
};

/* How much of `spare` in struct loaded_code it needs. */
size_t borrow_code_bytes(void);

struct borrowed_thread {
    struct thread_id id;
    bool loads;
    uint64_t signal_mask; /* its own */
    /* Of a word that holds, for a short while, the negated error number if it could not connect. */
    uint64_t failure_address;
    uint64_t file_address; /* of the descriptor that it receives */
};

/* The thread must be at a safe point. False if nothing was changed. */
bool borrow_thread(const struct held_thread *thread, const struct loaded_code *code,
                   const struct borrowed_call *call, struct borrowed_thread *borrowed);

/* For a process without /proc, where dlopen cannot find the descriptor by name. Follows a borrowed
 * thread, which is held while it waits for the file, and gives it that descriptor for its open. It
 * leaves the thread held, or else to be let go by the end of the calling thread. */
void borrow_supply_open(const struct borrowed_thread *borrowed, uint64_t deadline_ns);

struct unwind_registers held_unwind_registers(const struct held_thread *thread);

/* The system call that the thread is returning from; its number is -1 if there is none. Returns
 * whether the stop has interrupted it. */
bool held_call(const struct held_thread *thread, struct thread_call *call);
