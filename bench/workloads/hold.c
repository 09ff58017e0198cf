/* Allocates blocks from one stack and keeps them all. Usage: hold COUNT SIZE...
 * Each block has one of the sizes, picked at random but alike on every run. */
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    uint64_t state = 1;
    for (long left = atol(argv[1]); left > 0; left--) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        void *volatile block = malloc(atol(argv[2 + (state >> 33) % (argc - 2)]));
        if (!block)
            return 1;
    }
    return 0;
}
