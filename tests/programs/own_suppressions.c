/* Loses 7 bytes that its own suppressions excuse, and 9 that they do not. RESULT is how it gives
 * its rules. */
#include <stdlib.h>

#ifndef RESULT
#define RESULT array
#endif

char array[] = "# Known since the first release.\nleak:known\n";
const char *pointer = "leak:unused\nleak:known";

// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void)
{
    return RESULT;
}

static void *volatile block;

static __attribute__((noinline)) void known(void)
{
    block = malloc(7);
}

int main(void)
{
    known();
    block = malloc(9);
    block = NULL;
}
