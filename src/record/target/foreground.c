#include "record/target/foreground.h"

#include "os/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

void foreground_open(struct foreground *foreground, pid_t front)
{
    bool leads_group = getpgrp() == front;
    *foreground = (struct foreground){
        front, .terminal = leads_group ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1};
}

static bool is_in_pipeline(pid_t front)
{
    number_list siblings = procfs_children(procfs_parent(front));
    bool has_others = false;
    VEC_EACH (sibling, siblings)
        has_others |= *sibling != front && getpgid(*sibling) == getpgrp();
    VEC_FREE(siblings);
    return has_others;
}

void foreground_lend(struct foreground *foreground, pid_t program, bool is_demanded)
{
    if (foreground->terminal < 0 || getpgid(program) != program || getsid(program) != getsid(0) ||
        tcgetpgrp(foreground->terminal) != getpgrp())
        return;
    foreground->is_shared = foreground->is_shared || is_in_pipeline(foreground->front);
    if ((is_demanded || !foreground->is_shared) && tcsetpgrp(foreground->terminal, program) == 0)
        kill(-program, SIGCONT); /* for those that have touched the terminal already */
}

void foreground_close(struct foreground *foreground, pid_t program)
{
    if (foreground->terminal < 0)
        return;
    if (tcgetpgrp(foreground->terminal) == program)
        tcsetpgrp(foreground->terminal, getpgrp());
    close(foreground->terminal);
    foreground->terminal = -1;
}
