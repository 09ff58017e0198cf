/* Usage: odd_code plain|trampoline|null_root|exit_root|moved|sigreturn
 * Allocates and uses 0.1 s of CPU time in `work`, which it reaches in the way that is named. */
#define _GNU_SOURCE
#define ONCE_PER_TICK
#include "thread_clock.h"

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))

enum { WORK_MS = 100, PAGE = 65536 };

typedef void function(void);
typedef void trampoline(function *);

/* None has unwind tables. The trampoline is CPython's; fiber_exit is where Boost's fibers end. */
extern const char trampoline_start[], trampoline_end[], fiber_exit[];
void start_fiber(function *entry, void *top, const void *return_address);

#if defined(__x86_64__)
__asm__(".text\n"
        "trampoline_start: sub $8,%rsp; call *%rdi; add $8,%rsp; ret\n"
        "trampoline_end:\n"
        "start_fiber: mov %rsi,%rsp; push %rdx; jmp *%rdi\n"
        "fiber_exit: xor %rdi,%rdi; call _exit@PLT; hlt\n");
#else
__asm__(".text\n"
        "trampoline_start: stp x29,x30,[sp,-16]!; mov x29,sp; blr x0; ldp x29,x30,[sp],16; ret\n"
        "trampoline_end:\n"
        "start_fiber: mov sp,x1; mov x30,x2; br x0\n"
        "fiber_exit: mov x0,#0; bl _exit\n");
#endif

__attribute__((aligned(PAGE))) static NOINLINE void count(void)
{
    for (long i = 0; i < 1000000; i++)
        __asm__ volatile("" : "+r"(i));
}

static NOINLINE void work(void)
{
    void *volatile block = malloc(123);
    free(block);
    for (long end = thread_ms() + WORK_MS; thread_ms() < end;)
        count();
}

static NOINLINE void fiber(void)
{
    work();
    exit(0);
}

/* Puts an anonymous copy of `size` bytes of code at `address`, or anywhere. */
static NOINLINE void *copy_code(void *address, const void *code, size_t size)
{
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, code, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC);
    if (address) {
        copy = mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, address);
        mprotect(copy, size, PROT_READ | PROT_WRITE | PROT_EXEC); /* perf does not tell of a move */
    }
    __builtin___clear_cache(copy, copy + size);
    return copy;
}

static void ignore(int number)
{
    (void)number;
}

static NOINLINE void take_signals(void)
{
    signal(SIGUSR1, ignore);
    for (long end = thread_ms() + 3 * WORK_MS; thread_ms() < end;)
        raise(SIGUSR1);
}

int main(int argc, char **argv)
{
    static _Alignas(16) char stack[1 << 18];
    const char *way = argc > 1 ? argv[1] : "plain";
    if (strcmp(way, "moved") == 0)
        copy_code((void *)count, (const void *)count, (size_t)getpagesize());

    if (strcmp(way, "trampoline") == 0)
        ((trampoline *)copy_code(NULL, trampoline_start,
                                 (size_t)(trampoline_end - trampoline_start)))(work);
    else if (strstr(way, "_root"))
        start_fiber(fiber, stack + sizeof stack, strcmp(way, "exit_root") == 0 ? fiber_exit : NULL);
    else if (strcmp(way, "sigreturn") == 0)
        take_signals();
    else
        work();
    return 0;
}
