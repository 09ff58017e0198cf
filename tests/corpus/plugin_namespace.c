// build: -ldl
// expect: allocs=1 bytes=100 leaked=100 via=main
// plugins: 1
// A plugin in a namespace of its own gets a second libc, which no preloaded library precedes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef PLUGIN

void *marked_site(void)
{
    void *volatile block = malloc(100);
    return block;
}

#else

int main(int argc, char **argv)
{
    char path[4096];
    (void)argc;
    snprintf(path, sizeof path, "%s.1.so", argv[0]);
    void *plugin = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
    if (!plugin)
        return 1;
    printf("block: %s\n", ((void *(*)(void))dlsym(plugin, "marked_site"))() ? "yes" : "no");
}

#endif
