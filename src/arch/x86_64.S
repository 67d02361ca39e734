/* The context switch for x86-64; see context.h. Saved at sp: r15 r14 r13 r12 rbx rbp, return. */

#if defined(__CET__) && (__CET__ & 1)
#define LANDING_PAD endbr64
#else
#define LANDING_PAD
#endif

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 6
\name:
    .cfi_startproc
    LANDING_PAD
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save_registers
    .irp register, rbp, rbx, r12, r13, r14, r15
    pushq %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endr
.endm

.macro restore_registers
    .irp register, r15, r14, r13, r12, rbx, rbp
    popq %\register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
    .endr
.endm

    .text

function context_switch
    save_registers
    movq %rsp, %rcx
    movq %rsi, %rsp
    /* Only now: a signal handler would have used the old stack until the line above. */
    movq %rcx, (%rdi)
.Lresume:
    movq %rdx, %rax
    restore_registers
    ret
end_function context_switch

function context_start
    save_registers
    movq %rsp, %rax
    movq %rcx, %rsp
    /* The outermost frame, for unwinders that read tables and those that follow rbp. */
    .cfi_undefined rip
    movq %rax, (%rdx)
    xorl %ebp, %ebp
    call *%r8
    movq %rax, %rsp
    jmp .Lresume
end_function context_start

#if defined(__CET__) && (__CET__ & 1)
/* Indirect branch tracking only. Not claiming shadow stacks makes the loader leave them off. */
    .section .note.gnu.property, "a", @note
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000002, 4, 1, 0
#endif

    .section .note.GNU-stack, "", @progbits
