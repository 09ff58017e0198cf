/* A library whose one function takes long to bind, and a program that calls it. */
#include <time.h>

#if defined(LIBRARY)

static int chosen(void)
{
    return 0;
}

__attribute__((used)) static int (*resolve_slowly(void))(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;)
        for (volatile int i = 0; i < 1000000; i++)
            ;
    return chosen;
}

int bound_slowly(void) __attribute__((ifunc("resolve_slowly")));

#else

int bound_slowly(void);

int main(void)
{
    return bound_slowly() != 0;
}

#endif
