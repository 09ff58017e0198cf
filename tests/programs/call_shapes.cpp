// Usage: call_shapes SEED [ROUNDS]
// Allocates along random chains of calls of many shapes. Each chain differs only a little from
// the one before, which is what could mislead an unwinder that reuses its previous stack.
#include <alloca.h>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <pthread.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))

extern "C" int chosen_on_first_call(); // in lazy_ifunc.c

namespace
{

constexpr int THREADS = 2, LONGEST = 24, SIDE_STACK_BYTES = 4 << 20;
long rounds = 1500;

struct Link {
    unsigned shape, size;
    bool allocates_before, allocates_after;
};

thread_local uint64_t seed;
thread_local Link chain[LONGEST];
thread_local int length, handed_over;
thread_local char *coroutine_stack;

unsigned random_below(unsigned limit)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (seed >> 33) % limit;
}

// Makes the compiler keep an object, and rules out a tail call before this point.
inline void keep(const void *object)
{
    asm volatile("" : : "r"(object) : "memory");
}

NOINLINE void allocate()
{
    void *block = std::malloc(24);
    keep(block);
    std::free(block);
}

void follow(int at);

// These have frames of one size, and differ only in their return addresses.
template <int N> NOINLINE void look_alike(int at)
{
    follow(at);
    asm volatile("" : : "r"(N));
}

// Leaves the words of earlier stacks as they are, inside its own frame.
template <int BYTES> NOINLINE void untouched_frame(int at)
{
    char frame[BYTES];
    keep(frame);
    follow(at);
    keep(frame);
}

NOINLINE void with_alloca(int at)
{
    void *room = alloca(chain[at - 1].size);
    keep(room);
    follow(at);
    keep(room);
}

NOINLINE void over_aligned(int at)
{
    alignas(128) char frame[128];
    keep(frame);
    follow(at);
    keep(frame);
}

NOINLINE void over_aligned_with_alloca(int at)
{
    alignas(64) char frame[64];
    void *room = alloca(chain[at - 1].size);
    keep(frame);
    keep(room);
    follow(at);
    keep(room);
}

// Holds enough values across the call that the frame pointer's register is one of them.
NOINLINE void short_of_registers(int at)
{
    long a = at, b = at, c = at, d = at, e = at, f = at;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
    follow(at);
    asm volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f));
}

NOINLINE void tail_call(int at)
{
    follow(at);
}

NOINLINE void recurse(int at, unsigned levels)
{
    if (levels)
        recurse(at, levels - 1);
    else
        follow(at);
    keep(nullptr);
}

void recursion(int at)
{
    recurse(at, chain[at - 1].size % 7);
}

NOINLINE void through_qsort(int at)
{
    int pair[] = {at, at};
    std::qsort(pair, 2, sizeof at, [](const void *left, const void *) {
        follow(*static_cast<const int *>(left));
        return 0;
    });
}

struct AllocatesAsItEnds {
    ~AllocatesAsItEnds()
    {
        allocate();
    }
};

NOINLINE void throw_after(int at)
{
    AllocatesAsItEnds guard;
    follow(at);
    throw at;
}

NOINLINE void through_exception(int at)
{
    try {
        throw_after(at);
    } catch (int) {
        allocate();
    }
}

[[noreturn]] NOINLINE void jump_after(int at, std::jmp_buf back)
{
    follow(at);
    std::longjmp(back, 1); // NOLINT(cert-err52-cpp)
}

NOINLINE void through_longjmp(int at)
{
    std::jmp_buf back;
    if (!setjmp(back)) // NOLINT(cert-err52-cpp)
        jump_after(at, back);
    allocate();
}

void take_over()
{
    follow(handed_over);
    keep(nullptr);
}

template <int SIGNAL> NOINLINE void through_signal(int at)
{
    handed_over = at;
    std::raise(SIGNAL);
    keep(nullptr);
}

NOINLINE void through_coroutine(int at)
{
    static thread_local bool is_running;
    stack_t signal_stack;
    sigaltstack(nullptr, &signal_stack);
    if (is_running || (signal_stack.ss_flags & SS_ONSTACK))
        return follow(at);
    ucontext_t here, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = {coroutine_stack, 0, SIDE_STACK_BYTES};
    coroutine.uc_link = &here;
    makecontext(&coroutine, take_over, 0);
    handed_over = at;
    is_running = true;
    swapcontext(&here, &coroutine);
    is_running = false;
}

// Saves its caller's frame pointer.
NOINLINE void allocate_in_own_frame(int size)
{
    void *room = alloca(size);
    keep(room);
    allocate();
    keep(room);
}

// Reaches one address on the stack through any number of frames, so that only frame pointers tell
// those stacks apart.
NOINLINE void sink_to(uintptr_t floor, int levels, bool saves_frame_pointer)
{
    void *room = alloca(levels + 1);
    keep(room);
    if (levels) {
        sink_to(floor, levels - 1, saves_frame_pointer);
    } else {
        room = alloca(reinterpret_cast<uintptr_t>(room) - floor);
        keep(room);
        if (saves_frame_pointer)
            allocate_in_own_frame(length);
        else
            allocate();
    }
    keep(room);
}

// Its alignment mostly swallows the frame of `detour`, and leaves its own where it was.
NOINLINE void widely_aligned(int size)
{
    alignas(1024) char frame[1024];
    void *room = alloca(size);
    keep(frame);
    keep(room);
    allocate();
    keep(room);
}

NOINLINE void detour(int size)
{
    widely_aligned(size);
    keep(nullptr);
}

NOINLINE void same_leaf_by_other_routes(int at)
{
    uintptr_t floor = reinterpret_cast<uintptr_t>(&at) - 2048;
    for (volatile int route = 0; route < 4; route = route + 1)
        sink_to(floor, route % 2, route / 2);
    void (*volatile routes[])(int) = {widely_aligned, detour};
    for (volatile int route = 0; route < 2; route = route + 1)
        routes[route](at);
    follow(at);
}

// Nothing is reused across the last three, so they are picked less often.
constexpr unsigned RARE_SHAPES = 3;
void (*const shapes[])(int) = {
    look_alike<1>,
    look_alike<2>,
    look_alike<3>,
    untouched_frame<16>,
    untouched_frame<48>,
    untouched_frame<400>,
    untouched_frame<70000>,
    with_alloca,
    over_aligned,
    over_aligned_with_alloca,
    short_of_registers,
    tail_call,
    recursion,
    through_qsort,
    through_exception,
    through_longjmp,
    same_leaf_by_other_routes,
    through_signal<SIGUSR1>,
    through_signal<SIGUSR2>,
    through_coroutine,
};

NOINLINE void follow(int at)
{
    if (at == length)
        return allocate();
    if (chain[at].allocates_before)
        allocate();
    shapes[chain[at].shape](at + 1);
    if (chain[at].allocates_after)
        allocate();
}

Link random_link()
{
    unsigned choices = std::size(shapes) - (random_below(5) ? RARE_SHAPES : 0);
    return {random_below(choices), 1 + random_below(200), !random_below(6), !random_below(6)};
}

void *wander(void *first_seed)
{
    seed = reinterpret_cast<uintptr_t>(first_seed);
    coroutine_stack = new char[SIDE_STACK_BYTES];
    stack_t signal_stack = {new char[SIDE_STACK_BYTES], 0, SIDE_STACK_BYTES};
    sigaltstack(&signal_stack, nullptr);
    for (Link &link : chain)
        link = random_link();
    for (int round = 0; round < rounds; round++) {
        if (round % 8 == 0)
            length = 1 + static_cast<int>(random_below(LONGEST));
        chain[random_below(length)] = random_link();
        chain[random_below(length)].size = 1 + random_below(200);
        follow(0);
    }
    return nullptr;
}

__attribute__((constructor)) void before_main()
{
    allocate();
    keep(nullptr);
}

} // namespace

int main(int argc, char **argv)
{
    if (argc > 2)
        rounds = std::strtol(argv[2], nullptr, 10);
    struct sigaction action = {};
    action.sa_handler = [](int) { take_over(); };
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, nullptr);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGUSR2, &action, nullptr);

    uintptr_t first_seed = std::strtoul(argv[1], nullptr, 10) * (THREADS + 1);
    pthread_t threads[THREADS];
    for (pthread_t &thread : threads)
        pthread_create(&thread, nullptr, wander, reinterpret_cast<void *>(++first_seed));
    wander(reinterpret_cast<void *>(++first_seed));
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
    return chosen_on_first_call();
}
