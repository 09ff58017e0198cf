// Threads that allocate as fast as they can, and keep their own account of it.
// Usage: own_ledger MODE THREADS SEED. Prints "FUNCTION ALLOCS BYTES LEAKED TEMPORARY AT_PEAK" for
// each function that allocates.
//   turns     one thread at a time; blocks change hands
//   race      all at once; now and then a block changes hands. Signals allocate, and children fork
//   phases    all at once, but each holds a large block by itself in turn
//   overlap   the same, but once two hold theirs for the shortest of moments
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { MAX_THREADS = 64, SLOTS = 512, CALLS = 1500000, BALLAST = 32 << 20, LARGE = 1 << 20 };
enum { FIRST, SECOND, RESIZE, HANDLER, SITES };

static const char *const names[SITES] = {"first", "second", "resize", "in_handler"};

struct account {
    int64_t allocs, bytes, live, temporary;
};

struct block {
    void *address;
    size_t size;
    int site;
    struct worker *owner;
    uint64_t serial;
};

struct worker {
    _Alignas(128) uint64_t random;
    uint64_t serial; // of its latest allocation
    struct account accounts[SITES];
    struct block slots[SLOTS];
    _Atomic(struct block *) offer; // a block for whoever takes it, while this thread waits
};

static struct worker workers[MAX_THREADS];
static int thread_count;
static bool takes_turns;
static int64_t live[SITES], at_peak[SITES], peak; // only where threads take turns
static _Atomic int turn;
static _Thread_local struct worker *self;
static void *volatile kept;

static uint64_t below(uint64_t limit)
{
    self->random ^= self->random << 13;
    self->random ^= self->random >> 7;
    self->random ^= self->random << 17;
    return (self->random >> 8) % limit;
}

static void count(int site, int64_t bytes)
{
    self->accounts[site].live += bytes;
    if (!takes_turns)
        return;
    live[site] += bytes;
    int64_t all = live[FIRST] + live[SECOND] + live[RESIZE];
    if (all > peak) {
        peak = all;
        memcpy(at_peak, live, sizeof live);
    }
}

static void note_allocation(struct block *block, void *address, size_t size, int site)
{
    *block = (struct block){address, size, site, self, ++self->serial};
    self->accounts[site].allocs++;
    self->accounts[site].bytes += (int64_t)size;
    count(site, (int64_t)size);
}

static void note_free(struct block *block)
{
    self->accounts[block->site].temporary += block->owner->serial == block->serial;
    count(block->site, -(int64_t)block->size);
    block->address = NULL;
}

static NOINLINE void first(struct block *block, size_t size)
{
    note_allocation(block, malloc(size), size, FIRST);
    __asm__ volatile("");
}

static NOINLINE void second(struct block *block, size_t size)
{
    note_allocation(block, calloc(1, size), size, SECOND);
    __asm__ volatile("");
}

static NOINLINE void resize(struct block *block, size_t size)
{
    void *old = block->address;
    note_free(block);
    note_allocation(block, realloc(old, size), size, RESIZE);
    __asm__ volatile("");
}

static void release(struct block *block)
{
    free(block->address);
    note_free(block);
}

static NOINLINE void in_handler(int signal)
{
    struct block block;
    note_allocation(&block, kept = malloc((size_t)signal), (size_t)signal, HANDLER);
    release(&block);
}

// Returns the block that it used.
static struct block *make_call(struct block *slots, struct block *latest)
{
    struct block *block = latest && !below(4) ? latest : &slots[below(SLOTS)];
    size_t size = 1 + below(below(500) ? 200 : 40000);
    if (!block->address)
        (below(2) ? first : second)(block, size);
    else if (below(16))
        release(block);
    else
        resize(block, size);
    return block;
}

static void wait_for_turn(int number)
{
    while (turn % thread_count != number)
        sched_yield();
}

static void take_turns(int number)
{
    static struct block *latest;
    for (int round = 0; round < 600 / thread_count; round++) {
        wait_for_turn(number);
        struct block *slots = workers[below(4) ? (uint64_t)number : below(thread_count)].slots;
        for (uint64_t calls = below(below(2) ? 8 : 10000); calls--;)
            latest = make_call(slots, latest);
        turn++;
    }
}

static void take_offer(struct worker *other)
{
    struct block *block = other->offer;
    static struct block taken;
    if (!block || block == &taken || !atomic_compare_exchange_strong(&other->offer, &block, &taken))
        return;
    release(block);
    other->offer = NULL;
}

// Its owner makes no call meanwhile, so it is clear whether the block was temporary.
static void offer(struct block *block)
{
    self->offer = block;
    for (int i = 0; i < 3000 && self->offer; i++)
        ;
    struct block *untaken = block;
    atomic_compare_exchange_strong(&self->offer, &untaken, NULL);
    while (self->offer)
        sched_yield();
}

static void fork_child(void)
{
    pid_t child = fork();
    if (!child) {
        for (int i = 0; i < 3000; i++)
            free(kept = malloc(8));
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void race(int calls, bool shares)
{
    struct block *latest = NULL;
    for (int i = 0; i < calls; i++) {
        latest = make_call(self->slots, latest);
        if (!shares)
            continue;
        take_offer(&workers[below(thread_count)]);
        if (latest->address && !below(2000))
            offer(latest);
        if (!below(5000))
            (void)raise(SIGUSR1);
        if (!below(300000))
            fork_child();
    }
}

static NOINLINE void *take_large(void)
{
    void *block = kept = malloc(LARGE);
    __asm__ volatile("");
    return block;
}

// Each large block is freed just before the next is allocated, or once just after.
static void hold_in_turn(int number, bool overlaps)
{
    static _Atomic int taken;
    for (int round = 0; round < 100 / thread_count; round++) {
        while (turn % thread_count != number) {
            race(200, false);
            sched_yield();
        }
        void *block = take_large();
        int count = ++taken;
        race(3000, false);
        bool is_late = overlaps && count == 50;
        turn += is_late;
        while (is_late && taken == count)
            race(1, false);
        free(block);
        turn += !is_late;
    }
}

static const char *mode;

static void *work(void *worker)
{
    self = worker;
    int number = (int)(self - workers);
    if (takes_turns)
        take_turns(number);
    else if (strcmp(mode, "race") == 0)
        race(CALLS / thread_count, true);
    else
        hold_in_turn(number, strcmp(mode, "overlap") == 0);
    return NULL;
}

int main(int argc, char **argv)
{
    thread_count = argc == 4 ? atoi(argv[2]) : 0;
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return 2;
    mode = argv[1];
    takes_turns = strcmp(mode, "turns") == 0;
    (void)signal(SIGUSR1, in_handler);
    static char output[4096];
    (void)setvbuf(stdout, output, _IOFBF, sizeof output);
    static void *volatile ballast; // a small heap's events all get stamps
    ballast = malloc(BALLAST);
    pthread_t threads[MAX_THREADS];
    turn = -thread_count * 1000 - 1; // nobody's, until all threads are there
    for (int i = 0; i < thread_count; i++) {
        workers[i].random = 88172645463325252u + 977 * (uint64_t)(i + 100 * atoi(argv[3]));
        pthread_create(&threads[i], NULL, work, &workers[i]);
    }
    turn = 0;
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    for (int site = 0; site < SITES; site++) {
        struct account sum = {0};
        for (int i = 0; i < thread_count; i++) {
            const struct account *account = &workers[i].accounts[site];
            sum = (struct account){sum.allocs + account->allocs, sum.bytes + account->bytes,
                                   sum.live + account->live, sum.temporary + account->temporary};
        }
        printf("%s %ld %ld %ld %ld %ld\n", names[site], sum.allocs, sum.bytes, sum.live,
               sum.temporary, at_peak[site]);
    }
    return ballast == NULL;
}
