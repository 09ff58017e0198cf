/* With -DNAME=name, a plugin that computes in a function of that name. Otherwise a program that
 * loads, runs and unloads each of its arguments in turn, so that they take the same addresses. */
#include "thread_clock.h"

#include <dlfcn.h>

#ifdef NAME
__attribute__((noinline, noipa)) static void NAME(void)
{
    for (long end = thread_ms() + 150; thread_ms() < end;)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

void work(void)
{
    NAME();
}
#else
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "work"))();
        dlclose(plugin);
    }
    return 0;
}
#endif
