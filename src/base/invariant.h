/* Conditions that only a fault of Cairn's own can break, whatever a program or a file holds.
 * Debug builds, which the tests use, stop at a broken one. Other builds evaluate nothing. */
#pragma once

#ifdef CAIRN_CHECK_INVARIANTS
enum { CHECKS_INVARIANTS = 1 };
#else
enum { CHECKS_INVARIANTS = 0 };
#endif

/* A trap needs no library, so the agent can use it too, even in a signal handler. */
#define INVARIANT(condition) (CHECKS_INVARIANTS && !(condition) ? __builtin_trap() : (void)0)
