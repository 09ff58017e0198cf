// build:
// expect: allocs=5500 bytes=232000 leaked=0 via=attempt
// Exceptions pass through frames that own heap blocks and whose destructors allocate.
#include <cstdio>
#include <memory>
#include <stdexcept>

#define NOINLINE __attribute__((noinline, noipa))

extern "C" NOINLINE char *marked_site(std::size_t size)
{
    char *volatile block = new char[size];
    return block;
}

struct Scope {
    std::unique_ptr<char[]> owned{marked_site(64)};
    ~Scope()
    {
        delete[] marked_site(24);
    }
};

NOINLINE static void nest(int depth)
{
    Scope scope;
    if (depth == 1)
        throw std::runtime_error("bottom");
    nest(depth - 1);
}

extern "C" NOINLINE int attempt()
{
    try {
        nest(5);
    } catch (const std::exception &) {
        delete[] marked_site(24);
        return 1;
    }
    return 0;
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 500; i++)
        caught += attempt();
    std::printf("caught: %d\n", caught);
}
