// Usage: near_limits STEP...
//   threads COUNT ROUNDS DEPTH   starts threads that allocate so deep in their stacks, and stay
//   lock                         calls mlockall
//   room MIB                     sets RLIMIT_AS so that as much is left
//   malloc|mmap|stack MIB        takes that much in this way, and gives it back
//   contend MIB THREADS          maps that much over and over, while so many threads get busy
//   busy ROUNDS                  allocates on the main thread
//   usage                        prints its mappings, and its KiB of address space and locked
//   memory
// Exits with 1 if a step fails.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static sem_t has_worked;
static long rounds, depth;

__attribute__((noinline, noipa)) static void allocate(long count, long levels)
{
    if (levels)
        allocate(count, levels - 1);
    for (long i = 0; !levels && i < count; i++) {
        void *volatile block = malloc(10);
        free(block);
    }
    __asm__ volatile("");
}

static void *work(void *unused)
{
    allocate(rounds, depth);
    sem_post(&has_worked);
    for (;;)
        pause();
    return unused;
}

static bool start_threads(long count, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    for (pthread_t thread; count--; sem_wait(&has_worked))
        if (pthread_create(&thread, &attributes, work, NULL))
            return false;
    return true;
}

static long status_kib(const char *key)
{
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            value = atol(line + strlen(key));
    fclose(status);
    return value;
}

static bool print_usage(void)
{
    long mappings = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;)
        mappings += c == '\n';
    fclose(maps);
    return printf("%ld %ld %ld\n", mappings, status_kib("VmSize:"), status_kib("VmLck:")) > 0;
}

static bool take(const char *way, size_t size)
{
    if (strcmp(way, "stack") == 0) {
        rounds = 0;
        return start_threads(1, size);
    }
    if (strcmp(way, "mmap") == 0) {
        void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return pages != MAP_FAILED && munmap(pages, size) == 0;
    }
    void *volatile block = malloc(size);
    bool is_granted = block;
    free(block);
    return is_granted;
}

static atomic_bool is_contended;

static void *map_repeatedly(void *size)
{
    while (is_contended)
        if (!take("mmap", (size_t)size))
            exit(1);
    return NULL;
}

static bool contend(size_t size, long threads)
{
    pthread_t mapper;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    is_contended = true;
    rounds = 20000;
    if (pthread_create(&mapper, &attributes, map_repeatedly, (void *)size))
        return false;
    bool have_started = start_threads(threads, 64 << 10);
    is_contended = false;
    return pthread_join(mapper, NULL) == 0 && have_started;
}

static bool run_step(char ***words)
{
    const char *step = *(*words)++;
    if (strcmp(step, "lock") == 0)
        return mlockall(MCL_CURRENT | MCL_FUTURE) == 0;
    if (strcmp(step, "usage") == 0)
        return print_usage();
    long number = atol(*(*words)++);
    if (strcmp(step, "threads") == 0) {
        rounds = atol(*(*words)++);
        depth = atol(*(*words)++);
        return start_threads(number, (64 << 10) + 64 * (size_t)depth);
    }
    if (strcmp(step, "room") == 0) {
        rlim_t limit = (rlim_t)(status_kib("VmSize:") * 1024 + number * MIB);
        return setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0;
    }
    if (strcmp(step, "contend") == 0)
        return contend((size_t)number * MIB, atol(*(*words)++));
    if (strcmp(step, "busy") != 0)
        return take(step, (size_t)number * MIB);
    allocate(number, 0);
    return true;
}

int main(int argc, char **argv)
{
    mallopt(M_ARENA_MAX, 1);
    sem_init(&has_worked, 0, 0);
    for (char **words = argv + 1; words < argv + argc;)
        if (!run_step(&words))
            return 1;
}
