// build:
// Spends 75% of its CPU time under Pipeline::process and 25% under Pipeline::end, all of it in
// the inlined spin. Prints the CPU seconds that it used.
#include <cstdio>
#include <ctime>

#define NOINLINE __attribute__((noinline, noipa))

namespace demo
{

static volatile unsigned long sink;

static inline void spin(long rounds)
{
    unsigned long x = 1;
    for (long i = 0; i < rounds; i++) {
        x = x * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(x));
    }
    sink = x;
}

NOINLINE void fit(long rounds)
{
    spin(rounds);
}

struct Pipeline {
    int calls = 0;
    NOINLINE void process()
    {
        fit(3000000);
        calls++;
    }
    NOINLINE void end()
    {
        fit(1000000);
        calls++;
    }
};

} // namespace demo

int main()
{
    demo::Pipeline pipeline;
    for (int i = 0; i < 400; i++) {
        pipeline.process();
        pipeline.end();
    }
    std::printf("%.3f\n", double(std::clock()) / CLOCKS_PER_SEC);
}
