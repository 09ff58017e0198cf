// build:
// expect: allocs=200 bytes=19200 leaked=0 via=interrupted
// A synchronously raised signal allocates on a guarded sigaltstack of the recommended size.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline, noipa))

enum { GUARD = 4096 };
static volatile sig_atomic_t on_altstack, raised;

NOINLINE void *marked_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static void handler(int signo)
{
    stack_t current;
    (void)signo;
    free(marked_site(96));
    sigaltstack(NULL, &current);
    on_altstack += (current.ss_flags & SS_ONSTACK) != 0;
}

NOINLINE void interrupted(void)
{
    raise(SIGUSR1);
    raised++;
}

int main(void)
{
    size_t size = SIGSTKSZ;
    char *base =
        mmap(NULL, GUARD + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED || mprotect(base, GUARD, PROT_NONE))
        return 1;
    sigaltstack(&(stack_t){.ss_sp = base + GUARD, .ss_size = size}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 200; i++)
        interrupted();
    printf("raised: %d, on the alternate stack: %d\n", raised, on_altstack);
}
