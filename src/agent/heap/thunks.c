#include "agent/heap/thunks.h"

#include <stdatomic.h>

/* mimalloc needs about 200, and a libc 8. */
#define MAX_THUNKS 1024
#define RECORD_BYTES 24
#define CODE_BYTES 16

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

HIDDEN __attribute__((used)) struct thunk thunk_records[MAX_THUNKS];
extern HIDDEN char thunk_code[MAX_THUNKS][CODE_BYTES];
_Static_assert(sizeof(struct thunk) == RECORD_BYTES, "the code below counts on it");

// clang-format off
__asm__(".pushsection .text\n"
        ".balign " TEXT(CODE_BYTES) "\n"
        ".globl thunk_code\n"
        ".hidden thunk_code\n"
        ".type thunk_code, @function\n"
        "thunk_code:\n"
        ".cfi_startproc\n"
        ".set .Lrecord_offset, 0\n"
        ".rept " TEXT(MAX_THUNKS) "\n"
        THUNK_CODE("thunk_records + .Lrecord_offset", ".Lshared_thunk_code")
        ".balign " TEXT(CODE_BYTES) "\n"
        ".set .Lrecord_offset, .Lrecord_offset + " TEXT(RECORD_BYTES) "\n"
        ".endr\n"
        ".Lshared_thunk_code:\n"
        THUNK_SHARED_CODE
        ".cfi_endproc\n"
        ".size thunk_code, . - thunk_code\n"
        ".popsection");
// clang-format on

void *thunks_take(thunk_hook *hook, void *real, const struct link_map *module)
{
    for (size_t i = 0; i < MAX_THUNKS && thunk_records[i].hook; i++)
        if (thunk_records[i].module == module && (void *)thunk_records[i].real == real)
            return thunk_code[i];
    for (size_t i = 0; i < MAX_THUNKS; i++) {
        const struct link_map *none = NULL;
        if (thunk_records[i].module ||
            !atomic_compare_exchange_strong(&thunk_records[i].module, &none, module))
            continue;
        thunk_records[i].real = real;
        thunk_records[i].hook = hook;
        return thunk_code[i];
    }
    return NULL;
}

void thunks_release(const struct link_map *module)
{
    for (size_t i = 0; i < MAX_THUNKS && thunk_records[i].hook; i++) {
        if (thunk_records[i].module == module) {
            thunk_records[i].real = NULL;
            thunk_records[i].module = NULL;
        }
    }
}
