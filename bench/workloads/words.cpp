// A small translation unit that makes a compiler instantiate a lot of the standard library.
#include <map>
#include <regex>
#include <string>

std::size_t distinct_words(const std::string &text)
{
    const std::regex word("[a-z]+");
    std::map<std::string, int> seen;
    for (std::sregex_iterator it(text.begin(), text.end(), word), end; it != end; ++it)
        seen[it->str()]++;
    return seen.size();
}
