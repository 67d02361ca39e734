/*
 * A system call that leaves the processor's return predictor harmless.
 *
 * Linux's "safe RET" defence, on AMD processors, comes back with that predictor full of kernel
 * addresses. The caller's next return is predicted to one of them, and after such a prediction the
 * kernel's code runs about a tenth slower in the next call. So on x86-64 they are overwritten.
 */
#ifndef TWILL_ARCH_SYSTEM_CALL_H
#define TWILL_ARCH_SYSTEM_CALL_H

/* Returns the result or a negative errno, and leaves errno alone. */
long system_call(long number, long a, long b, long c, long d, long e, long f);

#endif
