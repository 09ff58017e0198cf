/* The stubs through which x86-64 code calls other modules. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { STUB_BYTES = 17 }; /* at most, up to the end of its jump */

/* The slot of the global offset table that the code at `address` jumps through, or 0 if it is no
 * stub. `size` bytes of it can be read. */
static inline uint64_t stub_slot(const uint8_t *code, size_t size, uint64_t address)
{
    uint8_t stub[STUB_BYTES] = {0};
    memcpy(stub, code, size < sizeof stub ? size : sizeof stub);
    size_t at = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    at += memcmp(stub + at, "\x41\xbb", 2) == 0 ? 6 : 0;          /* mov $number, %r11d */
    at += stub[at] == 0xf2;                                       /* bnd */
    int32_t distance;
    memcpy(&distance, stub + at + 2, sizeof distance);
    bool is_jump = memcmp(stub + at, "\xff\x25", 2) == 0; /* jmp *distance(%rip) */
    return is_jump ? address + at + 6 + (uint64_t)distance : 0;
}
