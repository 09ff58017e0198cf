// second_libc WAY: starts itself again, with an empty environment, through that function of a libc
// in another namespace. The new program holds 5,000,000 bytes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *libc;
static void *volatile block;

#define THEIR(name) ((__typeof__(name) *)dlsym(libc, #name))
#define IS(name) (strcmp(argv[1], #name) == 0)

int main(int argc, char **argv)
{
    if (argc < 2)
        return !(block = malloc(5000000));
    libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
    char *again[] = {argv[0], NULL}, *none[] = {NULL};
    *(char ***)dlsym(libc, "environ") = none;
    if (THEIR(execve)("/nonexistent", again, none) != -1 || *THEIR(__errno_location)() != ENOENT)
        return 2;
    pid_t child;
    int status;
    if (IS(execve))
        THEIR(execve)(argv[0], again, none);
    if (IS(execvp))
        THEIR(execvp)(argv[0], again);
    if (IS(execl))
        THEIR(execl)(argv[0], argv[0], NULL);
    if (IS(execle))
        THEIR(execle)(argv[0], argv[0], NULL, none);
    if (IS(fexecve))
        THEIR(fexecve)(open(argv[0], O_RDONLY), again, none);
    if (IS(posix_spawn))
        return THEIR(posix_spawn)(&child, argv[0], NULL, NULL, again, none) ||
               waitpid(child, &status, 0) != child || status;
    if (IS(system))
        return THEIR(system)(argv[0]);
    if (IS(popen))
        return THEIR(pclose)(THEIR(popen)(argv[0], "r"));
    return 1;
}
