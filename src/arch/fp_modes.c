#include "arch/fp_modes.h"

#if defined(__x86_64__)

static void x87_change(uint16_t before, uint16_t after)
{
    /* The x87 traps on any raised flag that is unmasked, even one that another fiber raised. */
    if ((before & after & X87_TRAP_MASKS) != X87_TRAP_MASKS)
        __asm__ volatile("fnclex");
    __asm__ volatile("fldcw %0" : : "m"(after) : "memory");
}

NOINLINE void fp_modes_set(fp_modes modes)
{
    const fp_modes before = fp_modes_get();
    if ((uint32_t)before != (uint32_t)modes) {
        const uint32_t mxcsr = (uint32_t)modes | (mxcsr_get() & MXCSR_FLAGS);
        __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
    }
    if (before >> X87_SHIFT != modes >> X87_SHIFT)
        x87_change((uint16_t)(before >> X87_SHIFT), (uint16_t)(modes >> X87_SHIFT));
}

#else

NOINLINE void fp_modes_set(fp_modes modes)
{
    if (fp_modes_get() != modes)
        __asm__ volatile("msr fpcr, %0" : : "r"(modes) : "memory");
}

#endif
