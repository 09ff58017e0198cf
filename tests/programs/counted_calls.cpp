// Makes a known number of calls of the functions whose names start with c_, in the way that its
// first argument names. It prints a result that any harm would change.
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__clang__)
#define APART extern "C" __attribute__((noinline))
#else
#define APART extern "C" __attribute__((noipa))
#endif

static thread_local volatile long sum;

APART long c_leaf(long value)
{
    return sum = sum + value;
}

APART void c_never()
{
    sum = 0;
}

APART void c_repeat(long count)
{
    for (long i = 0; i < count; i++)
        c_leaf(i);
    sum = sum + 1;
}

// NOLINTNEXTLINE(misc-no-recursion)
APART void c_recurse(long depth)
{
    if (depth)
        c_recurse(depth - 1);
    sum = sum + 1;
}

APART long c_tail(long value)
{
    return c_leaf(value + 1);
}

APART long c_tail_of_tail(long value)
{
    return value % 2 ? c_tail(value) : c_leaf(value);
}

static long (*volatile pointer)(long);

APART long c_tail_by_pointer(long value)
{
    return pointer(value);
}

extern "C" long c_odd(long value);

// NOLINTNEXTLINE(misc-no-recursion)
APART long c_even(long value)
{
    return value ? c_odd(value - 1) : 1;
}

// NOLINTNEXTLINE(misc-no-recursion)
APART long c_odd(long value)
{
    return value ? c_even(value - 1) : 0;
}

extern "C" {
static inline __attribute__((always_inline)) void c_inlined(long value)
{
    sum = sum ^ value;
}

inline __attribute__((always_inline)) long c_partly_inlined(long value)
{
    return sum = sum * value;
}

long c_loops_to_start(long turns);
void c_too_short();
long keeps_registers();
}

// The first begins with a loop. The second has no room for a jump, as the third follows at once.
// That is entered by a jump, with values in the flags, the registers and the red zone.
__asm__(R"(
.macro function name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm
.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm
    .pushsection .text
function c_loops_to_start
1:  add $1, %rsi
    sub $1, %rdi
    jnz 1b
    mov %rdi, %rax
    ret
end_function c_loops_to_start
function c_too_short
    ret
end_function c_too_short
function c_checks_registers
    lea (%rax, %rcx), %rax
    lea (%rax, %rdx), %rax
    pushfq
    pop %rcx
    and $0x8d5, %ecx
    add %rcx, %rax
    .irp name, rsi, rdi, r8, r9, r10, r11
    lea (%\name, %rax, 2), %rax
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movq %xmm\number, %rcx
    lea (%rcx, %rax, 2), %rax
    .endr
    .irp offset, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128
    add -\offset(%rsp), %rax
    .endr
    ret
end_function c_checks_registers
function keeps_registers
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    mov $100 + \number, %eax
    movq %rax, %xmm\number
    .endr
    .irp offset, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128
    movq $\offset, -\offset(%rsp)
    .endr
    .set .Lvalue, 1
    .irp name, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    .set .Lvalue, 3 * .Lvalue
    mov $.Lvalue, %\name
    .endr
    mov $0x7f, %eax
    add $1, %al
    stc
    jmp c_checks_registers
end_function keeps_registers
    .popsection
)");

APART void shapes()
{
    c_repeat(1000);
    for (int i = 0; i < 7; i++)
        c_leaf(i);
    c_recurse(50);
    for (int i = 0; i < 20; i++)
        c_tail_of_tail(i);
    pointer = c_tail;
    for (int i = 0; i < 3; i++)
        pointer(i);
    pointer = c_leaf;
    for (int i = 0; i < 5; i++)
        c_tail_by_pointer(i);
    sum = sum + c_even(100) + c_loops_to_start(40);
    c_too_short();
    c_inlined(sum);
    c_partly_inlined(3);
    pointer = c_partly_inlined;
    pointer(5);
    for (int i = 0; i < 3; i++)
        sum = sum + keeps_registers();
}

static std::jmp_buf landing;

APART void c_leave(bool throws)
{
    if (throws)
        throw 1L;
    std::longjmp(landing, 1); // NOLINT(cert-err52-cpp)
}

// Its first instructions hold a call, which is moved.
APART void c_pass_through(bool throws)
{
    c_leave(throws);
    sum = 0;
}

APART void leaps()
{
    for (volatile int i = 0; i < 100; i = i + 1) {
        try {
            if (!setjmp(landing)) // NOLINT(cert-err52-cpp)
                c_pass_through(i % 2);
            sum = sum + 3;
        } catch (long value) {
            sum = sum + value;
        }
    }
}

APART long c_load(const long *place)
{
    return *place + 1; // NOLINT(clang-analyzer-core.NullDereference)
}

// The first instruction of c_load faults, and the handler throws. This needs -fnon-call-exceptions.
APART void faults()
{
    struct sigaction action = {};
    action.sa_handler = [](int number) { throw static_cast<long>(number); };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    static const long *volatile nowhere;
    for (int i = 0; i < 10; i++) {
        try {
            sum = c_load(nowhere);
        } catch (long number) {
            sum = sum + number;
        }
    }
}

static std::atomic<long> traces, broken_traces;

// Wherever a signal interrupts the counting, a backtrace must reach the root.
APART void traces_back()
{
    static void *root, *frames[64];
    root = frames[backtrace(frames, 64) - 1];
    std::signal(SIGALRM, [](int /*number*/) {
        broken_traces += frames[backtrace(frames, 64) - 1] != root;
        traces++;
    });
    itimerval timer = {{0, 200}, {0, 200}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    pointer = c_tail;
    while (traces < 1000)
        c_tail_by_pointer(c_even(3));
    std::signal(SIGALRM, SIG_IGN);
    sum = broken_traces;
}

APART void c_release(void *block)
{
    std::free(block);
}

APART void allocates()
{
    static void (*volatile release)(void *) = c_release;
    for (int i = 0; i < 30; i++) {
        void *volatile block = std::malloc(10);
        release(block);
        long *volatile number = new long;
        delete number;
    }
}

static void threads(long rounds, long width, long calls)
{
    for (long round = 0; round < rounds; round++) {
        std::vector<std::thread> all;
        all.reserve(width);
        for (long i = 0; i < width; i++)
            all.emplace_back(c_repeat, calls);
        for (std::thread &thread : all)
            thread.join();
    }
}

static std::atomic<long> handled;

APART void c_handler(int /*number*/)
{
    c_repeat(1);
    handled++;
}

// The handler adds to the very counter that it interrupts.
static void signals()
{
    std::signal(SIGALRM, c_handler);
    itimerval timer = {{0, 50}, {0, 50}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    long rounds = 0;
    for (; handled < 1000; rounds++)
        c_repeat(1000);
    std::signal(SIGALRM, SIG_IGN);
    sum = 1000 * rounds + handled;
}

static void family(char *program)
{
    c_repeat(1);
    for (long way = 1; way <= 3; way++) {
        pid_t child = way == 2 ? static_cast<pid_t>(syscall(SYS_fork)) : fork();
        if (!child) {
            c_repeat(10 * way);
            if (way == 3)
                execl(program, program, "killed", nullptr);
            _exit(0);
        }
        waitpid(child, nullptr, 0);
    }
    c_repeat(1);
}

// Each library has a function c_plugin, and is loaded where the one before it was.
APART void plugins(char **paths)
{
    for (long calls = 1; *paths; paths++, calls *= 10) {
        void *library = dlopen(*paths, RTLD_NOW);
        auto *function = reinterpret_cast<long (*)(long (*)(long))>(dlsym(library, "c_plugin"));
        for (long i = 0; i < calls; i++)
            function(c_leaf);
        dlclose(library);
    }
}

APART void on_tiny_stack()
{
    c_repeat(10);
    sum = sum + 1;
}

static void tiny_stack(size_t bytes)
{
    auto *memory = static_cast<char *>(
        mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(memory, 4096, PROT_NONE);
    static ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = {memory + 4096, 0, bytes};
    inner.uc_link = &outer;
    makecontext(&inner, on_tiny_stack, 0);
    swapcontext(&outer, &inner);
}

// For each number that it reads, makes so many calls. Another thread makes others all the time.
static void obeys()
{
    std::thread([] {
        for (;; usleep(100))
            for (int i = 0; i < 1000; i++)
                c_even(10);
    }).detach();
    std::puts("ready");
    char line[32];
    while (std::fflush(stdout) == 0 && std::fgets(line, sizeof line, stdin)) {
        c_repeat(std::strtol(line, nullptr, 10));
        std::puts("done");
    }
}

APART void c_slow()
{
    for (int i = 0; i < 100000; i++)
        sum = sum + i;
}

APART void works(long count)
{
    for (long i = 0; i < count; i++)
        c_slow();
    sum = sum + 1;
}

int main(int /*count*/, char **arguments)
{
    std::string way = arguments[1];
    auto number = [&](int index) { return std::strtol(arguments[index], nullptr, 10); };
    if (way == "shapes")
        shapes();
    else if (way == "leaps")
        leaps();
    else if (way == "faults")
        faults();
    else if (way == "traces_back")
        traces_back();
    else if (way == "allocates")
        allocates();
    else if (way == "threads")
        threads(number(2), number(3), number(4));
    else if (way == "signals")
        signals();
    else if (way == "family")
        family(arguments[0]);
    else if (way == "plugins")
        plugins(arguments + 2);
    else if (way == "tiny_stack")
        tiny_stack(number(2));
    else if (way == "obeys")
        obeys();
    else if (way == "works")
        works(number(2));
    if (way == "killed") {
        c_repeat(500);
        std::raise(SIGKILL);
    }
    std::printf("%ld\n", sum);
}
