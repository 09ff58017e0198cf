/* Usage: fleeting_plugin PLUGIN memfd|closed|deleted
 * Runs a copy of the plugin that has no name by then. With -DPLUGIN this is the plugin. */
#define _GNU_SOURCE
#define ONCE_PER_TICK
#include "thread_clock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef PLUGIN

__attribute__((noinline, noipa)) static void not_exported(void)
{
    void *volatile block = malloc(123);
    free(block);
    for (long end = thread_ms() + 200; thread_ms() < end;)
        for (long i = 0; i < 1000000; i++)
            __asm__ volatile("" : "+r"(i));
}

void plugin_work(void)
{
    not_exported();
    __asm__ volatile("");
}

#else

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    char path[64] = "/tmp/fleeting_XXXXXX";
    int is_file = strcmp(argv[2], "deleted") == 0;
    int original = open(argv[1], O_RDONLY);
    int copy = is_file ? mkstemp(path) : memfd_create("plugin", 0);
    while (sendfile(copy, original, NULL, 1 << 20) > 0)
        ;
    if (!is_file)
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    void *plugin = dlopen(path, RTLD_NOW);
    if (is_file)
        unlink(path);
    if (strcmp(argv[2], "memfd") != 0)
        close(copy);
    if (!plugin)
        return 1;
    ((void (*)(void))dlsym(plugin, "plugin_work"))();
    return 0;
}

#endif
