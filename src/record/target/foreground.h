/* Keeps the terminal with a program that makes a process group of its own, as timeout(1) does.
 *
 * Alone, the program would lead its job's group already, and the call would change nothing. Under
 * the recorder it leaves that group, and so would lose the keyboard and stop at its first read. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct foreground {
    int terminal;   /* -1 unless the recorder leads a group on a terminal */
    bool is_shared; /* other commands were found in the group */
};

/* How often to call foreground_lend while there is a terminal. Nothing announces a new group. */
enum { FOREGROUND_LOOK_NS = 50000000 };

void foreground_open(struct foreground *foreground);

/* If the recorder's group has the terminal and the program has left it, gives the terminal to the
 * program's group. The other commands of a pipeline keep it, unless `is_demanded`. */
void foreground_lend(struct foreground *foreground, pid_t program, bool is_demanded);

/* Once the program has ended, takes the terminal back from its group. */
void foreground_close(struct foreground *foreground, pid_t program);
