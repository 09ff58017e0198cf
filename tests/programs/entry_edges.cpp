// A function for each standard way to ask for memory. Each frees all that it gets.
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>

#define CASE(name) extern "C" __attribute__((noinline, noipa)) void name()

static void *volatile block, *volatile reserve;
static volatile std::size_t too_much = std::size_t{1} << 60;
static const char *volatile text = "eleven long";
static int surprises;

static void release(void *got)
{
    surprises += !(block = got);
    std::free(block);
}

CASE(c_functions)
{
    release(std::malloc(1));
    release(std::calloc(2, 5));
    release(std::realloc(nullptr, 100));
    release(reallocarray(nullptr, 10, 100));
    release(std::aligned_alloc(16, 10000));
    release(memalign(64, 100000));
    release(valloc(1000000));
    release(pvalloc(10000000));
    void *stored = nullptr;
    surprises += posix_memalign(&stored, 256, 100000000);
    release(stored);
}

CASE(copied_text)
{
    release(strdup(text));
    release(strndup(text, 3));
}

CASE(no_bytes)
{
    release(std::malloc(0));
    operator delete(block = operator new(0));
    operator delete[](block = operator new[](0, std::nothrow));
    operator delete (block = operator new (0, std::align_val_t{64}), std::align_val_t{64});
}

CASE(over_aligned)
{
    constexpr std::align_val_t page{4096};
    operator delete(block = operator new(1, page), page);
    operator delete[](block = operator new[](10, page), 10, page);
    operator delete(block = operator new(100, page, std::nothrow), page, std::nothrow);
}

CASE(refused)
{
    void *stored;
    surprises += (block = std::malloc(too_much)) != nullptr;
    surprises += (block = std::calloc(too_much, too_much)) != nullptr;
    surprises += posix_memalign(&stored, 3, 10) == 0;
}

CASE(failed_realloc)
{
    reserve = std::malloc(70);
    surprises += (block = std::realloc(reserve, too_much)) != nullptr;
    surprises += (block = reallocarray(reserve, too_much, too_much)) != nullptr;
    std::free(reserve);
}

CASE(make_reserve)
{
    reserve = operator new(300);
}

CASE(free_reserve)
{
    operator delete(reserve);
    release(std::malloc(5));
    std::set_new_handler(nullptr);
}

CASE(failed_new)
{
    try {
        block = operator new(too_much);
        surprises++;
    } catch (const std::bad_alloc &) {
        surprises += (block = operator new(too_much, std::nothrow)) != nullptr;
    }
}

CASE(after_bad_alloc)
{
    delete[] static_cast<char *>(block = new char[33]);
}

int main()
{
    c_functions();
    copied_text();
    no_bytes();
    over_aligned();
    refused();
    failed_realloc();
    make_reserve();
    std::set_new_handler(free_reserve);
    failed_new();
    after_bad_alloc();
    return surprises;
}
