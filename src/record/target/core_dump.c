#include "record/target/core_dump.h"

#include "base/memory.h"
#include "os/procfs.h"
#include "os/signals.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static bool do_cores_go_to_current_folder(void)
{
    char pattern[256];
    return read_short_file("/proc/sys/kernel/core_pattern", pattern, sizeof pattern) &&
           !strchr("|@\n", *pattern) && !strchr(pattern, '/');
}

/* The kernel closes a process's descriptors after it has written the core. */
static _Noreturn void remove_at_end_of(int pipe, const char *folder)
{
    dup2(pipe, STDIN_FILENO);
    descriptors_close_from(STDIN_FILENO + 1);
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        ;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    _exit(rmdir(folder) != 0);
}

void core_dump_imitate(int signal)
{
    struct rlimit page = {(rlim_t)getpagesize(), (rlim_t)getpagesize()};
    if (getpid() == 1 || !do_cores_go_to_current_folder() || setrlimit(RLIMIT_CORE, &page) != 0)
        return;
    const char *temporary = getenv("TMPDIR");
    char *folder =
        xasprintf("%s/cairn-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0 && mkdtemp(folder)) {
        pid_t cleaner = chdir(folder) == 0 ? fork() : -1;
        if (!cleaner)
            remove_at_end_of(ends[0], folder);
        if (cleaner > 0)
            signal_raise_by_default(signal);
        else
            rmdir(folder);
    }
    free(folder);
}
