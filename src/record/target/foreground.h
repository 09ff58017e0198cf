/* Keeps the terminal with a program that makes a process group of its own, as timeout(1) does.
 *
 * Alone, the program would lead its job's group already, and the call would change nothing. Under
 * Cairn it leaves that group, and so would lose the keyboard and stop at its first read. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct foreground {
    pid_t front;
    int terminal;   /* -1 unless the front leads a group on a terminal */
    bool is_shared; /* other commands were found in the group */
};

/* Call in a process of the front's group. */
void foreground_open(struct foreground *foreground, pid_t front);

/* If the front's group has the terminal and the program has left it, gives the terminal to the
 * program's group. The other commands of a pipeline keep it, unless `is_demanded`. */
void foreground_lend(struct foreground *foreground, pid_t program, bool is_demanded);

/* Once the program has ended, takes the terminal back from its group. */
void foreground_close(struct foreground *foreground, pid_t program);
