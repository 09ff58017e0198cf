/* Lets the parent see WCOREDUMP, which the kernel sets only for a process that has written a core.
 */
#pragma once

/* Dies of the signal, with a core of one page that is deleted at once. It returns instead where
 * kernel.core_pattern would put that core beside the program's, or hand it to a crash reporter. */
void core_dump_imitate(int signal);
