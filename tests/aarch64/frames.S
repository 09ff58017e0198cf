/* Frames that only AArch64 has, for frames.c. Each function takes a list of functions, and calls the
 * first with the rest. */
    .arch armv8.3-a

    .macro begin name
    .globl \name
    .type \name, %function
\name:
    .endm

    .macro end name
    ret
    .size \name, . - \name
    .endm

    .macro call_next
    ldr x1, [x0], #8
    blr x1
    .endm

/* A frame of `size` bytes with the return address `place` bytes from its bottom. */
    .macro relay name, size, place
    begin \name
    .cfi_startproc
    sub sp, sp, #\size
    .cfi_def_cfa_offset \size
    str x30, [sp, #\place]
    .cfi_offset x30, \place - \size
    call_next
    ldr x30, [sp, #\place]
    add sp, sp, #\size
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    end \name
    .cfi_endproc
    .endm

    relay small, 16, 8
    relay medium, 32, 8
    relay large, 48, 8
    relay saves_at_top, 48, 40
    relay saves_in_middle, 4080, 2048

/* Traps before, between and after the steps that sign and save its return address. */
    begin traps_at_each_step
    .cfi_startproc
    brk #0
    paciasp
    .cfi_negate_ra_state
    brk #0
    sub sp, sp, #32
    .cfi_def_cfa_offset 32
    brk #0
    stp x29, x30, [sp]
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    brk #0
    call_next
    brk #0
    ldp x29, x30, [sp], #32
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    brk #0
    autiasp
    .cfi_negate_ra_state
    brk #0
    end traps_at_each_step
    .cfi_endproc

/* As glibc's rawmemchr does around strlen. */
    begin returns_through_x15
    .cfi_startproc
    .cfi_return_column x15
    mov x15, x30
    bl trapping_leaf
    mov x30, x15
    ldr x1, [x0], #8
    br x1
    .size returns_through_x15, . - returns_through_x15
    .cfi_endproc

    begin trapping_leaf
    .cfi_startproc
    brk #0
    end trapping_leaf
    .cfi_endproc

/* As generated code is: only the chain of frame pointers leads past it, and not to its top. */
    begin without_tables
    stp x29, x30, [sp, #-64]!
    mov x29, sp
    call_next
    ldp x29, x30, [sp], #64
    end without_tables

    .section .note.GNU-stack, "", %progbits
