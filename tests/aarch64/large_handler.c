/* A handler asks for a signal stack in a thread that has none, and needs more than one would have.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

static void handle(int number)
{
    volatile char bytes[1 << 20];
    for (size_t i = sizeof bytes; i--;)
        bytes[i] = (char)number;
    block = malloc(77);
}

int main(int argc, char **argv)
{
    (void)argv;
    double half = argc / 2.0;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 10; i++)
        raise(SIGUSR1);
    printf("%.1f\n", half);
}
