// build: -ldl
// expect: allocs=20 bytes=2800 leaked=0 via=main
// plugins: 1
// The executable and a RTLD_DEEPBIND plugin each have an operator new that puts a header before a
// block. Both must stay in use, and what they ask of malloc is counted.
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

#ifdef PLUGIN
constexpr int HEADER = 64;
#else
constexpr int HEADER = 16;
#endif

static int calls;

__attribute__((noinline, noipa)) void *operator new(std::size_t size)
{
    calls++;
    char *header = static_cast<char *>(std::malloc(size + HEADER));
    return header + HEADER;
}

__attribute__((noinline, noipa)) void operator delete(void *block) noexcept
{
    if (block)
        std::free(static_cast<char *>(block) - HEADER);
}

extern "C" __attribute__((noinline, noipa)) int marked_site()
{
    int before = calls;
    for (int i = 0; i < 10; i++) {
        void *volatile block = operator new(100);
        operator delete(block);
    }
    return calls - before;
}

#ifndef PLUGIN
int main(int, char **argv)
{
    char path[4096];
    std::snprintf(path, sizeof path, "%s.1.so", argv[0]);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    int in_plugin = reinterpret_cast<int (*)()>(dlsym(plugin, "marked_site"))();
    std::printf("own calls: %d and %d\n", marked_site(), in_plugin);
}
#endif
