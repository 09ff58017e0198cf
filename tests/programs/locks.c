/* Threads that wait for locks, and threads that only seem to.
 *
 *   locks HOLDER TYPE ROUNDS   `victim` waits for a lock of TYPE. HOLDER is asleep, busy, brief
 *                              or polling
 *   locks idle                 many threads wait, and none for a lock
 *   locks stuck WAY            never ends, and says "stuck" when it is about to
 *   locks waits KIND           the main thread waits in that way for good, beside an idle pool */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
#define STAY_ON_STACK() __asm__ volatile("")

enum { VICTIMS = 2, POOL = 12, HOLD_US = 30000 };

pthread_mutex_t big_lock, forks[3];
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;

static struct shared {
    pthread_mutex_t lock;
    sem_t is_held, is_through;
    atomic_bool is_done;
} * shared;

static pthread_mutex_t *mutex = &big_lock;
static enum { MUTEX, TIMED, READING, WRITING, READERS, STREAM } way;
static long rounds;

static void start(pthread_t *thread, void *(*function)(void *), long argument)
{
    if (pthread_create(thread, NULL, function, (void *)argument) != 0)
        abort();
}

static inline __attribute__((always_inline)) void take(bool is_victim)
{
    if (way == MUTEX)
        pthread_mutex_lock(mutex);
    else if (way == TIMED)
        pthread_mutex_timedlock(mutex, &(struct timespec){.tv_sec = time(NULL) + 1000});
    else if (way == STREAM)
        flockfile(stdout);
    else if (way == (is_victim ? READING : READERS))
        pthread_rwlock_rdlock(&table_lock);
    else
        pthread_rwlock_wrlock(&table_lock);
}

static inline __attribute__((always_inline)) void release(void)
{
    if (way == MUTEX || way == TIMED)
        pthread_mutex_unlock(mutex);
    else if (way == STREAM)
        funlockfile(stdout);
    else
        pthread_rwlock_unlock(&table_lock);
}

static inline __attribute__((always_inline)) void spin(long count)
{
    for (volatile long i = 0; i < count; i++)
        ;
}

static inline __attribute__((always_inline)) void spin_for(long microseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        spin(300000);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
             microseconds);
}

static void let_victims_in(void)
{
    for (int i = 0; i < VICTIMS; i++)
        sem_post(&shared->is_held);
}

NAMED static void rebuild(void)
{
    spin_for(HOLD_US);
}

/* Each of the culprits ends in a tail call. */
NAMED static void culprit_asleep(void)
{
    take(false);
    let_victims_in();
    usleep(HOLD_US);
    release();
}

NAMED static void culprit_busy(void)
{
    take(false);
    let_victims_in();
    rebuild();
    release();
}

/* epoll_wait fails at any signal or stop. */
NAMED static void culprit_polling(void)
{
    static int set;
    set = set ? set : epoll_create1(0);
    take(false);
    let_victims_in();
    for (int i = 0; i < 10; i++) {
        spin(2000000);
        if (epoll_wait(set, &(struct epoll_event){0}, 1, 1) != 0)
            abort();
    }
    release();
}

NAMED static void culprit_brief(void)
{
    pthread_mutex_lock(mutex);
    spin(20000);
    pthread_mutex_unlock(mutex);
}

NAMED static void innocent_asleep(void)
{
    usleep(HOLD_US / 3);
    STAY_ON_STACK();
}

NAMED static void innocent_busy(void)
{
    spin_for(HOLD_US / 2);
}

NAMED static void innocent_brief(void)
{
    spin(20000);
}

NAMED static void victim(void)
{
    take(true);
    release();
    STAY_ON_STACK();
}

static void *run_victim(void *is_free_running)
{
    for (long i = 0; !is_free_running && i < rounds; i++) {
        sem_wait(&shared->is_held);
        victim();
        sem_post(&shared->is_through);
    }
    while (is_free_running && !shared->is_done) {
        victim();
        usleep(50);
    }
    return NULL;
}

static void *run_sleeper(void *unused)
{
    while (!shared->is_done)
        innocent_asleep();
    return unused;
}

static void choose_lock(const char *type)
{
    static const char *const ways[] = {"normal",  "timed",   "reading",
                                       "writing", "readers", "stream"};
    for (way = STREAM; way && strcmp(type, ways[way]) != 0; way--)
        ;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (strcmp(type, "recursive") == 0)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    else if (strcmp(type, "errorcheck") == 0)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    else if (strcmp(type, "adaptive") == 0)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    else if (strcmp(type, "robust") == 0)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    else if (strcmp(type, "inherit") == 0)
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    else if (strcmp(type, "shared") == 0)
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    if (strcmp(type, "shared") == 0 || strcmp(type, "nameless") == 0)
        mutex = &shared->lock;
    pthread_mutex_init(mutex, &attributes);
}

NAMED static void contend(const char *holder, const char *type)
{
    bool is_brief = strcmp(holder, "brief") == 0, is_busy = strcmp(holder, "busy") == 0;
    choose_lock(type);
    pid_t child = strcmp(type, "shared") == 0 ? fork() : -1;
    pthread_t victims[VICTIMS], sleeper;
    for (int i = 0; child <= 0 && i < VICTIMS; i++)
        start(&victims[i], run_victim, is_brief);
    start(&sleeper, run_sleeper, 0);
    for (long round = 0; child && round < rounds; round++) {
        if (is_brief) {
            culprit_brief();
            innocent_brief();
            continue;
        }
        if (strcmp(holder, "polling") == 0)
            culprit_polling();
        else
            is_busy ? culprit_busy() : culprit_asleep();
        for (int i = 0; i < VICTIMS; i++)
            sem_wait(&shared->is_through);
        is_busy ? innocent_busy() : innocent_asleep();
    }
    shared->is_done |= child != 0;
    for (int i = 0; child <= 0 && i < VICTIMS; i++)
        pthread_join(victims[i], NULL);
    wait(NULL);
}

static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;

NAMED static void *idle_worker(void *number)
{
    static pthread_mutex_t locks[POOL];
    static pthread_cond_t conditions[POOL];
    long i = (long)number;
    if (i % 3 == 0) {
        pthread_mutex_lock(&locks[i]);
        for (;;)
            pthread_cond_wait(&conditions[i], &locks[i]);
    }
    int ends[2];
    if (i % 3 == 1 && pipe(ends) == 0)
        poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1);
    sem_wait(&shared->is_held);
    return NULL;
}

static void start_pool(void)
{
    for (long i = 0; i < POOL; i++)
        start(&(pthread_t){0}, idle_worker, i);
}

/* In its second round, a barrier for two has a futex with the value of a contended mutex. */
static void *meet(void *pause_us)
{
    for (int round = 0; round < 3; round++) {
        usleep((useconds_t)(long)pause_us);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

NAMED static void idle(void)
{
    pthread_t early, late;
    start_pool();
    pthread_barrier_init(&barrier, NULL, 2);
    start(&early, meet, 0);
    start(&late, meet, 100000);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
}

NAMED static void *philosopher(void *seat)
{
    long i = (long)seat;
    pthread_mutex_lock(&forks[i]);
    pthread_barrier_wait(&barrier);
    if (way == TIMED)
        pthread_mutex_timedlock(&forks[(i + 1) % rounds],
                                &(struct timespec){.tv_sec = time(NULL) + 1000});
    else
        pthread_mutex_lock(&forks[(i + 1) % rounds]);
    return NULL;
}

NAMED static void *take_big_lock(void *unused)
{
    pthread_mutex_lock(&big_lock);
    STAY_ON_STACK();
    return unused;
}

static void *release_later(void *unused)
{
    getchar();
    pthread_mutex_unlock(&big_lock);
    return unused;
}

/* A thread waits for a lock whose owner is none of the process's, until there is a line to read. */
static void wait_for_stranger(bool is_forked)
{
    pthread_t thread;
    if (is_forked) {
        take_big_lock(NULL);
        if (fork())
            return;
    } else {
        start(&thread, take_big_lock, 0);
        pthread_join(thread, NULL);
    }
    start(&thread, take_big_lock, 0);
    release_later(NULL);
    pthread_join(thread, NULL);
}

NAMED static void get_stuck(const char *how)
{
    pthread_t threads[3];
    puts("stuck");
    fflush(stdout);
    if (strcmp(how, "upgrade") == 0) {
        pthread_rwlock_rdlock(&table_lock);
        pthread_rwlock_wrlock(&table_lock);
    }
    start(threads, strcmp(how, "handed") == 0 ? release_later : run_sleeper, 0);
    if (strcmp(how, "self") == 0 || strcmp(how, "handed") == 0) {
        take_big_lock(NULL);
        take_big_lock(NULL);
        puts("released");
        fflush(stdout);
    } else if (strcmp(how, "ended") == 0) {
        start(threads, take_big_lock, 0);
        pthread_join(threads[0], NULL);
        take_big_lock(NULL);
    } else if (strcmp(how, "forked") == 0 || strcmp(how, "rescued") == 0) {
        wait_for_stranger(strcmp(how, "forked") == 0);
    } else if (strcmp(how, "join") == 0) {
        take_big_lock(NULL);
        start(threads, take_big_lock, 0);
        pthread_join(threads[0], NULL);
    } else {
        rounds = strcmp(how, "three") == 0 ? 3 : 2;
        way = strcmp(how, "timed") == 0 ? TIMED : MUTEX;
        pthread_barrier_init(&barrier, NULL, (unsigned)rounds);
        for (long i = 0; i < rounds; i++)
            start(&threads[i], philosopher, i);
        pthread_join(threads[0], NULL);
    }
    pause();
}

NAMED static void wait_in_way(const char *kind)
{
    int ends[2];
    if (strcmp(kind, "sleep") == 0) {
        sleep(1000);
    } else if (strcmp(kind, "condition") == 0) {
        pthread_mutex_lock(&big_lock);
        pthread_cond_wait(&condition, &big_lock);
    } else if (strcmp(kind, "child") == 0) {
        if (fork() == 0)
            pause();
        wait(NULL);
    } else if (pipe(ends) != 0 || read(ends[0], &(char){0}, 1) != 1) {
        abort();
    }
    STAY_ON_STACK();
}

int main(int count, char **arguments)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(&shared->is_held, true, 0);
    sem_init(&shared->is_through, true, 0);
    if (count == 4) {
        rounds = strtol(arguments[3], NULL, 10);
        contend(arguments[1], arguments[2]);
    } else if (count == 3 && strcmp(arguments[1], "stuck") == 0) {
        get_stuck(arguments[2]);
    } else if (count == 3) {
        start_pool();
        wait_in_way(arguments[2]);
    } else {
        idle();
    }
    return 0;
}
