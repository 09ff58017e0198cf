// Usage: stack_use ACTION main|thread|child
// Acts on a coroutine's stack, as the first thing that the thread or child does, and prints how
// many bytes of that stack were used.
#define _GNU_SOURCE
#include <cairn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_BYTES = 32 << 10, PAINT = 0xa5, ROUNDS = 20000 };

static void *volatile block;

__attribute__((noinline, noipa)) static void allocate(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        block = malloc(100);
        block = realloc(block, 101);
        free(block);
    }
}

static void map(void)
{
    block = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(block, 4096, PROT_READ);
    munmap(mremap(block, 4096, 8192, MREMAP_MAYMOVE), 8192);
}

static void annotate(void)
{
    static cairn_pool pool = {.name = "pool"};
    cairn_mark("mark");
    cairn_pool_alloc(&pool, &pool, 10);
    cairn_pool_free(&pool, &pool);
}

static void spawn(void)
{
    pid_t child;
    if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, (char *[]){NULL}) ==
        0)
        waitpid(child, NULL, 0);
}

// The file exists, so the agent looks into it, but it cannot be run.
static void exec(void)
{
    execve("/etc/passwd", (char *[]){"passwd", NULL}, (char *[]){NULL});
}

static void *nothing(void *argument)
{
    return argument;
}

static void start_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, nothing, NULL) == 0)
        pthread_join(thread, NULL);
}

static void add_filter(void)
{
    static struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
}

static const struct {
    const char *name;
    void (*run)(void);
} actions[] = {{"allocate", allocate}, {"map", map},   {"annotate", annotate},
               {"spawn", spawn},       {"exec", exec}, {"start", start_thread},
               {"filter", add_filter}};

// The stack lies inside the thread's own, so its address does not show how small it is.
static void *measure(void *action)
{
    unsigned char stack[STACK_BYTES];
    memset(stack, PAINT, sizeof stack);
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, (void (*)(void))action, 0);
    swapcontext(&caller, &coroutine);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    printf("%zu\n", sizeof stack - untouched);
    fflush(stdout);
    return NULL;
}

int main(int argc, char **argv)
{
    void *action = NULL;
    for (size_t i = 0; argc == 3 && i < sizeof actions / sizeof *actions; i++)
        if (strcmp(argv[1], actions[i].name) == 0)
            action = (void *)actions[i].run;
    if (!action)
        return 2;
    int status = 0;
    pthread_t thread;
    if (strcmp(argv[2], "thread") == 0)
        return pthread_create(&thread, NULL, measure, action) || pthread_join(thread, NULL);
    if (strcmp(argv[2], "child") == 0 && syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        wait(&status);
    else
        measure(action);
    return status != 0;
}
