/* A thread faults once the exit handlers have run and the main thread waits for the recorder.
 * With "stuck", exit cannot finish, so the fault must take its course. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic int is_destroyed, has_begun;
static int *volatile gone;
void *volatile kept;

static int is_main_waiting(void)
{
    char text[16] = "";
    int file = open("/proc/self/syscall", O_RDONLY);
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    return size > 0 && strtol(text, NULL, 10) == SYS_futex;
}

static void *run_on(void *way)
{
    has_begun = 1;
    while (!is_destroyed || !is_main_waiting())
        usleep(100);
    if (strcmp(way, "abort") == 0)
        abort();
    *gone = 1;
    return NULL;
}

static void destroy(void)
{
    is_destroyed = 1;
}

static ssize_t never_write(void *cookie, const char *bytes, size_t size)
{
    (void)cookie, (void)bytes, (void)size;
    for (int never = 0;;)
        syscall(SYS_futex, &never, 0, 0, NULL);
    return 0;
}

int main(int count, char **words)
{
    pthread_t thread;
    if (count < 2 || atexit(destroy) || pthread_create(&thread, NULL, run_on, words[1]))
        return 1;
    if (strcmp(words[1], "stuck") == 0)
        fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = never_write}));
    for (int i = 0; i < 100000 || !has_begun; i++)
        kept = malloc(8);
    return 7;
}
