// Allocates while one of the agent's hooks is on the stack.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <pthread.h>

static void *volatile block;
static volatile std::size_t too_much = std::size_t{1} << 60;

extern "C" __attribute__((noinline)) void on_failure()
{
    block = std::malloc(10);
    std::set_new_handler(nullptr);
}

extern "C" __attribute__((noinline)) void *in_thread(void *)
{
    block = std::malloc(20);
    return nullptr;
}

int main()
{
    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
    pclose(popen(":", "r"));
    std::set_new_handler(on_failure);
    try {
        block = operator new(too_much);
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}
