/* Waits for 0.3 s in each of two functions, through code that is laid out as in glibc 2.41. Link it
 * statically, and with -fno-toplevel-reorder. */
#include <sys/syscall.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, noipa))

long cancel_arch(const int *flags, long number, long a, long b, long c, long d, long e, long f);

#if defined(__x86_64__)
__asm__(".text\n.type cancel_arch,@function\ncancel_arch: .cfi_startproc\n"
        "mov %rdi,%r11; mov %rsi,%rax; mov %rdx,%rdi; mov %rcx,%rsi; mov %r8,%rdx; mov %r9,%r10\n"
        "mov 8(%rsp),%r8; mov 16(%rsp),%r9; syscall; ret\n"
        ".cfi_endproc\n.size cancel_arch,.-cancel_arch\n");
#else
__asm__(".text\n.type cancel_arch,@function\ncancel_arch: .cfi_startproc\n"
        "mov x8,x1; mov x0,x2; mov x1,x3; mov x2,x4; mov x3,x5; mov x4,x6; mov x5,x7; svc 0; ret\n"
        ".cfi_endproc\n.size cancel_arch,.-cancel_arch\n");
#endif

static NOINLINE long cancel_inner(long number, long a, long b, long c)
{
    static const int flags;
    return cancel_arch(&flags, number, a, b, c, 0, 0, 0) + 1;
}

static NOINLINE long cancel_outer(long number, long a, long b, long c)
{
    return cancel_inner(number, a, b, c) - 1;
}

static NOINLINE long own_poll(void)
{
    return cancel_outer(SYS_ppoll, 0, 0, (long)&(struct timespec){0, 300000000});
}

static NOINLINE long own_sleep(void)
{
    return cancel_inner(SYS_nanosleep, (long)&(struct timespec){0, 300000000}, 0, 0) - 1;
}

int main(void)
{
    return own_poll() || own_sleep();
}
