/* Reads a seccomp filter, to learn what it could do to a system call of the agent's. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct call_list {
    const uint16_t *numbers;
    size_t count;
};

#define CALL_LIST(...)                                                 \
    {                                                                  \
        (const uint16_t[]){__VA_ARGS__},                               \
            sizeof((const uint16_t[]){__VA_ARGS__}) / sizeof(uint16_t) \
    }

extern __attribute__((visibility("hidden"))) const struct agent_calls {
    struct call_list usual;    /* all that it makes, in this image or as it starts in the next */
    struct call_list optional; /* and these, which it can do without */
    struct call_list timers;
    struct call_list late_timers; /* to start those in running threads */
    struct call_list attaching;   /* in its entry point for a running process */
} agent_calls;

/* The index of the first call that the filter could answer with a signal, or unless `may_fail` with
 * an error; the count if there is none. Its tests of arguments are taken to go either way. This
 * takes 4 KiB of stack. */
size_t seccomp_find_threatened(const struct sock_fprog *filter, struct call_list calls,
                               bool may_fail);
