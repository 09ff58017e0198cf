/* A JIT compiler with one function, which calls back on its first line and spins on its second.
 * It prints its pid, then does what its argument says:
 *   reuse    loads `first` and `second` at one address in turn, and tells of them in a jitdump
 *   spin     likewise, once each and for longer, and then moves `second`
 *   mapped   like spin without the move, but tells of them in a perf map
 *   plain    runs the code at CODE_ADDRESS and tells of nothing
 *   serve    likewise, until its input ends
 *   private  likewise, with a /tmp of its own, in which it writes a perf map as it exits */
#define _GNU_SOURCE
#include "jitdump_writer.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <time.h>
#include <unistd.h>

#define CODE_ADDRESS 0x7000000000

static const unsigned char code[] = {
    0x55, 0x48, 0x89, 0xe5,       /* push rbp; mov rbp, rsp */
    0x56, 0x56, 0xff, 0xd7,       /* push rsi; push rsi; call rdi */
    0x59, 0x59,                   /* pop rcx; pop rcx */
    0x48, 0xff, 0xc9, 0x75, 0xfb, /* dec rcx; jnz to that */
    0x5d, 0xc3,                   /* pop rbp; ret */
};
static const unsigned line_offsets[] = {0, 8};

static FILE *dump;
static uint64_t loads;

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void allocate(void)
{
    void *volatile block = malloc(100);
    free(block);
}

static __attribute__((noipa)) void run(const char *address, int calls, uint64_t rounds)
{
    while (calls--)
        ((void (*)(void (*)(void), uint64_t))address)(allocate, rounds);
}

static void spin(const char *address, uint64_t milliseconds)
{
    uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end)
        run(address, 1, 3000000);
}

static void load(char *address, const char *name, uint64_t first_line)
{
    memcpy(address, code, sizeof code);
    dump_lines(dump, (uintptr_t)address, "toy.src", sizeof "toy.src", first_line, line_offsets);
    dump_load(dump, now(CLOCK_MONOTONIC), ++loads, (uintptr_t)address, name, code, sizeof code);
    fflush(dump);
}

static void open_dump(void)
{
    char name[32];
    snprintf(name, sizeof name, "jit-%d.dump", getpid());
    if (!(dump = fopen(name, "w+")))
        exit(1);
    dump_header(dump, now(CLOCK_MONOTONIC));
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        exit(1);
}

int main(int count, char **arguments)
{
    char *area = mmap((void *)CODE_ADDRESS, 8192, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (count != 2 || area == MAP_FAILED)
        return 1;
    memcpy(area, code, sizeof code);
    printf("%d\n", getpid());
    fflush(stdout);

    if (strcmp(arguments[1], "reuse") == 0) {
        open_dump();
        for (int i = 0; i < 1000; i++) {
            load(area, i % 2 ? "second" : "first", i % 2 ? 20 : 10);
            run(area, i % 2 ? 5 : 3, 1);
        }
    } else if (strcmp(arguments[1], "spin") == 0) {
        open_dump();
        load(area, "first", 10);
        spin(area, 200);
        load(area, "second", 20);
        spin(area, 200);
        memcpy(area + 4096, area, sizeof code);
        dump_move(dump, now(CLOCK_MONOTONIC), loads, CODE_ADDRESS, CODE_ADDRESS + 4096,
                  sizeof code);
        fflush(dump);
        spin(area + 4096, 400);
    } else if (strcmp(arguments[1], "mapped") == 0) {
        char path[32];
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "w");
        for (int i = 0; map && i < 2; i++) {
            fprintf(map, "%lx 20 %s\n", CODE_ADDRESS, i ? "second" : "first");
            fflush(map);
            spin(area, i ? 450 : 150);
        }
    } else if (strcmp(arguments[1], "serve") == 0) {
        while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
            spin(area, 10);
    } else if (strcmp(arguments[1], "private") == 0) {
        if (getpid() != 1 || mount("none", "/tmp", "tmpfs", 0, NULL) < 0)
            return 1;
        run(area, 7, 1);
        spin(area, 300);
        FILE *map = fopen("/tmp/perf-1.map", "w");
        return !map || fprintf(map, "%lx 20 contained\n", CODE_ADDRESS) < 0;
    } else {
        run(area, 7, 1);
    }
    return 0;
}
