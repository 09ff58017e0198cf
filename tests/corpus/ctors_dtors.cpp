// build:
// expect: allocs=6 bytes=12600 leaked=6400
// Allocates before main (constructors) and after it (atexit, destructors).
// The sizes are distinct powers of two times 100, so a wrong total names the missing phase.
#include <cstdio>
#include <cstdlib>

#define NOINLINE __attribute__((noinline, noipa))

extern "C" NOINLINE void *marked_site(std::size_t size)
{
    void *volatile block = std::malloc(size);
    return block;
}

static void *from_constructor;

__attribute__((constructor)) static void constructor()
{
    from_constructor = marked_site(200);
}

static struct Global {
    void *block = marked_site(400);
    ~Global()
    {
        std::free(block);
        std::free(marked_site(3200));
        std::puts("static destructor");
    }
} global;

static void at_exit()
{
    std::free(marked_site(1600));
    std::puts("atexit");
}

__attribute__((destructor)) static void destructor()
{
    std::free(from_constructor);
    marked_site(6400);
    std::puts("destructor");
}

int main()
{
    std::atexit(at_exit);
    std::free(marked_site(800));
    std::puts("main");
}
