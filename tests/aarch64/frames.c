/* Usage: frames chains|traps|spin|signs
 * Goes through the functions of frames.S. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

struct link;
typedef void step(const struct link *rest);
struct link {
    step *call;
};

step small, medium, large, saves_at_top, saves_in_middle;
step traps_at_each_step, returns_through_x15, without_tables;

static NOINLINE void allocate(const struct link *rest)
{
    (void)rest;
    void *volatile block = malloc(24);
    free(block);
}

/* Random chains of five. Many leave one return address in one slot, with different frames above. */
static NOINLINE void run_chains(void)
{
    enum { LENGTH = 5, SHAPES = 5, ROUNDS = 5000 };
    step *const shapes[SHAPES] = {small, medium, large, saves_at_top, saves_in_middle};
    uint64_t seed = 1;
    struct link chain[LENGTH + 1] = {{small}, {small}, {small}, {small}, {small}, {allocate}};
    for (int round = 0; round < ROUNDS; round++) {
        for (int change = 0; change < 3; change++) {
            seed = seed * 6364136223846793005u + 1442695040888963407u;
            chain[(seed >> 33) % LENGTH].call = shapes[(seed >> 48) % SHAPES];
        }
        small(chain);
    }
}

static void pass_trap(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    allocate(NULL);
    ((ucontext_t *)context)->uc_mcontext.pc += 4;
}

static NOINLINE void run_traps(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = pass_trap, .sa_flags = SA_SIGINFO},
              NULL);
    small((struct link[]){{traps_at_each_step}, {returns_through_x15}, {allocate}});
}

static NOINLINE void count_in_leaf(const struct link *rest)
{
    (void)rest;
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

static NOINLINE void run_spin(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 3;)
        without_tables((struct link[]){{medium}, {count_in_leaf}});
}

/* Whether its own saved return address is signed. One signature in 128 is all zeros. */
static NOINLINE int is_signed(int tries)
{
    const volatile uintptr_t *record = __builtin_frame_address(0);
    int deeper = tries && is_signed(tries - 1);
    return record[1] != (uintptr_t)__builtin_return_address(0) || deeper;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "chains") == 0)
        run_chains();
    else if (strcmp(mode, "traps") == 0)
        run_traps();
    else if (strcmp(mode, "spin") == 0)
        run_spin();
    else
        return !is_signed(8);
    return 0;
}
