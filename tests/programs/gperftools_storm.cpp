// Starts and stops both profiles again and again, from two threads, while others allocate, throw,
// fork, and come and go.
#include <gperftools/heap-profiler.h>
#include <gperftools/profiler.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static std::atomic<bool> is_over;

static void churn()
{
    try {
        std::vector<std::string> words(50, std::string(100, 'x'));
        throw std::runtime_error(words.back());
    } catch (const std::runtime_error &) {
        usleep(200);
    }
}

static void fork_child()
{
    int status = 0;
    pid_t child = fork();
    if (!child) {
        churn();
        _exit(ProfilingIsEnabledForAllThreads() || IsHeapProfilerRunning());
    }
    if (wait(&status) != child || status != 0)
        abort();
    usleep(20000);
}

int main(int, char **argv)
{
    int rounds = std::stoi(argv[1]);
    std::vector<std::thread> threads;
    for (void (*task)() : {churn, churn, fork_child, +[] { std::thread(churn).join(); }})
        threads.emplace_back([task] {
            while (!is_over)
                task();
        });
    std::thread heap([rounds] {
        for (int i = 0; i < rounds; i++) {
            HeapProfilerStart("h");
            churn();
            HeapProfilerDump("");
            HeapProfilerStop();
            usleep(i % 3 * 30000);
        }
    });
    for (int i = 0; i < rounds; i++) {
        if (!ProfilerStart("p"))
            abort();
        usleep(10000);
        ProfilerStop();
        usleep(i % 2 * 30000);
    }
    heap.join();
    is_over = true;
    for (std::thread &thread : threads)
        thread.join();
}
