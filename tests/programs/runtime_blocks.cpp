// Uses the parts of the C++ runtime that keep memory to the end. With an argument it also leaks.
#include <iostream>
#include <locale>
#include <stdexcept>
#include <string>
#include <thread>

static thread_local std::string name(40, 'x');
static std::string *volatile kept;

int main(int argc, char **)
{
    std::ios::sync_with_stdio(false);
    std::locale::global(std::locale("C.UTF-8"));
    std::thread([] { std::cout << name << 1.5 << std::endl; }).join();
    try {
        throw std::runtime_error(name);
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
    }
    if (argc > 1)
        kept = new std::string(100, 'y');
}
