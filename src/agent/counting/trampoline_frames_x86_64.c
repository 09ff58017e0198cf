#include "agent/counting/trampoline_frames.h"

#if defined(__x86_64__)

#include "agent/loader/loaded.h"
#include "agent/loader/next.h"
#include "agent/loader/redirect.h"

_Static_assert(TRAMPOLINE_BYTES == 128 && offsetof(struct trampoline, after) == 80 &&
                   offsetof(struct trampoline, marks) == 88 && TRAMPOLINE_MARKS == 10 &&
                   sizeof(struct trampoline_mark) == 3,
               "the table below counts on these");

/* One table serves all trampolines: its expressions do what trampoline_translate does. It calls the
 * frame a signal's, since the address that it gives is no return address. */
// clang-format off
#define TRAMPOLINE_PLUS(offset) ".byte 0x80, 0, 0x09, -128, 0x1a, 0x23, " #offset "\n" /* (rip & -128) + offset */
#define LOAD_BYTE_AT(offset) ".byte 0x23, " #offset ", 0x94, 1\n"
#define FIND_MARK \
    TRAMPOLINE_PLUS(88) \
    ".rept 9\n" \
    ".byte 0x12\n" LOAD_BYTE_AT(3)      /* the next mark's offset */ \
    ".byte 0x80, 0, 0x08, 127, 0x1a\n"  /* rip & 127 */ \
    ".byte 0x2c, 0x33, 0x1e, 0x22\n"    /* if that is no less, move on by 3 */ \
    ".endr\n"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        ".globl trampoline_table\n"
        ".hidden trampoline_table\n"
        "trampoline_table:\n"           /* as .eh_frame_hdr, with no index */
        ".byte 1, 0x1b, 0xff, 0xff\n"
        ".long 1f - .\n"
        "1: .long 2f - . - 4, 0\n"      /* the CIE */
        ".byte 1\n"
        ".asciz \"zRS\"\n"
        ".byte 1, 0x78, 16, 1, 0x04\n"
        ".balign 8, 0\n"
        "2: .long 7f - . - 4, . - 1b\n" /* the FDE, for all addresses */
        ".quad 1, 1 << 62\n"
        ".byte 0\n"
        ".byte 0x0f\n"                  /* the stack pointer: rsp + pushed */
        ".uleb128 4f - 3f\n"
        "3:\n" FIND_MARK LOAD_BYTE_AT(2)
        ".byte 0x77, 0, 0x22\n"
        "4: .byte 0x16, 16\n"           /* rip: after - before */
        ".uleb128 6f - 5f\n"
        "5:\n" TRAMPOLINE_PLUS(80)
        ".byte 0x06\n" FIND_MARK LOAD_BYTE_AT(1)
        ".byte 0x1c\n"
        "6: .balign 8, 0\n"
        "7: .long 0\n"
        ".popsection");
// clang-format on

extern HIDDEN const char trampoline_table[];

static bool (*holds)(uintptr_t address);

static int find_object_hook(void *address, struct dl_find_object *found)
{
    if (!holds((uintptr_t)address))
        return _dl_find_object(address, found);
    char *start = (char *)address - (uintptr_t)address % TRAMPOLINE_BYTES;
    found->dlfo_flags = 0;
    found->dlfo_map_start = start;
    found->dlfo_map_end = start + TRAMPOLINE_BYTES;
    found->dlfo_link_map = agent_module;
    found->dlfo_eh_frame = (void *)trampoline_table;
    return 0;
}

void trampoline_frames_hook(bool (*is_in_trampoline)(uintptr_t address))
{
    if (holds)
        return;
    holds = is_in_trampoline;
    redirect_libc(&(struct redirection){"_dl_find_object", find_object_hook, _dl_find_object}, 1);
}

#else

/* No plan has a patch for another processor. */
void trampoline_frames_hook(bool (*is_in_trampoline)(uintptr_t address))
{
    (void)is_in_trampoline;
}

#endif
