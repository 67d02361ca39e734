/* The context switch for AArch64; see context.h. Saved at sp: x29 x30, x19 to x28, d8 to d15. */

#define FRAME 160

#if defined(__ARM_FEATURE_BTI_DEFAULT)
#define LANDING_PAD hint 34 /* bti c */
#define BTI_FLAG 1
#else
#define LANDING_PAD
#define BTI_FLAG 0
#endif

/* A context is resumed with the sp that it was signed with, so its signature holds. */
#if defined(__ARM_FEATURE_PAC_DEFAULT)
#define SIGN_RETURN hint 25; .cfi_negate_ra_state  /* paciasp */
#define CHECK_RETURN hint 29; .cfi_negate_ra_state /* autiasp */
#define PAC_FLAG 2
#else
#define SIGN_RETURN
#define CHECK_RETURN
#define PAC_FLAG 0
#endif

.macro function name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 5
\name:
    .cfi_startproc
    LANDING_PAD
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save_pair first, second, at
    stp \first, \second, [sp, #\at]
    .cfi_rel_offset \first, \at
    .cfi_rel_offset \second, \at + 8
.endm

.macro restore_pair first, second, at
    ldp \first, \second, [sp, #\at]
    .cfi_restore \first
    .cfi_restore \second
.endm

.macro each_pair action
    \action x29, x30, 0
    \action x19, x20, 16
    \action x21, x22, 32
    \action x23, x24, 48
    \action x25, x26, 64
    \action x27, x28, 80
    \action d8, d9, 96
    \action d10, d11, 112
    \action d12, d13, 128
    \action d14, d15, 144
.endm

.macro save_registers
    SIGN_RETURN
    sub sp, sp, #FRAME
    .cfi_def_cfa_offset FRAME
    each_pair save_pair
.endm

    .text

function context_switch
    save_registers
    mov x9, sp
    mov sp, x1
    /* Only now: a signal handler would have used the old stack until the line above. */
    stlr x9, [x0]
    mov x0, x2
.Lresume:
    each_pair restore_pair
    add sp, sp, #FRAME
    .cfi_def_cfa_offset 0
    CHECK_RETURN
    ret
end_function context_switch

function context_start
    save_registers
    mov x9, sp
    mov sp, x3
    /* The outermost frame, for unwinders that read tables and those that follow x29. */
    .cfi_undefined x30
    stlr x9, [x2]
    mov x29, #0
    blr x4
    mov sp, x0
    mov x0, x1
    b .Lresume
end_function context_start

#if BTI_FLAG || PAC_FLAG
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000000, 4, BTI_FLAG | PAC_FLAG, 0
#endif

    .section .note.GNU-stack, "", %progbits
