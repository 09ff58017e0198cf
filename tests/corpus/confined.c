// build:
// expect: allocs=4 bytes=1111 leaked=1111
// Confines itself as far as it is permitted to: new namespaces, a root without /proc, another user.
// Then it starts a thread and a child.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

enum { NOBODY = 65534 };

static void *in_thread(void *unused)
{
    (void)unused;
    return marked_site(10);
}

// Returns in the child only.
static void hand_over(void)
{
    int status;
    fflush(stdout);
    if (fork())
        _exit(wait(&status) < 0 || status != 0);
}

int main(void)
{
    marked_site(1);
    if (geteuid() != 0)
        unshare(CLONE_NEWUSER);
    printf("namespaces: %d\n", unshare(CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWNS));
    hand_over();
    printf("root: %d\n", chroot("."));
    printf("group: %d\n", setgid(NOBODY));
    printf("user: %d\n", setuid(NOBODY));
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    marked_site(100);
    hand_over();
    marked_site(1000);
}
