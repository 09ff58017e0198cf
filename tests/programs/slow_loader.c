/* Spends its CPU time while it is being loaded, before any constructor runs. With -DLAUNCHER it
 * only calls exec. */
#include <unistd.h>

#ifdef LAUNCHER
int main(int argc, char **argv)
{
    return argc > 1 ? execv(argv[1], argv + 1) : 2;
}
#else
static int succeed(void)
{
    return 0;
}

__attribute__((used)) static int (*resolve_slowly(void))(void)
{
    for (volatile long i = 0; i < 200000000; i = i + 1)
        ;
    return succeed;
}

int status(void) __attribute__((ifunc("resolve_slowly")));

int main(void)
{
    return status();
}
#endif
