/* Built twice, as an old and a new version of one program. In the new one every line has moved,
 * load_index holds more and has a further site, and cache_names is gone. */
#include <stdlib.h>

#ifdef NEW
#define INDEX_BYTES 50000
#line 100
#else
#define INDEX_BYTES 20000
#endif

static void *volatile kept;

__attribute__((noinline)) static void load_index(void)
{
    kept = malloc(1000);
#ifdef NEW
    kept = malloc(77);
#line 120
#endif
    kept = malloc(INDEX_BYTES);
    kept = malloc(3000);
}

__attribute__((noinline)) static void read_config(size_t size)
{
    kept = malloc(size);
}

#ifndef NEW
__attribute__((noinline)) static void cache_names(void)
{
    kept = malloc(4000);
}
#endif

int main(void)
{
    load_index();
    read_config(500);
#ifndef NEW
    cache_names();
#endif
    return 0;
}
