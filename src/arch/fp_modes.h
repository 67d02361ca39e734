/*
 * The floating-point modes of the calling thread, as one word: rounding, trap masks, flush-to-zero,
 * denormals-are-zero and x87 precision. The sticky exception flags are left out. Any arithmetic
 * changes them, so nearly every switch would have to load a register, which stalls the processor.
 */
#ifndef TWILL_ARCH_FP_MODES_H
#define TWILL_ARCH_FP_MODES_H

#include "base/compiler.h"

typedef uint64_t fp_modes;

#if defined(__x86_64__)

/* The word has MXCSR in its low half and the x87 control word above. A program may set either. */
enum { MXCSR_FLAGS = 0x3f, X87_TRAP_MASKS = 0x3f, X87_SHIFT = 32 };

static ALWAYS_INLINE uint32_t mxcsr_get(void)
{
    uint32_t mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return mxcsr;
}

static ALWAYS_INLINE fp_modes fp_modes_get(void)
{
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (mxcsr_get() & ~(uint32_t)MXCSR_FLAGS) | (fp_modes)x87 << X87_SHIFT;
}

#else

static ALWAYS_INLINE fp_modes fp_modes_get(void)
{
    fp_modes fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr;
}

#endif

/* Loads only the registers that differ. */
void fp_modes_set(fp_modes modes);

#endif
