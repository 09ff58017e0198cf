// Usage: sandboxed strict|counter|allow-list|deny-list|errors
// Allocates, restricts itself in that way, and allocates enough to fill any ring.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define IF(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), RETURN(action)
#define UNLESS(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), RETURN(action)

enum { NOT_PERMITTED = 77 };

static void *volatile block;

__attribute__((noinline, noipa)) static void allocate(int count)
{
    while (count--) {
        block = malloc(10);
        free(block);
    }
}

static long filter(unsigned others)
{
    struct sock_filter steps[] = {
        LOAD(arch),
        UNLESS(AUDIT_ARCH_X86_64, SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        IF(SYS_reboot, SECCOMP_RET_KILL_PROCESS),
        IF(SYS_write, SECCOMP_RET_ALLOW),
        IF(SYS_exit_group, SECCOMP_RET_ALLOW),
        IF(SYS_clone, SECCOMP_RET_ALLOW),
        IF(SYS_wait4, SECCOMP_RET_ALLOW),
        IF(SYS_set_robust_list, SECCOMP_RET_ALLOW),
        IF(SYS_rt_sigprocmask, SECCOMP_RET_ALLOW), // fork calls it from glibc 2.41
        RETURN(others),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    // As libseccomp does, to learn what the kernel supports.
    syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

static long restrict_self(const char *way)
{
    if (strcmp(way, "strict") == 0)
        return prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
    if (strcmp(way, "counter") == 0)
        return prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    if (strcmp(way, "allow-list") == 0)
        return filter(SECCOMP_RET_KILL_PROCESS);
    if (strcmp(way, "errors") == 0)
        return filter(SECCOMP_RET_ERRNO | EPERM);
    return filter(SECCOMP_RET_ALLOW);
}

int main(int argc, char **argv)
{
    allocate(7);
    if (argc < 2 || restrict_self(argv[1]) != 0)
        return NOT_PERMITTED;
    allocate(50000);
    int status = write(STDOUT_FILENO, "alive\n", 6) != 6;
    if (strcmp(argv[1], "strict") == 0)
        syscall(SYS_exit, status);
    if (fork() == 0)
        allocate(1);
    else
        wait(&status);
    return status != 0;
}
