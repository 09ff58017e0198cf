/* A program to attach to, which checks that it notices nothing. Any line "fault: ..." is a failure.
 *
 *   attach_target all        threads allocate, fork, load libraries, take signals, compute and wait
 *   attach_target serve      one thread that waits for orders
 *   attach_target orphan     the same, after the first thread has ended
 *   attach_target poll       one thread that waits for orders, and one in epoll_wait
 *   attach_target poll small the same, and the second has too little stack to be borrowed
 *   attach_target compute    one thread that never leaves its registers
 *   attach_target churn N    N threads that allocate without a pause; the first plants at SIGUSR1
 *   attach_target wait CALL  one thread that waits so, and says how each wait ended
 *   attach_target write      one thread that writes much to its output
 *   attach_target stuck HOW  one thread that stays in a "handler", in "fork" or on a small "stack"
 *
 * Orders are lines: "plant" has this thread, a new one and a child each allocate in `plant`; "free"
 * frees a block from before; "leak" keeps 1 MiB; "run" runs a program; "worker" forks one that
 * leaks when this one does; "check" waits until every thread has made progress; "hooked" and
 * "unhooked" check where malloc leads, and "unpatched" its code; "chroot" makes this folder the
 * root; "quit" exits with 7.
 *
 * Built with -DOWN_MALLOC, the first malloc after "ready" does what $IN_MALLOC says. Only Cairn's
 * dlopen calls it then: "signal" raises SIGUSR1, "await" also waits for its handler, and "pause"
 * says so and reads a line. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { PLANTED_BLOCKS = 100, PLANTED_BYTES = 1000, EARLIER_BLOCKS = 4096, MOST_WORKERS = 8 };
enum role { ALLOCATES, FORKS, LOADS, SIGNALS, COMPUTES, POLLS, SLEEPS, ROLES };

static _Atomic unsigned long progress[ROLES], handled;
static void *volatile sink;

static void say(const char *line)
{
    char text[128];
    int length = snprintf(text, sizeof text, "%s\n", line);
    if (write(STDOUT_FILENO, text, (size_t)length) < 0)
        _exit(1);
}

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    dprintf(STDOUT_FILENO, "fault: %s\n", what);
    _exit(1);
}

static bool read_line(char *line, size_t size)
{
    for (size_t length = 0; length + 1 < size; length++) {
        ssize_t count = read(STDIN_FILENO, &line[length], 1);
        require(count >= 0, "read was interrupted");
        if (!count)
            return false;
        if (line[length] == '\n') {
            line[length] = '\0';
            return true;
        }
    }
    return false;
}

#ifdef OWN_MALLOC
static const char *volatile in_malloc;
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    const char *action = in_malloc;
    in_malloc = NULL;
    if (action && strcmp(action, "signal") == 0) {
        raise(SIGUSR1);
    } else if (action && strcmp(action, "await") == 0) {
        for (raise(SIGUSR1); !handled;)
            usleep(1000);
    } else if (action) {
        say("paused");
        read_line((char[8]){0}, 8);
    }
    return __libc_malloc(size);
}
#endif

static void be_ready(void)
{
#ifdef OWN_MALLOC
    in_malloc = getenv("IN_MALLOC");
#endif
    say("ready");
}

static uint64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void nap(long microseconds)
{
    uint64_t start = now_ns();
    require(!nanosleep(&(struct timespec){0, microseconds * 1000}, NULL), "a sleep failed");
    require(now_ns() - start >= (uint64_t)microseconds * 1000, "a sleep was cut short");
}

static void count_signal(__attribute__((unused)) int signal)
{
    handled++;
}

/* Spins with known values in the vector registers, those that calls may change, the x87 stack, the
 * carry and direction flags and the red zone. Returns whether all have kept them. */
static bool keeps_registers(uint64_t value)
{
    uint64_t in[64], out[64], general[10], flags, red_zone;
    double number = (double)value, kept_number;
    for (size_t i = 0; i < 64; i++)
        in[i] = value * 64 + i;
    __asm__ volatile(
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "vmovdqu 32*\\n(%[in]), %%ymm\\n\n"
        ".endr\n"
        ".irp r,rax,rdx,rsi,rdi,r8,r9,r10,r11\n"
        "mov (%[in]), %%\\r\n"
        ".endr\n"
        "fldl %[number]\n"
        "mov %%rax, -128(%%rsp)\n"
        "mov $100000, %%ecx\n"
        "stc; std\n"
        "1: dec %%ecx; jnz 1b\n"
        "mov -128(%%rsp), %%rcx\n"
        "mov %%rcx, %[red_zone]\n"
        "pushfq; pop %%rcx; cld\n"
        "mov %%rcx, %[flags]\n"
        "fstpl %[kept_number]\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "vmovdqu %%ymm\\n, 32*\\n(%[out])\n"
        ".endr\n"
        ".set place, 0\n"
        ".irp r,rax,rdx,rsi,rdi,r8,r9,r10,r11\n"
        "mov %%\\r, place(%[general])\n"
        ".set place, place + 8\n"
        ".endr\n"
        "vzeroupper"
        : [flags] "=m"(flags), [red_zone] "=m"(red_zone), [kept_number] "=m"(kept_number)
        : [in] "r"(in), [out] "r"(out), [general] "r"(general), [number] "m"(number)
        : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2",
          "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
          "xmm13", "xmm14", "xmm15", "memory", "cc");
    bool is_kept = !memcmp(in, out, sizeof in) && red_zone == in[0] && kept_number == number &&
                   (flags & 0x401) == 0x401;
    for (size_t i = 0; i < 8; i++)
        is_kept &= general[i] == in[0];
    return is_kept;
}

static void compute(void)
{
    static uint64_t round;
    sigset_t before, after;
    sigemptyset(&before);
    sigemptyset(&after);
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    require(!dlsym(RTLD_DEFAULT, "no_such_name"), "dlsym");
    for (int i = 0; i < 20; i++) {
        errno = ENOTTY;
        require(keeps_registers(++round), "a register changed");
        require(errno == ENOTTY, "errno changed");
    }
    const char *message = dlerror();
    require(message && strstr(message, "no_such_name"), "dlerror changed");
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    require(!memcmp(&before, &after, sizeof(uint64_t)), "the signal mask changed");
}

static void allocate(void)
{
    unsigned char *blocks[64];
    for (size_t i = 0; i < 64; i++)
        sink = blocks[i] = memset(malloc(16 + i * 40), (int)i, 16);
    for (size_t i = 0; i < 64; i++) {
        blocks[i] = realloc(blocks[i], 3000 - i * 40);
        require(blocks[i][15] == i, "a block changed");
        free(blocks[i]);
    }
}

static void in_child(void (*work)(void))
{
    pid_t child = fork();
    if (!child) {
        work();
        _exit(0);
    }
    int status = -1;
    require(waitpid(child, &status, 0) == child && !status, "a child failed");
}

static void fork_child(void)
{
    in_child(allocate);
}

static void load(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    require(library && dlsym(library, "cos") && !dlclose(library), "dlopen failed");
}

/* Real-time signals are queued, so each must come exactly once. */
static void take_signals(void)
{
    unsigned long before = handled;
    for (int i = 0; i < 8; i++)
        require(!sigqueue(getpid(), SIGRTMIN, (union sigval){0}), "sigqueue failed");
    require(handled == before + 8, "a signal was lost");
}

static void poll_briefly(void)
{
    static int events = -1;
    events = events < 0 ? epoll_create1(EPOLL_CLOEXEC) : events;
    require(!epoll_wait(events, &(struct epoll_event){0}, 1, 3), "epoll_wait was interrupted");
}

static void sleep_briefly(void)
{
    nap(3000);
}

static void *play(void *argument)
{
    static void (*const steps[ROLES])(void) = {allocate, fork_child,   load,         take_signals,
                                               compute,  poll_briefly, sleep_briefly};
    enum role role = (enum role)(uintptr_t)argument;
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGRTMIN);
    if (role == SIGNALS)
        pthread_sigmask(SIG_UNBLOCK, &own, NULL);
    for (;; progress[role]++) {
        steps[role]();
        if (role < POLLS)
            nap(role == FORKS || role == COMPUTES ? 10000 : 1500);
    }
    return NULL;
}

static void start_all(void)
{
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &own, NULL);
    signal(SIGRTMIN, count_signal);
    pthread_t thread;
    for (uintptr_t role = 0; role < ROLES; role++)
        pthread_create(&thread, NULL, play, (void *)role);
}

/* Half of the blocks stay, until the next time. */
static __attribute__((noinline)) void plant(void **kept)
{
    for (size_t i = 0; i < PLANTED_BLOCKS; i++) {
        sink = NULL;
        void *volatile block = malloc(PLANTED_BYTES);
        free(i % 2 ? block : kept[i / 2]);
        if (i % 2 == 0)
            kept[i / 2] = block;
    }
}

static void *plant_on_thread(void *kept)
{
    plant(kept);
    return NULL;
}

static void plant_in_child(void)
{
    plant((void *[PLANTED_BLOCKS / 2]){0});
}

static __attribute__((noinline)) void leak(void)
{
    for (int i = 0; i < 16; i++)
        sink = memset(malloc(64 << 10), 1, 64 << 10);
}

static int start_worker(void)
{
    int orders[2];
    require(!pipe(orders), "pipe");
    if (fork())
        return orders[1];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (char order; read(orders[0], &order, 1) == 1; say("worker leaked"))
        leak();
    _exit(0);
}

static void await_progress(void)
{
    for (enum role role = 0; role < ROLES; role++)
        for (unsigned long before = progress[role]; progress[role] == before;)
            nap(500);
}

static __attribute__((noipa)) void *find_malloc(void)
{
    return malloc;
}

static void serve(bool has_threads)
{
    void *first_malloc = find_malloc();
    char first_code[16];
    memcpy(first_code, first_malloc, sizeof first_code);
    static void *kept[2][PLANTED_BLOCKS / 2], *earlier[EARLIER_BLOCKS];
    int workers[MOST_WORKERS];
    size_t worker_count = 0, freed = 0;
    for (size_t i = 0; i < EARLIER_BLOCKS; i++)
        earlier[i] = memset(malloc(4096), 1, 4096);
    be_ready();
    for (char order[32]; read_line(order, sizeof order); say("done")) {
        pthread_t thread;
        if (strcmp(order, "plant") == 0) {
            plant(kept[0]);
            pthread_create(&thread, NULL, plant_on_thread, kept[1]);
            pthread_join(thread, NULL);
            in_child(plant_in_child);
        } else if (strcmp(order, "free") == 0) {
            free(earlier[freed++]);
        } else if (strcmp(order, "leak") == 0) {
            leak();
            for (size_t i = 0; i < worker_count; i++)
                require(write(workers[i], "", 1) == 1, "a worker has ended");
        } else if (strcmp(order, "run") == 0) {
            require(!system("sort /dev/null; exit"), "a program failed");
        } else if (strcmp(order, "worker") == 0) {
            workers[worker_count++] = start_worker();
        } else if (strcmp(order, "check") == 0 && has_threads) {
            await_progress();
        } else if (strstr(order, "hooked")) {
            require((find_malloc() == first_malloc) == (*order == 'u'), order);
        } else if (strcmp(order, "unpatched") == 0) {
            require(!memcmp(first_malloc, first_code, sizeof first_code), order);
        } else if (strcmp(order, "chroot") == 0) {
            require(!chroot("."), order);
        } else if (strcmp(order, "quit") == 0) {
            exit(7);
        }
    }
}

static void *serve_on_thread(void *unused)
{
    serve(false);
    return unused;
}

static void *poll_for_ever(void *unused)
{
    for (int events = epoll_create1(EPOLL_CLOEXEC);;)
        require(!epoll_wait(events, &(struct epoll_event){0}, 1, 1000000), "epoll_wait failed");
    return unused;
}

static void *allocate_for_ever(void *unused)
{
    for (;;)
        allocate();
    return unused;
}

static void churn(int threads)
{
    static void *kept[PLANTED_BLOCKS / 2];
    signal(SIGUSR1, count_signal);
    while (--threads > 0)
        pthread_create(&(pthread_t){0}, NULL, allocate_for_ever, NULL);
    for (be_ready();; allocate()) {
        if (atomic_exchange(&handled, 0)) {
            plant(kept);
            say("done");
        }
    }
}

/* Each ends when there is input. */
static int wait_in(const char *call)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    if (strcmp(call, "epoll_wait") == 0) {
        int events = epoll_create1(0);
        epoll_ctl(events, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){.events = EPOLLIN});
        be_ready();
        return epoll_wait(events, &(struct epoll_event){0}, 1, -1);
    }
    be_ready();
    if (strcmp(call, "poll") == 0)
        return poll(&input, 1, 1000000);
    if (strcmp(call, "ppoll") == 0)
        return ppoll(&input, 1, NULL, &(sigset_t){0});
    return (int)read(STDIN_FILENO, &(char){0}, 1);
}

static void wait_once(const char *call)
{
    struct sigaction action = {.sa_handler = count_signal,
                               .sa_flags = strcmp(call, "restarted_read") == 0 ? SA_RESTART : 0};
    sigaction(SIGUSR1, &action, NULL);
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGUSR1);
    if (strcmp(call, "ppoll") == 0)
        sigprocmask(SIG_BLOCK, &own, NULL);
    int result = wait_in(call);
    dprintf(STDOUT_FILENO, "%s after %lu signals\n", result < 0 ? strerrorname_np(errno) : "input",
            handled);
    for (;;)
        pause();
}

static void write_much(void)
{
    static char bytes[1 << 20];
    memset(bytes, '\n', sizeof bytes);
    for (be_ready();;)
        require(write(STDOUT_FILENO, bytes, sizeof bytes) == sizeof bytes, "a write was cut short");
}

static void stay(void)
{
    be_ready();
    read_line((char[8]){0}, 8);
    say("done");
}

static void stay_in_handler(__attribute__((unused)) int signal)
{
    stay();
}

static void be_stuck(const char *how)
{
    static char stack[16 << 10];
    ucontext_t main_context, small;
    if (strcmp(how, "handler") == 0) {
        signal(SIGUSR1, stay_in_handler);
        raise(SIGUSR1);
    } else if (strcmp(how, "fork") == 0) {
        pthread_atfork(stay, NULL, NULL);
        in_child(allocate);
    } else {
        getcontext(&small);
        small.uc_stack = (stack_t){stack, 0, sizeof stack};
        small.uc_link = &main_context;
        makecontext(&small, stay, 0);
        swapcontext(&main_context, &small);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "", *detail = argc > 2 ? argv[2] : "";
    if (strcmp(mode, "all") == 0) {
        start_all();
        serve(true);
    } else if (strcmp(mode, "poll") == 0) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, strcmp(detail, "small") == 0 ? 16 << 10 : 1 << 20);
        pthread_create(&(pthread_t){0}, &attributes, poll_for_ever, NULL);
        serve(false);
    } else if (strcmp(mode, "compute") == 0) {
        signal(SIGUSR1, count_signal);
        be_ready();
        for (;; compute())
            if (atomic_exchange(&handled, 0))
                say("done");
    } else if (strcmp(mode, "churn") == 0) {
        churn(*detail - '0');
    } else if (strcmp(mode, "wait") == 0) {
        wait_once(detail);
    } else if (strcmp(mode, "write") == 0) {
        write_much();
    } else if (strcmp(mode, "stuck") == 0) {
        be_stuck(detail);
    } else if (strcmp(mode, "orphan") == 0) {
        pthread_create(&(pthread_t){0}, NULL, serve_on_thread, NULL);
        pthread_exit(NULL);
    } else {
        serve(false);
    }
    return 0;
}
