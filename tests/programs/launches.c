// launches WAY: runs itself in that way with an empty environment, and then holds 5,000,000 bytes.
// The ways that begin with "failed" start nothing. "maps" maps memory through syscall instead.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

static void *volatile block;

// Like a leak checker's helper, it shares the memory and ends without libc.
static int help(void *unused)
{
    for (volatile int i = 0; i < 10000000; i++)
        ;
    return unused != NULL;
}

__attribute__((noinline, noipa)) static int map_directly(void)
{
    long start = syscall(SYS_mmap, 0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start = syscall(SYS_mremap, start, 1 << 20, 3 << 20, MREMAP_MAYMOVE);
    return syscall(SYS_munmap, start, 3 << 20) != 0 ||
           syscall(SYS_mmap, 0, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == -1;
}

static int expand(const char *program)
{
    char words[4200];
    wordexp_t result;
    stpcpy(stpcpy(stpcpy(words, "$("), program), ") word");
    clearenv();
    return wordexp(words, &result, 0) != 0 || result.we_wordc != 1 || environ;
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return !(block = malloc(5000000));
    const char *way = argv[1];
    char *arguments[] = {argv[0], NULL}, *empty[] = {NULL};
    static _Alignas(16) char stack[1 << 16];
    int child;
    if (strcmp(way, "maps") == 0)
        return map_directly();
    if (strcmp(way, "wordexp") == 0)
        return expand(argv[0]);
    if (strcmp(way, "SYS_execve") == 0)
        return (int)syscall(SYS_execve, argv[0], arguments, empty);
    if (strcmp(way, "SYS_execveat") == 0)
        return (int)syscall(SYS_execveat, open(argv[0], O_PATH), "", arguments, empty,
                            AT_EMPTY_PATH);
    if (strcmp(way, "libc_handle") == 0)
        return ((__typeof__(execve) *)dlsym(dlopen("libc.so.6", RTLD_NOW), "execve"))(
            argv[0], arguments, empty);
    if (strncmp(way, "pidfd_", 6) == 0)
        ((__typeof__(posix_spawn) *)dlsym(RTLD_DEFAULT, way))(&child, argv[0], NULL, NULL,
                                                              arguments, empty);
    if (strcmp(way, "failed_spawn") == 0)
        return posix_spawn(&child, "/nonexistent", NULL, NULL, arguments, empty) == 0;
    if (strcmp(way, "failed_helper") == 0)
        clone(help, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    if (strcmp(way, "failed_vfork") == 0 && vfork() == 0)
        _exit(execve("/dev/null", arguments, empty) == 0);
    int status;
    return wait(&status) < 0 || status != 0;
}
