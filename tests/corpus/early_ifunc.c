// build: -Wl,-z,now
// expect: allocs=1 bytes=100 leaked=100 via=main
// plugins: 1
// Runs itself again with a library whose IFUNC resolver asks the kernel what it supports. The
// loader calls that before it has relocated a library that was preloaded earlier.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef PLUGIN

static void chosen(void)
{
    puts("chosen");
}

__attribute__((used)) static void (*resolve(void))(void)
{
    return syscall(SYS_getpid) > 0 && prctl(PR_GET_DUMPABLE) >= 0 ? chosen : abort;
}

static void dispatched(void) __attribute__((ifunc("resolve")));

__attribute__((constructor)) static void construct(void)
{
    dispatched();
}

#else

__attribute__((noinline, noipa)) void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return !marked_site(100);
    char library[4096];
    snprintf(library, sizeof library, "%s.1.so", argv[0]);
    setenv("LD_PRELOAD", library, 1);
    execl(argv[0], argv[0], "again", NULL);
    return 1;
}

#endif
