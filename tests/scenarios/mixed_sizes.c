// build:
// One call site asks for both tiny and large blocks: 2,560,000,000 bytes in 40,000,000 blocks of
// 64, and 1,048,576,000 bytes in 500 blocks of 2 MiB. A sampler that adds before it weights is far
// off.
#include <stdlib.h>

__attribute__((noinline, noipa)) static void mixed_site(size_t size)
{
    void *volatile block = malloc(size);
    free(block);
}

int main(void)
{
    for (long i = 0; i < 40000500; i++)
        mixed_site(i % 80001 == 0 ? 2 << 20 : 64);
}
