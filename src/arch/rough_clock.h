/* The processor's own counter, which takes half as long to read as the system's clock. */
#ifndef TWILL_ARCH_ROUGH_CLOCK_H
#define TWILL_ARCH_ROUGH_CLOCK_H

#include "base/compiler.h"

/* Nanoseconds, within a factor of two. It may jump either way when the thread changes CPU. */
static inline uint64_t rough_clock(void)
{
#if defined(__x86_64__)
    /* No instruction gives the rate on every processor, so this takes it to be 2.7 GHz. */
    return __builtin_ia32_rdtsc() * 3 / 8;
#else
    uint64_t count, rate;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    __asm__("mrs %0, cntfrq_el0" : "=r"(rate));
    return count * (UINT64_C(8000000000) / MAX(rate, 1)) / 8;
#endif
}

#endif
