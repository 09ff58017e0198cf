/* Loses and keeps blocks in the ways that its arguments name, and prints its pid, how many bytes it
 * has lost, and how many of those are the heads of their structures. The pointer to a kept block is
 * in just one place. */
#define _GNU_SOURCE
#include <cairn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

struct node {
    struct node *next, *other;
};

static size_t lost_bytes, head_bytes;
static void *volatile globals[64];
static size_t global_count;
static _Thread_local void *volatile thread_local_block;
static sem_t is_ready;

static void keep(void *pointer)
{
    globals[global_count++] = pointer;
}

/* The compiler may not drop the block, nor what has been written to it. */
static void *used(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static struct node *make(size_t size, struct node *next)
{
    struct node *node = used(calloc(1, size));
    node->next = next;
    return used(node);
}

static void count_lost(size_t head, size_t below)
{
    head_bytes += head;
    lost_bytes += head + below;
}

/* Never written, so it has whatever the allocator left in it. */
static APART void single(void)
{
    keep(malloc(112));
    used(malloc(112));
    keep(malloc(112));
    count_lost(112, 0);
}

static APART struct node *make_tail(size_t count)
{
    struct node *tail = NULL;
    while (count--)
        tail = make(48, tail);
    return tail;
}

static APART void chain(void)
{
    make(64, make_tail(1000));
    count_lost(64, (size_t)1000 * 48);
    keep(make(64, make_tail(500)));
}

static APART void make_head(struct node *tail)
{
    make(64, tail);
    count_lost(64, (size_t)10 * 48);
}

static APART void handed_tail(void)
{
    make_head(make_tail(10));
}

static APART void cycle(void)
{
    struct node *first = make(80, NULL);
    first->next = make(80, make(80, first));
    used(first);
    count_lost(80, 160);
}

/* The head comes after the cycle, and does not point to the cycle's first block. */
static APART void cycle_with_head(void)
{
    struct node *first = make(96, NULL);
    first->next = make(96, first);
    make(96, first->next);
    count_lost(96, 192);
}

static APART void interior(void)
{
    keep((char *)make(256, make(32, NULL)) + 101);
    keep((char *)make(272, NULL) + 271);
}

static APART void large(void)
{
    size_t size = 64 << 20;
    void **kept = used(malloc(size));
    kept[size / sizeof *kept - 1] = make(128, NULL);
    keep(kept);
    make(3 << 20, make(144, NULL));
    count_lost(3 << 20, 144);
}

/* What only a freed block points to is lost. */
static APART void freed_holder(void)
{
    void **holder = used(calloc(20, sizeof *holder));
    holder[10] = make(176, NULL);
    free(used(holder));
    count_lost(176, 0);
}

/* glibc's own pointer to the free memory after this block lies within it. */
static APART void last_in_heap(void)
{
    make(100008, NULL);
    count_lost(100008, 0);
}

static APART void in_tls(void)
{
    thread_local_block = make(192, NULL);
}

static APART void in_key(void)
{
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, make(208, NULL));
}

static void **map_words(size_t size, int flags)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static APART void in_mappings(void)
{
    size_t size = 256 << 20;
    map_words(size, MAP_PRIVATE)[size / sizeof(void *) / 2 + 5] = make(224, NULL);
    *map_words(4096, MAP_SHARED) = make(224, NULL);
    void **gone = map_words(4096, MAP_PRIVATE);
    *gone = make(240, NULL);
    munmap(gone, 4096);
    count_lost(240, 0);
}

static APART void in_environment(void)
{
    putenv(strdup("PATH=/usr/bin:/bin"));
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, argument);
    sem_wait(&is_ready);
    return thread;
}

/* Writes over what the calls before it have left on the stack. */
static APART void wipe_stack(void)
{
    char room[32 << 10];
    explicit_bzero(room, sizeof room);
}

static void *hold_and_wait(void *unused)
{
    void *volatile local = make(288, NULL);
    thread_local_block = make(304, NULL);
    int events = epoll_create1(0);
    sem_post(&is_ready);
    epoll_wait(events, &(struct epoll_event){0}, 1, -1);
    puts("the wait was interrupted");
    free(local);
    return unused;
}

static APART void in_waiting_thread(void)
{
    start(hold_and_wait, make(320, NULL));
}

static APART uintptr_t make_disguised(void)
{
    return ~(uintptr_t)make(336, NULL);
}

static void *hold_in_register(void *unused)
{
    uintptr_t disguised = make_disguised();
    wipe_stack();
    sem_post(&is_ready);
    for (uintptr_t pointer = ~disguised;;) {
        __asm__ volatile("" : "+r"(pointer));
        pause();
    }
    return unused;
}

static APART void in_register(void)
{
    start(hold_in_register, NULL);
    usleep(20000);
}

static void *lose_and_end(void *unused)
{
    void *volatile local = make(352, NULL);
    thread_local_block = make(368, NULL);
    sem_post(&is_ready);
    return local ? unused : NULL;
}

static APART void ended_thread(void)
{
    pthread_join(start(lose_and_end, make(384, NULL)), NULL);
    count_lost(352 + 368 + 384, 0);
}

static void *resize_for_ever(void *unused)
{
    struct node *table = make(400, make(416, NULL));
    sem_post(&is_ready);
    for (size_t i = 0;; i++)
        table = used(realloc(table, 400 << i % 2 * 9));
    return unused;
}

static APART void in_realloc(void)
{
    start(resize_for_ever, NULL);
}

static void report(void)
{
    dprintf(STDOUT_FILENO, "%d lost %zu heads %zu\n", getpid(), lost_bytes, head_bytes);
}

static APART void in_local_at_exit(void)
{
    void *volatile local = make(432, NULL);
    report();
    exit(local ? 0 : 1);
}

static void leave(__attribute__((unused)) int signal)
{
    report(); /* NOLINT(bugprone-signal-handler) */
    exit(0);  /* NOLINT(bugprone-signal-handler) */
}

static APART void hold_while_away(ucontext_t *coroutine)
{
    void *volatile local = make(440, NULL);
    __asm__ volatile("" : : : "memory");
    if (coroutine)
        swapcontext(coroutine->uc_link, coroutine);
    else
        raise(SIGUSR1);
    exit(local ? 1 : 2);
}

static APART void below_signal_stack(void)
{
    char stack[64 << 10] = {0};
    sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
    hold_while_away(NULL);
}

static APART void below_coroutine(void)
{
    static ucontext_t caller;
    struct {
        char stack[64 << 10];
        ucontext_t context;
    } coroutine = {0};
    getcontext(&coroutine.context);
    coroutine.context.uc_stack = (stack_t){coroutine.stack, 0, sizeof coroutine.stack};
    coroutine.context.uc_link = &caller;
    makecontext(&coroutine.context, (void (*)(void))leave, 1, 0);
    hold_while_away(&coroutine.context);
}

static APART void fill(struct node *inherited)
{
    inherited->other = make(448, make(464, NULL));
}

/* The child goes on, and its parent only waits. */
static APART void in_inherited(void)
{
    struct node *inherited = make(480, NULL);
    keep(inherited);
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
    fill(inherited);
}

static APART void wait_for_line(void)
{
    char byte;
    wipe_stack();
    report();
    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
        ;
}

/* A peak that is over at once. */
static APART void spike(void)
{
    keep(make_tail(20000));
    for (struct node *node = globals[--global_count], *next; node; node = next) {
        next = node->next;
        free(node);
    }
    globals[global_count] = NULL;
}

static void mark(void)
{
    cairn_mark("here");
}

static void snapshot(void)
{
    cairn_snapshot("asked");
}

static void pause_briefly(void)
{
    cairn_pause();
    cairn_resume();
}

static void become_true(void)
{
    wipe_stack();
    report();
    execl("/bin/true", "true", NULL);
}

static void fail_to_exec(void)
{
    execl("/dev/null", "null", NULL);
}

#define STEP(name) {#name, name},
static const struct {
    const char *name;
    void (*run)(void);
} steps[] = {
    // clang-format off
    STEP(single) STEP(chain) STEP(cycle) STEP(cycle_with_head) STEP(interior) STEP(large)
    STEP(freed_holder) STEP(last_in_heap) STEP(in_tls) STEP(in_key) STEP(in_mappings)
    STEP(in_environment) STEP(in_waiting_thread) STEP(in_register) STEP(ended_thread)
    STEP(in_realloc) STEP(in_local_at_exit) STEP(in_inherited) STEP(wait_for_line) STEP(spike)
    STEP(mark) STEP(snapshot) STEP(pause_briefly) STEP(become_true) STEP(wipe_stack) STEP(abort)
    STEP(handed_tail) STEP(fail_to_exec) STEP(below_signal_stack) STEP(below_coroutine)
    // clang-format on
};

int main(int count, char **arguments)
{
    sem_init(&is_ready, 0, 0);
    for (int i = 1; i < count; i++) {
        size_t step = 0;
        while (strcmp(steps[step].name, arguments[i]) != 0)
            if (++step == sizeof steps / sizeof *steps)
                return 2;
        steps[step].run();
    }
    report();
}
