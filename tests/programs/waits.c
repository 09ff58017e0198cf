/* Blocks its threads in known places until stdin ends.
 *
 *   shapes   a thread for each way of waiting and each shape of frame, named after its function
 *   idle N   that many threads in poll
 *   brief N  that many threads in turn, which sleep for a millisecond
 *   mixed    two threads that compute and sleep in turn, and print the seconds that they lived
 *   flood    allocates without a pause
 *   secret   forbids inspection
 *   headless the main thread ends first */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int silent[2];
static volatile size_t room = 700;

NOINLINE static void on_mutex(void)
{
    pthread_mutex_lock(&held);
    NO_TAIL_CALL();
}

NOINLINE static void on_read(void)
{
    char byte;
    if (read(silent[0], &byte, 1) < 0)
        abort();
}

NOINLINE static void on_poll(void)
{
    poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, -1);
    abort();
}

/* Leaves return addresses and frame pointers behind, which still lead to the root. */
NOINLINE static void litter(int depth)
{
    static void (*volatile again)(int) = litter;
    KEEP(__builtin_frame_address(0));
    if (depth)
        (depth % 2 ? litter : again)(depth - 1);
    NO_TAIL_CALL();
}

NOINLINE static void with_buffer(void)
{
    char buffer[3000];
    KEEP(__builtin_frame_address(0));
    KEEP(buffer);
    pause();
    NO_TAIL_CALL();
}

NOINLINE static void with_array(void)
{
    char array[room];
    KEEP(array);
    pause();
    NO_TAIL_CALL();
}

NOINLINE static void with_alignment(void)
{
    _Alignas(256) char aligned[256];
    char array[room];
    KEEP(aligned);
    KEEP(array);
    pause();
    NO_TAIL_CALL();
}

NOINLINE static void jump_to_array(void)
{
    with_array();
}

#define OVER_LITTER(name, call)           \
    NOINLINE static void name(void)       \
    {                                     \
        KEEP(__builtin_frame_address(0)); \
        litter(100);                      \
        call();                           \
        NO_TAIL_CALL();                   \
    }

static void (*volatile pointer)(void) = with_buffer;

OVER_LITTER(over_buffer, with_buffer)
OVER_LITTER(over_array, with_array)
OVER_LITTER(over_aligned, with_alignment)
OVER_LITTER(over_pointer, pointer)
OVER_LITTER(over_jump, jump_to_array)

NOINLINE static void handler(int signal)
{
    KEEP(__builtin_frame_address(0));
    pause();
    KEEP(signal);
}

NOINLINE static void in_handler(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

static const struct shape {
    const char *name;
    void (*wait)(void);
} shapes[] = {
    {"on_mutex", on_mutex},         {"on_read", on_read},       {"on_poll", on_poll},
    {"over_buffer", over_buffer},   {"over_array", over_array}, {"over_aligned", over_aligned},
    {"over_pointer", over_pointer}, {"over_jump", over_jump},   {"in_handler", in_handler},
};

NOINLINE static void *run_shape(void *argument)
{
    const struct shape *shape = argument;
    prctl(PR_SET_NAME, shape->name);
    shape->wait();
    return NULL;
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

NOINLINE static void compute(void)
{
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.03;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 1000000; i++)
            ;
}

NOINLINE static void *nap(void *microseconds)
{
    if (usleep((useconds_t)(size_t)microseconds) < 0)
        abort();
    return NULL;
}

NOINLINE static void *run_mixed(void *name)
{
    double start = seconds_on(CLOCK_MONOTONIC);
    prctl(PR_SET_NAME, name);
    for (int i = 0; i < 8; i++) {
        compute();
        nap((void *)100000);
    }
    printf("%s %f\n", (char *)name, seconds_on(CLOCK_MONOTONIC) - start);
    return NULL;
}

NOINLINE static void *flood(void *unused)
{
    for (;;) {
        void *block = malloc(8);
        KEEP(block);
        free(block);
    }
    return unused;
}

NOINLINE static void *await_end(void *unused)
{
    printf("%d %d\n", getpid(), getppid());
    fflush(stdout);
    while (getchar() != EOF)
        ;
    _exit(unused != NULL);
}

static pthread_t start(void *(*run)(void *), const void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, (void *)argument))
        abort();
    return thread;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (pipe(silent) < 0 || pthread_mutex_lock(&held))
        return 2;
    if (strcmp(mode, "shapes") == 0) {
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
            start(run_shape, &shapes[i]);
    } else if (strcmp(mode, "idle") == 0) {
        while (count--)
            start(run_shape, &shapes[2]);
    } else if (strcmp(mode, "brief") == 0) {
        while (count--)
            pthread_join(start(nap, (void *)1000), NULL);
    } else if (strcmp(mode, "mixed") == 0) {
        pthread_t first = start(run_mixed, "first"), second = start(run_mixed, "second");
        return pthread_join(first, NULL) || pthread_join(second, NULL);
    } else if (strcmp(mode, "flood") == 0) {
        start(flood, NULL);
    } else if (strcmp(mode, "secret") == 0) {
        prctl(PR_SET_DUMPABLE, 0);
    } else if (strcmp(mode, "headless") == 0) {
        start(await_end, NULL);
        pthread_exit(NULL);
    }
    await_end(NULL);
    NO_TAIL_CALL();
}
