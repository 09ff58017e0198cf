// Usage: kill_on_call direct|libc CALL (THREADS | exec COMMAND...)
// Installs a seccomp filter that kills for one system call. Then it runs the command, or else
// allocates in a child and in threads that are all alive at once.
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOT_PERMITTED = 77, ROUNDS = 2000, MAX_THREADS = 300 };

#define CALL(name)        \
    {                     \
#name, SYS_##name \
    }

static const struct {
    const char *name;
    unsigned number;
} calls[] = {CALL(remap_file_pages), CALL(mremap),     CALL(socket),           CALL(prctl),
             CALL(perf_event_open),  CALL(pidfd_open), CALL(process_vm_readv), CALL(memfd_create),
             CALL(munlock),          CALL(clone),      CALL(madvise),          CALL(rt_sigprocmask),
             CALL(readlinkat),       CALL(setsid),     CALL(close_range),      CALL(ptrace)};

static pthread_barrier_t all_alive;

__attribute__((noinline, noipa)) static void allocate(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        void *volatile block = malloc(10);
        free(block);
    }
}

static void *work(void *unused)
{
    allocate();
    pthread_barrier_wait(&all_alive);
    return unused;
}

static long install_directly(const struct sock_fprog *filter)
{
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(SYS_seccomp), "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(filter)
                     : "rcx", "r11", "memory");
    return result;
}

static long install(const char *way, unsigned number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return strcmp(way, "libc") == 0 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                                    : install_directly(&filter);
}

int main(int argc, char **argv)
{
    long result = -1;
    for (size_t i = 0; argc > 3 && i < sizeof calls / sizeof *calls; i++)
        if (strcmp(argv[2], calls[i].name) == 0)
            result = install(argv[1], calls[i].number);
    if (result != 0)
        return NOT_PERMITTED;
    if (strcmp(argv[3], "exec") == 0)
        return execvp(argv[4], argv + 4);

    if (fork() == 0) {
        allocate();
        _exit(0);
    }
    int status, count = atoi(argv[3]);
    pthread_t threads[MAX_THREADS];
    pthread_barrier_init(&all_alive, NULL, (unsigned)count);
    for (int i = 0; i < count; i++)
        if (i == MAX_THREADS || pthread_create(&threads[i], NULL, work, NULL))
            return 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return wait(&status) < 0 || status;
}
