#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the filter could answer one of the agent's system calls with a signal. Its tests of
 * arguments are taken to go either way. False for a filter that the kernel is going to refuse as
 * absent or too long. */
bool seccomp_filter_threatens_agent(const struct sock_fprog *filter, bool uses_timers);

/* Counts it as known, and forbids the agent the calls that it could punish. */
void seccomp_filter_note(const struct sock_fprog *filter);

/* The same for the further calls of a late join with timers, and for those with these numbers. */
bool seccomp_filter_threatens_late_timers(const struct sock_fprog *filter);
bool seccomp_filter_threatens(const struct sock_fprog *filter, const uint16_t *calls, size_t count);

/* Whether it could refuse a call that timers need, such as the return from their handler. */
bool seccomp_filter_hinders_timers(const struct sock_fprog *filter);
