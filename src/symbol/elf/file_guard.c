#include "symbol/elf/file_guard.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sigaction previous_action;
static uintptr_t page_size;
static _Thread_local volatile sig_atomic_t guarding, faulted;

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    (void)context;
    void *page = (void *)((uintptr_t)info->si_addr & -page_size);
    if (guarding && info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED) {
        faulted = true;
        return;
    }
    sigaction(signal, &previous_action, NULL);
    raise(signal);
}

static void install_handler(void)
{
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &previous_action);
}

void file_guard_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local bool thread_ready;
    if (!thread_ready) {
        pthread_once(&once, install_handler);
        /* A fault kills the process if the thread blocks its signal. */
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGBUS);
        pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
        thread_ready = true;
    }
    faulted = false;
    guarding = true;
}

bool file_guard_leave(void)
{
    guarding = false;
    return faulted;
}

bool file_was_rewritten(const char *path, const struct stat *before)
{
    struct stat now;
    return stat(path, &now) == 0 && now.st_dev == before->st_dev && now.st_ino == before->st_ino &&
           (now.st_size != before->st_size || now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}
