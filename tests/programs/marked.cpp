// An ordinary program to build in unusual ways: 21 blocks and 1,430 bytes, of which 30 stay.
#include <cstdio>
#include <cstdlib>

static void *(*volatile allocate)(std::size_t) = std::malloc;
static char *volatile block;

extern "C" __attribute__((noinline)) void marked_site()
{
    for (int i = 0; i < 10; i++) {
        std::free(allocate(40));
        delete[](block = new char[100]);
    }
    block = new char[30];
}

int main()
{
    marked_site();
    std::puts("done");
}
