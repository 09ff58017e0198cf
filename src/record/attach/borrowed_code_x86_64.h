/* The instructions that a borrowed thread runs, and what they find on its stack. They are the same
 * for every call, work at any address, and start with rbx pointing at the frame. */
#pragma once

#include "wire/attach/request.h"

enum { RED_ZONE_BYTES = 128, SYSCALL_BYTES = 2 };

/* In the order in which they are popped. It lies right below the thread's red zone. */
struct saved_registers {
    uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax, flags, rip;
    /* These follow rip as in a signal frame, so that the patcher sees where the thread will go on.
     */
    uint64_t unused, code_segment;
};

/* A system call whose first argument is the socket. */
struct socket_step {
    uint64_t number, arguments[4];
};

/* On the thread's stack, above the vector registers. Its addresses are the process's. */
struct frame {
    uint64_t saved, vectors, has_xsave;
    uint64_t errno_location, dlopen, dlerror, dlerror_state;
    uint64_t entry; /* to which the agent's base is added, if it is loaded now */
    int64_t failure;
    uint64_t secret, received_secret;
    uint64_t blocked;
    /* The signals that must not end the interrupted call. If `heeds_restart`, those whose handlers
     * have SA_RESTART are added. */
    uint64_t quiet, heeds_restart;
    struct timespec no_time, patience;
    struct {
        uint64_t handler, flags, restorer, mask;
    } action;
    struct socket_step steps[5]; /* up to one whose number is 0 */
    struct msghdr message;
    struct iovec part;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
    char path[sizeof ATTACH_PATH_START + 10]; /* the descriptor's digits go at its end */
    struct sockaddr_un address;
    struct attach_request request;
};

/* Their size is a multiple of 8. */
extern __attribute__((visibility("hidden"))) const char borrowed_code[], borrowed_code_end[];
