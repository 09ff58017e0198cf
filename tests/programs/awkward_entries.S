/* Functions whose first bytes are hard to patch. They are never run. */
.macro function name
    .cfi_endproc
    .type \name, @function
\name:
    .cfi_startproc
.endm

    .text
    .globl main
main:
    .cfi_startproc
    xor %eax, %eax
    ret

function short_before_another
    ret
function safe_before_padding
    ret
    .cfi_endproc
    .nops 7
    .cfi_startproc
    ud2
function safe_over_its_endbr64
    endbr64
    ret
function short_falls_into_the_next
    mov %rdi, %rax
function safe_short_branch
    test %rdi, %rdi
    je 1f
    mov (%rdi), %rax
1:  ret
function safe_constant_after_displacement
    cmpl $1234, word(%rip)
    ret
function safe_call_through_the_got
    push %rax
    call *word(%rip)
    pop %rax
    ret
function immovable_early_call
    push %rax
    call *%rdi
    pop %rax
    ret
    nop
function immovable_call_through_the_stack
    push %rax
    call *16(%rsp)
    pop %rax
    ret
function immovable_without_a_long_form
    jrcxz 1f
    mov (%rcx), %rax
1:  ret
function unreadable_opcode
    .byte 0x06, 0x90, 0x90, 0x90, 0x90
    ret
function entered_by_a_loop
    xor %eax, %eax
1:  add $1, %eax
    dec %edi
    jne 1b
    ret
function entered_at_its_start
1:  mov word(%rip), %rax
    lock cmpxchg %rdi, word(%rip)
    jne 1b
    ret
function safe_that_only_seems_entered
    xor %eax, %eax
    add $1, %eax
    mov $0xfaeb, %ecx
    ret
function entered_by_a_neighbour
    mov %rdi, %rax
2:  add %rsi, %rax
    ret
function a_neighbour
    lea 1(%rdi), %rax
    jmp 2b
function entered_from_its_cold_part
    push %rbx
3:  test %edi, %edi
    js cold_part
    pop %rbx
    ret
function entered_by_a_table_of_distances
    push %rbx
4:  dec %edi
    lea distances(%rip), %rdx
    movslq (%rdx, %rdi, 4), %rax
    add %rdx, %rax
    jmp *%rax
5:  pop %rbx
    ret
function entered_by_a_table_of_addresses
    push %rbx
6:  dec %edi
    jmp *addresses(, %rdi, 8)
7:  pop %rbx
    ret
    .cfi_endproc
    .fill 20000, 1, 0xcc
    .cfi_startproc
    ud2
function cold_part
    neg %edi
    jmp 3b
    .cfi_endproc

    .section .rodata
word:
    .quad 0
distances:
    .long 5b - distances, 4b - distances
addresses:
    .quad 7b, 6b

    .section .note.GNU-stack, "", @progbits
