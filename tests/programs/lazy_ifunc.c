// A library that allocates under the loader: in a constructor, and while a call is being bound.
#include <stdlib.h>

static void *volatile block;

static int chosen(void)
{
    return 0;
}

__attribute__((used)) static int (*resolve_lazily(void))(void)
{
    block = malloc(40);
    return chosen;
}

int chosen_on_first_call(void) __attribute__((ifunc("resolve_lazily")));

__attribute__((constructor)) static void construct_library(void)
{
    block = malloc(56);
}
