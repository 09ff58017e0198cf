// Threads that run one after another, so that each may inherit the state of the one before.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void *volatile block;

__attribute__((noinline, noipa)) static void *work(void *name)
{
    block = malloc(1000 * strlen(name));
    pthread_setname_np(pthread_self(), name);
    return NULL;
}

int main(void)
{
    char *names[] = {"io", "parser", "two words"};
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, names[i]);
        pthread_join(thread, NULL);
    }
    work("first");
}
