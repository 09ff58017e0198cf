/* The input is a type's name as a compiler writes it. */
#include "fuzz.h"

#include "base/memory.h"
#include "symbol/names/type_name.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *name = check_allocation(strndup(size ? (const char *)data : "", size));
    for (int is_rust = 0; is_rust <= 1; is_rust++) {
        char *shortened = type_name_shorten(name, is_rust);
        fuzz_require(strlen(shortened) <= MAX_TYPE_NAME, "a name is short");
        free(shortened);
    }
    free(name);
    return 0;
}

void fuzz_make_seeds(void)
{
    static const char *const names[] = {
        "std::map<long unsigned int, std::__cxx11::basic_string<char, std::char_traits<char> > >",
        "std::_Sp_counted_ptr_inplace<a::B *, std::allocator<void>, (__gnu_cxx::_Lock_policy)2>",
        "alloc::boxed::Box<dyn a::{impl#0}::Fn(u8, [u8; 2]) -> u8, alloc::alloc::Global>",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fuzz_seed(names[i], strlen(names[i]));
}
