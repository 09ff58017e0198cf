// build: -ldl
// expect: allocs=500 bytes=50000 leaked=0 via=run_plugin
// plugins: 1 2
// Two plugins take turns at the same address, with the same code offsets but different function
// names and frame sizes. Only the first has marked_site. Address reuse is reported on stderr.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noipa))

#ifdef PLUGIN

#if PLUGIN == 1
#define SITE marked_site
#else
#define SITE second_site
#endif

NOINLINE static int SITE(void)
{
    volatile char frame[PLUGIN * 512];
    frame[0] = PLUGIN;
    void *volatile block = malloc(PLUGIN == 1 ? 100 : 333);
    free(block);
    return frame[0];
}

int plugin_entry(void)
{
    return SITE() + 1;
}

#else

NOINLINE int run_plugin(const char *program, int variant, void **address)
{
    char path[4096];
    snprintf(path, sizeof path, "%s.%d.so", program, variant);
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        exit(1);
    *address = dlsym(plugin, "plugin_entry");
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += ((int (*)(void)) * address)();
    dlclose(plugin);
    return sum;
}

int main(int argc, char **argv)
{
    int sum = 0, reused = 0;
    (void)argc;
    for (int round = 0; round < 5; round++) {
        void *first, *second;
        sum += run_plugin(argv[0], 1, &first);
        sum += run_plugin(argv[0], 2, &second);
        reused += first == second;
    }
    fprintf(stderr, "same address in %d of 5 rounds\n", reused);
    printf("sum: %d\n", sum);
}

#endif
