/* Loads libprofiler.so by dlopen, and first calls it at an awkward moment.
 * Arguments: that library, this file built as a plugin, and one of the cases in main. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ONCE_PER_TICK
#include "thread_clock.h"

void hold_if_wanted(void);

#ifdef PLUGIN

static void (*volatile hold_pointer)(void) = hold_if_wanted;

__attribute__((used)) static void (*resolve(void))(void)
{
    hold_pointer();
    return hold_pointer;
}

static void resolved(void) __attribute__((ifunc("resolve")));

/* The loader calls the resolver between its two writes to this page, which it then protects. */
void *const table[] = {malloc, resolved};

void *allocate_in_plugin(void)
{
    void *volatile block = (*(void *(*const volatile *)(size_t))table)(4321);
    return block;
}

#else

enum { HOLD_MS = 300, DEADLINE_SECONDS = 20, KEYS = 40, SPIN_MS = 60 };

typedef int visitor(struct dl_phdr_info *, size_t, void *);

static const char *plugin_path;
static void *(*allocate_in_plugin)(void);
static int (*real_iterate)(visitor *, void *);
static atomic_bool wants_hold, is_held, is_released;
static _Thread_local volatile bool forbids_calloc;

/* The library is right to wait for this thread, so the hold has an end. */
void hold_if_wanted(void)
{
    if (!atomic_exchange(&wants_hold, false))
        return;
    is_held = true;
    for (int i = 0; i < HOLD_MS && !is_released; i++)
        usleep(1000);
}

static void wait_for(const atomic_bool *flag)
{
    while (!*flag)
        usleep(1000);
}

static int hold_lock(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    hold_if_wanted();
    return true;
}

int dl_iterate_phdr(visitor *visit, void *argument)
{
    real_iterate(hold_lock, NULL);
    return real_iterate(visit, argument);
}

void *__libc_calloc(size_t count, size_t size);

void *calloc(size_t count, size_t size)
{
    assert(!forbids_calloc);
    return __libc_calloc(count, size);
}

static void *load_plugin(void *unused)
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    assert(plugin);
    allocate_in_plugin = (void *(*)(void))dlsym(plugin, "allocate_in_plugin");
    return unused;
}

static void *take_lock(void *unused)
{
    real_iterate(hold_lock, NULL);
    return unused;
}

static void expect_success(pid_t child)
{
    int status = -1;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static void *fork_and_load(void *unused)
{
    wait_for(&is_held);
    pid_t child = fork();
    if (!child) {
        alarm(DEADLINE_SECONDS);
        _exit(!dlopen("libm.so.6", RTLD_NOW));
    }
    expect_success(child);
    return unused;
}

__attribute__((noipa)) static void *spin(void *unused)
{
    forbids_calloc = true;
    is_held = true;
    wait_for(&is_released);
    for (long end = thread_ms() + SPIN_MS; thread_ms() < end;)
        ;
    forbids_calloc = false;
    return unused;
}

static pthread_t start_thread(void *(*function)(void *))
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

#define CASE(name) (strcmp(argv[3], name) == 0)

int main(int argc, char **argv)
{
    assert(argc == 4);
    plugin_path = argv[2];
    real_iterate = (int (*)(visitor *, void *))dlsym(RTLD_NEXT, "dl_iterate_phdr");
    for (int i = 0; CASE("many-keys") && i < KEYS; i++)
        pthread_key_create(&(pthread_key_t){0}, NULL);
    void *library = dlopen(argv[1], RTLD_NOW);
    void (*start)(const char *) = (void (*)(const char *))dlsym(
        library, CASE("many-keys") ? "ProfilerStart" : "HeapProfilerStart");
    if (!CASE("during-dlopen"))
        load_plugin(NULL);

    wants_hold = !CASE("many-keys");
    pthread_t thread = start_thread(CASE("during-dlopen") ? load_plugin
                                    : CASE("during-fork") ? fork_and_load
                                    : CASE("many-keys")   ? spin
                                                          : take_lock);
    if (!CASE("during-fork"))
        wait_for(&is_held);
    pid_t child = CASE("in-child-of-lock-holder") ? fork() : -1;
    if (child > 0) {
        expect_success(child);
        return 0;
    }
    start(CASE("many-keys") ? "p" : "h");
    is_released = true;
    if (child)
        pthread_join(thread, NULL);
    return !allocate_in_plugin();
}

#endif
