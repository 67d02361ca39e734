/*
 * Routines that unwind tables do not explain. Each takes a pointer to an int, sets that to 1, and
 * spins until it is something else.
 */

.macro function name
    .globl \name
    .type \name, %function
\name:
.endm

.macro end_function name
    ret
    .size \name, . - \name
.endm

    .text

#if defined(__x86_64__)

.macro spin
    movl $1, (%rdi)
1:  cmpl $1, (%rdi)
    je 1b
.endm

function spin_as_a_stub
    spin
end_function spin_as_a_stub

function spin_with_a_frame_pointer
    pushq %rbp
    movq %rsp, %rbp
    subq $64, %rsp
    spin
    leave
end_function spin_with_a_frame_pointer

function spin_above_old_frames
    pushq %rbp
    xorl %ebp, %ebp
    subq $512, %rsp
    spin
    addq $512, %rsp
    popq %rbp
end_function spin_above_old_frames

function spin_with_a_wrong_table
    .cfi_startproc
    pushq $0
    spin
    popq %rax
end_function spin_with_a_wrong_table
    .cfi_endproc

/* As in GNU ld's table for a PLT, the frame's address depends on rip: rsp + 8 + (rip & 0). */
function spin_with_an_expression
    .cfi_startproc
    .cfi_escape 0x0f, 7, 0x77, 8, 0x80, 0, 0x30, 0x1a, 0x22
    spin
end_function spin_with_an_expression
    .cfi_endproc

#else

.macro spin
    mov w9, #1
    str w9, [x0]
1:  ldr w9, [x0]
    cmp w9, #1
    b.eq 1b
.endm

function spin_as_a_stub
    spin
end_function spin_as_a_stub

function spin_with_a_frame_pointer
    stp x29, x30, [sp, #-64]!
    mov x29, sp
    mov x30, #0
    spin
    ldp x29, x30, [sp], #64
end_function spin_with_a_frame_pointer

function spin_above_old_frames
    sub sp, sp, #512
    spin
    add sp, sp, #512
end_function spin_above_old_frames

function spin_with_a_wrong_table
    .cfi_startproc
    stp xzr, x30, [sp, #-16]!
    mov x30, #0
    spin
    ldp x9, x30, [sp], #16
end_function spin_with_a_wrong_table
    .cfi_endproc

/* The frame's address is sp + 0, as an expression. */
function spin_with_an_expression
    .cfi_startproc
    .cfi_escape 0x0f, 2, 0x8f, 0
    spin
end_function spin_with_an_expression
    .cfi_endproc

#endif

    .section .note.GNU-stack, "", %progbits
