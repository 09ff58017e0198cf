// Calls an allocator that is linked in under the names ALLOCATE and RELEASE, and malloc beside it.
// With PLUGIN it is a library. With HOST it loads the libraries that it is given, twice over.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

#ifndef HOST
void *ALLOCATE(size_t size);
void RELEASE(void *block);

static void *volatile latest;

// 100 allocations of 4,000 bytes in all; 400 of them stay.
APART void linked_site(void)
{
    for (int i = 0; i < 100; i++) {
        latest = ALLOCATE(40);
        if (i % 10)
            RELEASE(latest);
    }
}

APART void malloc_site(void)
{
    latest = malloc(777);
    latest = NULL;
}

void work(void)
{
    linked_site();
    malloc_site();
}
#endif

#ifdef HOST
int main(int count, char **paths)
{
    for (int i = 0; i < 2 * (count - 1); i++) {
        void *library = dlopen(paths[1 + i % (count - 1)], RTLD_NOW);
        if (!library)
            return puts(dlerror());
        ((void (*)(void))dlsym(library, "work"))();
        dlclose(library);
    }
}
#elif !defined(PLUGIN)
int main(int count, char **words)
{
    (void)words;
    work();
    if (count > 1 && !fork())
        work();
    wait(NULL);
}
#endif
