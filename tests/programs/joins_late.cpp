// Does what its input says, one line at a time, with a library that joins recordings late.
//   call FUNCTION TEXT | work | churn | read OFFSET (of a pointer in the library, to the library)
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <iostream>
#include <link.h>
#include <string>
#include <thread>
#include <vector>

enum { ROUNDS = 20000, SIZE = 100, OBJECT_SIZE = 60 };

static void *volatile sink;

// Each round keeps one block, and frees an object and a block that has grown.
static inline __attribute__((always_inline)) void allocate()
{
    for (int i = 0; i < ROUNDS; i++) {
        sink = malloc(SIZE);
        void *volatile object = operator new(OBJECT_SIZE);
        operator delete(object);
        void *volatile grown = calloc(1, SIZE);
        grown = realloc(grown, 2 * SIZE);
        free(grown);
    }
}

extern "C" __attribute__((noinline)) void in_main_thread()
{
    allocate();
}

extern "C" __attribute__((noinline)) void in_old_thread()
{
    allocate();
    sink = nullptr; // or the two would be folded into one
}

static std::atomic<bool> has_work, is_over;

static void serve()
{
    while (!is_over) {
        if (has_work) {
            in_old_thread();
            has_work = false;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

extern "C" __attribute__((noinline)) void churn()
{
    while (!is_over) {
        void *volatile block = malloc(1);
        block = realloc(block, 32);
        free(block);
        std::this_thread::yield();
    }
}

int main(int, char **arguments)
{
    std::vector<std::thread> threads;
    threads.emplace_back(serve);
    void *library = dlopen(arguments[1], RTLD_NOW);
    link_map *module;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &module) != 0)
        return 1;

    for (std::string word, name, argument; std::cin >> word; std::cout << "done" << std::endl) {
        size_t offset;
        if (word == "call" && std::cin >> name >> argument)
            reinterpret_cast<void (*)(const char *)>(dlsym(library, name.c_str()))(
                argument.c_str());
        if (word == "churn")
            threads.emplace_back(churn);
        if (word == "read" && std::cin >> offset)
            std::cout << *reinterpret_cast<ElfW(Addr) *>(module->l_addr + offset) - module->l_addr
                      << " ";
        if (word == "work") {
            has_work = true;
            in_main_thread();
            while (has_work)
                std::this_thread::yield();
        }
    }
    is_over = true;
    for (std::thread &thread : threads)
        thread.join();
}
