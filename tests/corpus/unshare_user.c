// build:
// expect: allocs=101 bytes=6700 leaked=300 via=main
// Enters a new user namespace, which the kernel refuses with EINVAL if the process has a second
// thread. A refusal by policy (any other error) is tolerated.
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

int main(void)
{
    marked_site(300);
    int error = unshare(CLONE_NEWUSER) ? errno : 0;
    if (error)
        perror("unshare");
    for (int i = 0; i < 100; i++)
        free(marked_site(64));
    printf("refused with EINVAL: %s\n", error == EINVAL ? "yes" : "no");
}
