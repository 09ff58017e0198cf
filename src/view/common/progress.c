#include "view/common/progress.h"

#include "os/thread.h"

#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define WIPE_LINE "\r\033[K"

static _Atomic(const char *) current_task;
static pthread_t thread;
static sem_t ended;

static void *run(void *unused)
{
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    int seconds = 0;
    for (next.tv_sec++; sem_clockwait(&ended, CLOCK_MONOTONIC, &next) != 0; next.tv_sec++)
        fprintf(stderr, WIPE_LINE "cairn: %s, %d s", current_task, ++seconds);
    if (seconds)
        fputs(WIPE_LINE, stderr);
    return unused;
}

void progress_show(const char *task)
{
    static bool is_running;
    if (task)
        current_task = task;
    if (task && !is_running && isatty(STDERR_FILENO)) {
        sem_init(&ended, 0, 0);
        is_running = !try_start_thread(&thread, "cairn-progress", run, NULL);
    } else if (!task && is_running) {
        sem_post(&ended);
        pthread_join(thread, NULL);
        sem_destroy(&ended);
        is_running = false;
    }
}
