/*
 * A system call that bypasses the C library.
 *
 * Linux's "safe RET" mitigation of SRSO returns with the processor's return predictor full of
 * kernel addresses. The caller's next return is predicted to one of them, and after such a
 * prediction the kernel's code runs about a tenth slower in the next call. So on the processors
 * that get that mitigation, the call ends by overwriting the predictor.
 */
#ifndef TWILL_ARCH_SYSTEM_CALL_H
#define TWILL_ARCH_SYSTEM_CALL_H

#include <stdbool.h>
#include <stdint.h>

/* Returns the result or a negative errno, and leaves errno alone. */
long system_call(long number, long a, long b, long c, long d, long e, long f);

#if defined(__x86_64__)
/* Decides from EAX of the CPUID leaves 1 and 0x80000021. A leaf that is missing counts as 0. */
bool cpu_gets_safe_ret(uint32_t signature, uint32_t amd_features);
/* That decision for this processor, made once as the library is loaded. */
extern bool system_call_overwrites_predictor;
#endif

#endif
